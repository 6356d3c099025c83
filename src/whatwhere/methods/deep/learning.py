"""Learning: what is in the pictures, checked on held-out folds, and then where it is."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.stats import rankdata

from whatwhere.arrays import Arrays, Bools, Floats, Ints
from whatwhere.learners.linear import fit_softmax
from whatwhere.learners.stacking import fit_weights
from whatwhere.methods.deep import seeds, what
from whatwhere.methods.deep.description import Description
from whatwhere.methods.deep.sample import balanced_sample
from whatwhere.methods.deep.settings import DeepSettings
from whatwhere.methods.deep.spots import Ordinary, Spots
from whatwhere.methods.method import Evidence, Learned, TrainingSet

MOST_GISTS = 20_000
MOST_BAGS = 1500
"""So many pictures teach the models of segments, spots and tokens."""

MOST_CLASSES_FOR_BAG_FOLDS = 40
"""With more classes, folds of the Noisy-OR models would cost more than the backbone."""

TOKENS_A_PICTURE = 64
CORRECTION_WEIGHT = 4
TOKEN_PENALTY, TOKEN_STEPS = 1e-3, 30

FLAW_MARGIN = 0.05
"""A class may be a flaw if its spots tell it nearly as well as its segments, in AUROC."""

FLAW_AUROC = 0.7
FLAW_EXTENT = 0.08
"""And if, in the median picture, no more than this share of tokens has half the peak novelty."""


@dataclass(frozen=True)
class _Reader:
    """Reads a training picture. Its spots are found without the landmarks of its own fold."""

    training: TrainingSet
    ordinary: Ordinary | None

    def __call__(self, index: int) -> tuple[Description, Spots | None]:
        description = Description(self.training.signatures[index])
        fold = int(self.training.folds[index])
        return description, self.ordinary.spots(description, fold) if self.ordinary else None


def learn(training: TrainingSet, settings: DeepSettings, rng: np.random.Generator) -> Learned:
    """Memory is bounded by the samples; every picture is read once more for its held-out score."""
    targets, track = training.targets, training.progress.track
    ordinary = Ordinary.learn(training, rng) if settings.novelty else None
    read = _Reader(training, ordinary)
    sample = np.union1d(balanced_sample(targets, MOST_BAGS, rng), list(training.corrections))
    sample = sample.astype(np.intp)
    clues, extents = {}, np.ones(len(targets))
    for index in track(sample.tolist(), "Reading segments"):
        description, spots = read(index)
        clues[index] = what.Clues.of(description, spots)
        extents[index] = np.mean(spots.excess > 0.5) if spots else 1

    state, by_fold = _fit_scorers(training, clues, rng)
    opinions = np.zeros((*targets.shape, len(what.SCORERS)), np.float32)
    gists, oddness = {}, {}
    for index in track(range(len(targets)), "Scoring held-out pictures"):
        picture = clues.pop(index, None) or what.Clues.of(*read(index))
        opinions[index] = what.opinions(picture, by_fold[training.folds[index]])
        gists[index], oddness[index] = picture.gist.astype(np.float16), picture.oddness
    heard = opinions[sample].any(axis=(0, 1))
    state["trust"] = what.PRIOR_TRUST * heard
    if heard.sum() > 1:
        state["trust"] = fit_weights(opinions[sample], targets[sample], state["trust"])
    held_out = {}
    for index, logits in enumerate(opinions @ state["trust"]):
        unlike = what.strangeness(gists[index], logits.argmax(), by_fold[training.folds[index]])
        held_out[index] = Evidence(logits, unlike, oddness[index])

    state |= ordinary.to_state() if ordinary else {}
    state["flaws"] = _flaws(opinions[sample], extents[sample], targets[sample])
    if settings.salience:
        descriptions = (Description(training.signatures[index]) for index in sample.tolist())
        state["salience"] = seeds.fit_salience(descriptions, rng)
    if settings.self_training:
        state["tokens"] = _self_train(read, sample, state, rng)
    return Learned(state, held_out)


def _fit_scorers(
    training: TrainingSet, clues: Mapping[int, what.Clues], rng: np.random.Generator
) -> tuple[Arrays, list[Arrays]]:
    """The scorers from all folds, and for each fold those from the others."""
    targets, folds = training.targets, training.folds
    many, few = balanced_sample(targets, MOST_GISTS, rng), np.array(list(clues))
    gists = np.stack([training.signatures[index]["gist"] for index in many.tolist()])
    states = []
    for fold in training.progress.track(range(-1, folds.max() + 1), "Fitting folds"):
        kept = folds[many] != fold
        states.append(what.fit_gist(gists[kept], targets[many[kept]]))
        if fold < 0 or targets.shape[1] <= MOST_CLASSES_FOR_BAG_FOLDS:
            bags = few[folds[few] != fold]
            states[-1] |= what.fit_bags([clues[index] for index in bags], targets[bags])
    return states[0], states[1:]


def _flaws(opinions: Floats, extents: Floats, targets: Bools) -> Bools:
    """(classes,) whether a class is a small departure from the negatives, not a thing of its own."""
    negative = ~targets.any(axis=1)
    flaws = np.zeros(targets.shape[1], bool)
    for label, shows in enumerate(targets.T if opinions[..., 3].any() else ()):
        compared = shows | negative
        _, segments, spots, oddness = _auroc(opinions[compared, label], shows[compared])
        novel = max(spots, oddness) >= max(segments - FLAW_MARGIN, FLAW_AUROC)
        flaws[label] = novel and np.median(extents[shows]) <= FLAW_EXTENT
    return flaws


def _auroc(scores: Floats, present: Bools) -> Floats:
    """(scorers,) from (pictures, scorers)."""
    mean_rank = rankdata(scores, axis=0)[present].mean(axis=0)
    return np.asarray((mean_rank - (present.sum() + 1) / 2) / max((~present).sum(), 1))


def _self_train(read: _Reader, sample: Ints, state: Arrays, rng: np.random.Generator) -> Floats:
    """One token classifier from the seeds of all pictures, which evens out each one's mistakes."""
    training, ground = read.training, len(state["flaws"])
    counts = [
        TOKENS_A_PICTURE * (CORRECTION_WEIGHT if index in training.corrections else 1)
        for index in sample.tolist()
    ]
    tokens = np.empty((sum(counts), len(state["segments"]) - 1), np.float32)
    labels, at = np.empty(sum(counts), np.intp), 0
    for index, count in training.progress.track(
        zip(sample.tolist(), counts, strict=True), "Seeding outlines", len(sample)
    ):
        if state["flaws"].any():
            description, spots = read(index)
        else:
            description, spots = Description(training.signatures[index]), None
        shown = np.flatnonzero(training.targets[index]).tolist()
        sown = seeds.sow(description, spots, state, shown)
        if outlines := training.corrections.get(index):
            sown = seeds.corrected(sown, description.grid, outlines, ground)
        strata = sown.copy()
        if spots is not None and (outlines or not shown):
            # Spots that are known to be nothing are the background's hardest examples.
            strata[spots.places[sown[spots.places] == ground]] = ground + 1
        sure = np.flatnonzero(sown != seeds.UNSURE)
        if len(sure):
            odds = np.bincount(strata[sure])[strata[sure]] ** -0.5
            chosen = rng.choice(sure, count, p=odds / odds.sum())
            tokens[at : at + count] = description.tokens[chosen]
            labels[at : at + count] = sown[chosen]
            at += count
    sizes = np.maximum(np.bincount(labels[:at], minlength=ground + 1), 1)
    weights = np.where(np.r_[state["flaws"], False], np.sqrt(sizes[ground] / sizes), 1)
    return fit_softmax(
        tokens[:at],
        labels[:at],
        ground + 1,
        weights[labels[:at]],
        penalty=TOKEN_PENALTY,
        steps=TOKEN_STEPS,
    )
