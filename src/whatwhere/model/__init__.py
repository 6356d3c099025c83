"""A trained model: its predictor, its calibration and thresholds, and its file."""
