"""How much each feature speaks for a reading of a click that includes, and of one that excludes.

``python -m benchmarks.review_weights`` fits them to simulated clicks on training pictures, for one
segmenter at a time. A feature that a table lacks counts for nothing.
"""

SAM_WEIGHTS = {
    "with_outline": (1.6, 0.8),
    "with_box": (-0.1, 0.9),
    "colour": (-0.5, 0.0),
    "all_connected": (0.0, 0.0),
    "first": (3.1, 2.4),
    "part": (0.4, 0.7),
    "surroundings": (0.2, 0.1),
    "redraws": (2.1, 2.5),
    "predicted_iou": (1.3, 0.9),
    "stability": (1.8, 1.8),
    "centrality": (3.8, 4.2),
    "shallowness": (-2.5, -2.5),
    "log_area": (-0.5, -0.7),
    "log_contrast": (1.3, 2.2),
    "on_others": (0.0, 0.0),
    "against_clicks": (-1.0, -1.1),
    "share_lost": (-1.2, -1.5),
    "touches": (0.6, 0.4),
    "agreement": (1.1, 0.7),
}

COLOUR_WEIGHTS = {
    "with_outline": (-0.2, 1.1),
    "with_box": (1.0, 0.0),
    "colour": (0.0, 0.6),
    "all_connected": (0.0, 0.0),
    "first": (-1.0, -0.8),
    "part": (1.1, 2.1),
    "surroundings": (2.7, 0.3),
    "redraws": (0.3, 1.1),
    "predicted_iou": (2.0, 1.8),
    "stability": (1.1, 0.7),
    "centrality": (3.8, 3.6),
    "shallowness": (-3.0, -2.7),
    "log_area": (-1.4, -0.8),
    "log_contrast": (1.7, 2.0),
    "on_others": (0.7, 0.4),
    "against_clicks": (-1.4, -1.5),
    "share_lost": (-1.8, -2.0),
    "touches": (2.5, 1.7),
    "agreement": (2.1, 1.4),
    "colour_stability": (0.4, 0.7),
    "log_new_contrast": (0.6, 0.6),
    "speck": (-0.7, -0.5),
}

FEATURES = tuple(COLOUR_WEIGHTS)
