"""Learning: what is in the pictures, checked on held-out folds, and then where it is."""

from collections.abc import Mapping

import numpy as np

from whatwhere.arrays import Arrays, Bools, Floats
from whatwhere.learners.sampling import balanced_sample
from whatwhere.learners.stacking import fit_weights
from whatwhere.methods.deep import what
from whatwhere.methods.deep.hearing import Juries
from whatwhere.methods.deep.reader import Reader
from whatwhere.methods.deep.self_training import fit_salience, fit_tokens
from whatwhere.methods.deep.settings import DeepSettings
from whatwhere.methods.deep.spots import Ordinary
from whatwhere.methods.method import Learned, TrainingSet

MOST_GISTS = 20_000
MOST_BAGS = 1500
"""So many pictures teach the models of segments, spots and tokens."""

MOST_BAGS_A_FOLD = 500
"""A fold's Noisy-OR models only score pictures, for which fewer will do."""

MOST_CLASSES_FOR_BAG_FOLDS = 40
"""With more classes, folds of the Noisy-OR models would cost more than the backbone."""

FLAW_MARGIN = 0.05
"""A class may be a flaw if its spots tell it nearly as well as its segments, in AUROC."""

FLAW_AUROC = 0.7
FLAW_EXTENT = 0.08
"""And if, in the median picture, no more than this share of tokens has half the peak novelty."""


def learn(training: TrainingSet, settings: DeepSettings, rng: np.random.Generator) -> Learned:
    """Memory is bounded by the samples; past them, workers give each picture its held-out score."""
    ordinary = Ordinary.learn(training, rng) if settings.novelty else None
    reader = Reader(training, ordinary)
    sample = sorted(
        {*balanced_sample(training.targets, MOST_BAGS, rng).tolist(), *training.corrections}
    )
    clues = dict(zip(sample, reader.map(reader.clues, sample, "Reading segments"), strict=True))
    state, by_fold = _fit_scorers(reader, clues, rng)

    juries, folds = Juries(by_fold, ordinary), training.folds.tolist()
    extents = np.array([picture.extent for picture in clues.values()])
    hearings = {index: juries.hear(clues.pop(index), folds[index]) for index in sample}
    sampled, targets = np.stack([h.opinions for h in hearings.values()]), training.targets[sample]
    heard = sampled.any(axis=(0, 1))
    state["trust"] = what.PRIOR_TRUST * heard
    if heard.sum() > 1:
        state["trust"] = fit_weights(sampled, targets, state["trust"])
    everyone = hearings.values() if len(sample) == len(folds) else juries.hear_all(training)
    tracked = training.progress.track(everyone, "Scoring held-out pictures", len(folds))
    held_out = {index: what.evidence(*hearing, state) for index, hearing in enumerate(tracked)}

    state |= ordinary.to_state() if ordinary else {}
    state["flaws"] = _flaws(sampled, extents, targets)
    if settings.salience:
        state["salience"] = fit_salience(reader, sample, rng)
    if settings.self_training:
        state["tokens"] = fit_tokens(reader, sample, state, rng)
    return Learned(state, held_out)


def _fit_scorers(
    reader: Reader, clues: Mapping[int, what.Clues], rng: np.random.Generator
) -> tuple[Arrays, list[Arrays]]:
    """The scorers from all folds, and for each fold those from the others."""
    targets, folds = reader.training.targets, reader.training.folds
    many, few = balanced_sample(targets, MOST_GISTS, rng), np.array(list(clues))
    gists = np.stack([(clues.get(i) or reader.description(i)).gist for i in many.tolist()])
    lessons = {-1: few}
    for fold in range(folds.max() + 1):
        others = few[folds[few] != fold]
        lessons[fold] = others[balanced_sample(targets[others], MOST_BAGS_A_FOLD, rng)]

    def fit(without: int) -> Arrays:
        kept, bags = folds[many] != without, lessons[without]
        state = what.fit_gist(gists[kept], targets[many[kept]])
        if without < 0 or targets.shape[1] <= MOST_CLASSES_FOR_BAG_FOLDS:
            state |= what.fit_bags([clues[index] for index in bags], targets[bags])
        return state

    whole, *by_fold = reader.map(fit, list(lessons), "Fitting folds")
    return whole, by_fold


def _flaws(opinions: Floats, extents: Floats, targets: Bools) -> Bools:
    """(classes,) whether a class is a small departure from the negatives, not a thing itself."""
    negative = ~targets.any(axis=1)
    flaws = np.zeros(targets.shape[1], bool)
    for label, shows in enumerate(targets.T if opinions[..., what.ODDNESS].any() else ()):
        compared = shows | negative
        areas = _auroc(opinions[compared, label], shows[compared])
        novelty = max(areas[what.SPOTS], areas[what.ODDNESS])
        novel = novelty >= max(areas[what.SEGMENTS] - FLAW_MARGIN, FLAW_AUROC)
        flaws[label] = novel and np.median(extents[shows]) <= FLAW_EXTENT
    return flaws


def _auroc(scores: Floats, present: Bools) -> Floats:
    """(scorers,) from (pictures, scorers)."""
    gaps = scores[present, None] - scores[~present]
    return np.asarray(np.sign(gaps).sum(axis=(0, 1)) / max(2 * gaps[..., 0].size, 1) + 0.5)
