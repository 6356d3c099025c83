"""The results folder and review decisions."""
