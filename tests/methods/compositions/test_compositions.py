"""``bag`` and ``compositions`` on generated pictures of small patterned patches."""

from functools import cache

import numpy as np
import pytest

from whatwhere.data.pictures import Picture
from whatwhere.data.targets import Targets
from whatwhere.errors import UsageError
from whatwhere.methods.compositions import outcomes
from whatwhere.methods.compositions.parts import salient_parts
from whatwhere.methods.compositions.published import _shifts
from whatwhere.methods.method import TrainingSet
from whatwhere.methods.registry import make_method
from whatwhere.results import Mask
from whatwhere.runtime.parallel import Workers

WIDTH, HEIGHT, PATCH = 300, 240, 56
COLOURS = {"r": (230, 30, 30), "g": (30, 200, 30), "b": (30, 30, 230), "w": (250, 250, 250)}
BOTH = pytest.mark.parametrize("name", ["bag", "compositions"])


@cache
def picture(patches, seed):
    """Patches of coloured checks from left to right, 140 pixels apart, anywhere on grey."""
    rng, pixels = np.random.default_rng([seed, *patches.encode()]), np.full((HEIGHT, WIDTH, 3), 110)
    left, top = rng.integers(10, 90), rng.integers(10, 170)
    for place, patch in enumerate(patches):
        rows, columns = (np.indices((PATCH, PATCH, 1))[axis] + rng.integers(7) for axis in (0, 1))
        checks = (rows // 7 + columns // 7) % 2
        x = left + 140 * place
        pixels[top : top + PATCH, x : x + PATCH] = checks * COLOURS[patch]
    parts = salient_parts(pixels.astype(np.uint8), 20)
    return Picture(pixels.astype(np.uint8), WIDTH, HEIGHT), parts, (left, top)


class Model:
    """Learns from ``kinds``, which maps patches to class numbers."""

    def __init__(self, name, kinds, each=5, folds=1, jobs=1, **settings):
        self.method, rng = make_method(name, {"words": 24, **settings}), np.random.default_rng(0)
        parts = [picture(kind, seed)[1] for kind in kinds for seed in range(each)]
        classes = range(max(max(labels, default=0) for labels in kinds.values()) + 1)
        self.targets = np.repeat([[c in kinds[kind] for c in classes] for kind in kinds], each, 0)
        self.codebook = self.method.fit_codebook(parts, rng, jobs)
        signatures = [self.method.encode(one, self.codebook, rng) for one in parts]
        numbers = np.arange(len(parts)) % folds if isinstance(folds, int) else np.array(folds)
        training = TrainingSet(
            signatures, Targets.all_known(self.targets), numbers, workers=Workers(jobs)
        )
        learned = self.method.learn(training, rng)
        self.parameters, self.held_out = learned.parameters, learned.out_of_fold

    def encode(self, kind, seed):
        return self.method.encode(picture(kind, seed)[1], self.codebook, np.random.default_rng(0))

    def score(self, kind, seed=100):
        return self.method.score(self.encode(kind, seed), self.parameters)

    def infer(self, kind, seed=100):
        signatures = self.encode(kind, seed)
        return self.method.infer(picture(kind, seed)[0], signatures, self.parameters)


def arrangement_accuracy(name, **settings):
    model = Model(name, {"rb": [0], "br": [1]}, each=10, **settings)
    trials = [(label, kind, seed) for label, kind in enumerate(["rb", "br"]) for seed in range(20)]
    return np.mean([model.score(kind, 100 + n).logits.argmax() == c for c, kind, n in trials])


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"scales": 2},
        {"layers": 2},
        {"similarity": True},
        {"continuity": True},
        {"published": True},
        {"published": True, "relevant": 1},
    ],
)
def test_compositions_tell_apart_two_arrangements_of_the_same_parts(settings):
    assert arrangement_accuracy("compositions", **settings) >= 0.95


def test_without_the_shape_model_the_arrangements_look_alike():
    assert arrangement_accuracy("bag") < 0.7
    assert arrangement_accuracy("compositions", shape=False) < 0.7


@BOTH
def test_a_blank_picture_gets_an_answer_and_is_strange(name):
    model = Model(name, {"r": [0], "b": [1]})
    blank = model.score("")
    assert np.isfinite(blank.logits).all()
    assert blank.ood_score > 2 * model.score("r").ood_score
    assert model.infer("").outlines([0])[0].inside.any()


@BOTH
def test_training_on_blank_pictures_alone_gives_even_odds(name):
    model = Model(name, {"": [0, 1]}, each=2)
    assert model.score("r").logits == pytest.approx([0, 0], abs=1e-3)


@BOTH
def test_one_class_is_scored_against_the_negatives(name):
    model = Model(name, {"r": [0], "w": []})
    assert model.score("r").logits[0] > 0 > model.score("w").logits[0]


@BOTH
def test_a_picture_may_have_several_labels(name):
    kinds = {"r": [0], "g": [1], "b": [2], "rg": [0, 1], "gb": [1, 2], "w": []}
    model = Model(name, kinds, each=12)
    rg, gb, none = (
        np.array([model.score(kind, seed).logits for seed in range(100, 110)])
        for kind in ("rg", "gb", "w")
    )
    assert np.mean(rg.argmin(axis=1) == 2) >= 0.8 and np.mean(gb.argmin(axis=1) == 0) >= 0.8
    assert np.mean(rg[:, :2] > 0) >= 0.8 and np.mean(none < 0) >= 0.8


@BOTH
def test_a_fold_that_holds_a_whole_class_is_scored_without_it(name):
    model = Model(name, {"r": [0], "b": [1]}, each=3, folds=[0, 0, 0, 1, 2, 2])
    assert [model.held_out[index].logits.argmax() for index in range(6)] == [1] * 6


def test_large_sets_are_sampled_and_only_their_first_folds_held_out(monkeypatch):
    monkeypatch.setattr(outcomes, "ENOUGH_HELD_OUT", 4)
    monkeypatch.setattr(outcomes, "MOST_PICTURES", 0)
    monkeypatch.setattr(outcomes, "FEWEST_PER_OUTCOME", 3)
    model = Model("bag", {"r": [0], "b": [1]}, folds=5)
    assert sorted(model.held_out) == [0, 1, 5, 6]
    assert model.parameters.bag.weights.shape == (2, 3, 2)


def judge_red_patch(model, seed):
    """Whether it alone is outlined, whether it is kept, and whether it speaks for its class."""
    inference, (left, top) = model.infer("wr", seed), picture("wr", seed)[2]
    outline, found = inference.outlines([0, 1])[0], inference.regions([0, 1])
    inside = Mask.from_array(outline.inside).scaled(WIDTH, HEIGHT).to_array()
    covered = inside[top : top + PATCH, left + 140 : left + 140 + PATCH].mean() > 0.8
    on_red = found.scores[found.masks[:, top + PATCH // 2, left + 140 + PATCH // 2]]
    kept = len(on_red) > 0
    speaks = kept and on_red[:, 0].min() > 0.5 > on_red[:, 1].max()
    return covered and not inside[:, : left + PATCH].any(), kept, speaks


@pytest.mark.parametrize("settings", [{}, {"published": True, "entropy_weight": 2}])
def test_the_outline_is_the_patch_that_gives_the_class_away(settings):
    model = Model("compositions", {"wr": [0], "wb": [1]}, each=8, **settings)
    outlined, _, speaks = np.array([judge_red_patch(model, seed) for seed in range(100, 120)]).T
    assert outlined.mean() >= 0.8 and speaks.mean() >= 0.8


def test_the_published_outline_is_that_patch_only_where_selection_keeps_it():
    """Its λ favours common compositions, and the white patch is in every picture.

    Where both patches are kept, either may be outlined: given g^I, both tell the class.
    """
    model = Model("compositions", {"wr": [0], "wb": [1]}, each=8, published=True)
    outlined, kept, speaks = np.array([judge_red_patch(model, seed) for seed in range(100, 120)]).T
    assert kept.any() and not outlined[~kept].any()
    spans = [np.ptp(model.infer("wr", n).masks.nonzero()[2]) for n in range(100, 120)]
    alone = kept & (np.array(spans) < 2 * PATCH)
    assert alone.any() and outlined[alone].all() and speaks[kept].all()


@pytest.mark.parametrize(("name", "count"), [("bag", 1), ("compositions", 30)])
def test_without_a_model_every_candidate_region_is_given(name, count):
    model = Model(name, {"r": [0], "b": [1]}, each=1)
    proposals = model.method.proposals(picture("rb", 0)[0], model.encode("rb", 0))
    assert proposals.shape == (count, HEIGHT, WIDTH)
    assert model.infer("rb").regions([]).scores.shape[1] == 0


def test_the_model_does_not_depend_on_the_number_of_threads():
    one, two = (Model("compositions", {"r": [0], "g": [1], "b": [2]}, jobs=n) for n in (1, 2))
    for name, array in one.parameters.to_arrays().items():
        np.testing.assert_array_equal(array, two.parameters.to_arrays()[name])


def test_selection_changes_nothing_that_is_learned():
    few, every = (Model("compositions", {"rg": [0], "gb": [1]}, relevant=r) for r in (0, 1))
    for name, array in few.parameters.to_arrays().items():
        np.testing.assert_array_equal(array, every.parameters.to_arrays()[name])
    assert [len(model.infer("rg").regions([0]).masks) for model in (few, every)] == [5, 30]


def test_published_prototypes_are_mixtures_and_selection_comes_before_learning():
    few, every = (
        Model("compositions", {"rg": [0], "gb": [1]}, published=True, relevant=r).parameters
        for r in (0, 1)
    )
    np.testing.assert_allclose(few.clusters.prototypes.sum(axis=1), 1, rtol=1e-4)
    np.testing.assert_array_equal(few.clusters.prototypes, every.clusters.prototypes)
    assert not np.array_equal(few.samples, every.samples)
    assert not np.array_equal(few.layers[0].biases, every.layers[0].biases)


@pytest.mark.parametrize("tempering", [0, 0.3, 1])
def test_the_published_model_names_its_classes_at_any_tempering(tempering):
    kinds = {"r": [0], "g": [1], "b": [2]}
    model = Model("compositions", kinds, published=True, relevant=1, tempering=tempering)
    assert [model.score(kind).logits.argmax() for kind in kinds] == [0, 1, 2]


def test_a_discarded_candidate_moves_the_published_centre_and_has_no_vote():
    model = Model("compositions", {"rb": [0], "br": [1]}, published=True, relevant=0)
    signatures, binder = model.encode("rb", 100), model.method.binder
    binding = binder.bind(signatures, model.parameters)
    discarded = ~np.isin(range(30), binding.kept)
    assert discarded.sum() == 25 and len(binding.log_each) == 5
    moved = signatures | {"positions": signatures["positions"] + 500 * discarded[:, None]}
    model_of_centre = np.exp(binding.log_bag), model.parameters.samples, model.parameters.clusters
    before, after = (_shifts(one, *model_of_centre)[binding.kept] for one in (signatures, moved))
    assert (after - before).min() > 100


@pytest.mark.parametrize("name", ["bag", "compositions"])
def test_published_brings_the_papers_values_for_what_is_not_named(name):
    paper = make_method(name, {"published": "true"}).settings
    assert (paper.words, paper.smallest_patch) == (100, 10)
    assert make_method(name, {"words": 1000, "published": True}).settings.words == 1000


@pytest.mark.parametrize("wrong", [{"scales": 3}, {"words": 0}, {"relevant": 250}, {"layers": 0}])
def test_a_setting_out_of_range_is_refused_by_name(wrong):
    with pytest.raises(UsageError, match=f"{next(iter(wrong))} must be from"):
        make_method("compositions", wrong)
