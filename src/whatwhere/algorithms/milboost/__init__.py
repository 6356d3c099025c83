"""MILBoost: stumps boosted under a Noisy-OR (Viola et al., 2005; Galleguillos et al., 2008).

``estimator`` holds the public class. It is not imported here, so that workers, which only
predict, need not load scikit-learn.
"""
