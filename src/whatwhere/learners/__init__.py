"""Learners and calibration. They know nothing of pictures."""
