"""Each method, made small enough for tests."""

QUICK_SETTINGS = {
    "deep": {"tokens": 64, "segmenter": "none", "steps": 120},
    "milss": {"perturbations": 1, "samples": 500, "depth": 2, "stumps": 50},
    "bag": {"words": 30},
    "compositions": {"words": 30, "prototypes": 100},
}
