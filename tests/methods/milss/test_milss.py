import numpy as np
import pytest
from scipy.special import expit, logit

from whatwhere.algorithms.milboost.boosting import Schedule
from whatwhere.algorithms.milboost.descent import ENDLESS_STEP
from whatwhere.data.pictures import read_picture
from whatwhere.data.targets import Targets
from whatwhere.errors import UsageError
from whatwhere.methods.method import TrainingSet
from whatwhere.methods.milss import learning, location
from whatwhere.methods.registry import make_method
from whatwhere.results import Mask
from whatwhere.scenes import CLASSES, draw_scene

QUICK = {"perturbations": 0, "samples": 1000, "depth": 2, "stumps": 150}
METHOD = make_method("milss", QUICK)


def mask_iou(inside, mask):
    return Mask.from_array(inside).scaled(mask.width, mask.height).iou(mask)


class Scenes:
    """Eight scenes for each of three classes, encoded."""

    def __init__(self):
        rng = np.random.default_rng(0)
        self.labels = np.arange(24) % 3
        self.scenes = [draw_scene([CLASSES[label]], rng) for label in self.labels]
        self.pictures = [read_picture(scene.pixels) for scene in self.scenes]
        descriptions = [METHOD.describe(picture, rng) for picture in self.pictures]
        self.codebook = METHOD.fit_codebook(descriptions, rng, 1)
        self.signatures = [METHOD.encode(d, self.codebook, rng) for d in descriptions]
        self.learned = METHOD.learn(self.training(), rng)

    def training(self, **changes):
        targets = Targets.all_known(changes.pop("targets", self.labels[:, None] == range(3)))
        return TrainingSet(self.signatures, targets, np.arange(24) // 6, **changes)

    def encode(self, pixels):
        picture, rng = read_picture(pixels, METHOD.max_pixels), np.random.default_rng(0)
        return picture, METHOD.encode(METHOD.describe(picture, rng), self.codebook, rng)


@pytest.fixture(scope="module")
def known():
    return Scenes()


def test_the_defaults_give_twenty_signatures_of_5000_samples():
    method, rng = make_method("milss"), np.random.default_rng(0)
    description = method.describe(read_picture(draw_scene(CLASSES[:1], rng).pixels), rng)
    counts = method.encode(description, method.fit_codebook([description], rng, 1), rng)["counts"]
    levels = np.split(counts, [17, 17 + 17**2], axis=1)
    assert levels[-1].shape == (20, 17**3)
    assert all((level.sum(axis=1) == 5000).all() for level in levels)


def test_the_published_method_counts_leaves_and_boosts_without_sampling():
    method, rng = make_method("milss", QUICK | {"published": True}), np.random.default_rng(0)
    description = method.describe(read_picture(draw_scene(CLASSES[:1], rng).pixels), rng)
    counts = method.encode(description, method.fit_codebook([description], rng, 1), rng)["counts"]
    assert not counts[:, :17].any()
    assert (counts[:, 17:].sum(axis=1) == 1000).all()
    assert method.settings.schedule() == Schedule(150, 1, 1, 0, ENDLESS_STEP)


def test_held_out_pictures_are_recognised(known):
    guesses = [known.learned.out_of_fold[picture].logits.argmax() for picture in range(24)]
    assert np.mean(guesses == known.labels) >= 0.9


def test_held_out_scores_have_not_seen_their_labels(known):
    targets = (np.arange(24) // 3 % 2 == 0)[:, None]
    learned = METHOD.learn(known.training(targets=targets), np.random.default_rng(0))
    seen = [
        METHOD.infer(None, signatures, learned.parameters).scores().logits > 0
        for signatures in known.signatures
    ]
    unseen = [learned.out_of_fold[picture].logits > 0 for picture in range(24)]
    assert np.mean(seen == targets) == 1
    assert np.mean(unseen == targets) < 0.75


@pytest.mark.parametrize(("rule", "least"), [("words", 0.8), ("votes", 0.8), ("segments", 0.35)])
def test_outlines_follow_the_objects(known, rule, least):
    method, ious = make_method("milss", QUICK | {"location": rule}), []
    for i, label in enumerate(known.labels.tolist()):
        inference = method.infer(known.pictures[i], known.signatures[i], known.learned.parameters)
        [outline] = inference.outlines([label])
        ious.append(mask_iou(outline.inside, known.scenes[i].objects[0].mask))
    assert np.mean(ious) > least


def test_two_classes_in_a_picture_get_their_own_outlines(known):
    rng, ious = np.random.default_rng(1), []
    for wanted in [0, 1], [2, 0], [1, 2]:
        scene = draw_scene([CLASSES[label] for label in wanted], rng)
        found = METHOD.infer(*known.encode(scene.pixels), known.learned.parameters)
        pairs = zip(found.outlines(wanted), scene.objects, strict=True)
        ious += [mask_iou(outline.inside, true.mask) for outline, true in pairs]
    assert min(ious) > 0.5


@pytest.mark.parametrize("rule", ["words", "votes", "segments"])
def test_corrections_teach_which_of_two_things_is_meant(known, rule):
    rng = np.random.default_rng(2)
    scenes = [draw_scene(CLASSES[:2], rng) for _ in range(8)]
    encoded = [known.encode(scene.pixels) for scene in scenes]
    signatures = [own for _, own in encoded[:4]] + known.signatures[2::3]
    targets, folds = Targets.all_known((np.arange(12) < 4)[:, None]), np.zeros(12, int)
    method = make_method("milss", QUICK | {"location": rule})
    for meant in 0, 1:
        examples = {i: [scenes[i].objects[meant]] for i in range(4)}
        training = TrainingSet(signatures, targets, folds, examples, classes=[examples[0][0].label])
        fitted = method.learn(training, rng).parameters
        ious = [
            [
                mask_iou(method.infer(*own, fitted).outlines([0])[0].inside, o.mask)
                for o in s.objects
            ]
            for s, own in zip(scenes[4:], encoded[4:], strict=True)
        ]
        means = np.mean(ious, axis=0)
        assert means[meant] > means[1 - meant] + 0.2


def test_one_class_a_picture_is_decided_by_the_sum_and_others_by_the_noisy_or():
    chances = np.array([[0.6, 0.99], [0.6, 0.01], [0.6, 0.01]])
    one, either = (
        learning.Classifiers(None, None, exclusive).decide(logit(chances), None, METHOD.settings)
        for exclusive in (True, False)
    )
    assert np.exp(one.logits) == pytest.approx([1.8, 1.01])
    assert expit(either.logits) == pytest.approx(1 - (1 - chances).prod(axis=0))


def test_the_published_rule_passes_over_segments_of_another_class():
    signatures = {"segments": np.eye(3, dtype=bool), "nodes": np.arange(3)[None]}
    logits = np.array([[5.0, 6.0], [1.0, 0.0], [2.0, 0.0]])
    found = location.by_segments(signatures, logits, [0], most=3)
    assert [outline.inside.argmax() for outline in found] == [2, 1]


def test_past_the_memory_bound_every_class_and_correction_is_kept(known, monkeypatch):
    monkeypatch.setattr(learning, "MOST_BYTES", 7 * known.signatures[0]["counts"].size)
    targets = np.column_stack([np.arange(24) == 5, np.arange(24) > 9])
    [example] = known.scenes[23].objects
    training = known.training(
        targets=targets, examples={23: [example]}, classes=["", example.label]
    )
    kept = METHOD.learn(training, np.random.default_rng(0)).out_of_fold.keys()
    assert len(kept) == 7
    assert kept > {5, 23}
    assert not targets[list(kept)].any(axis=1).all()


@pytest.mark.parametrize("shape", [(1, 1), (2, 3000), (3000, 3), (50, 50)])
@pytest.mark.parametrize("spread", [1, 256], ids=["flat", "noise"])
def test_any_picture_gets_finite_scores_and_an_outline(known, shape, spread):
    picture, signatures = known.encode(
        np.random.default_rng(0).integers(0, spread, shape, np.uint8)
    )
    assert np.isfinite(
        METHOD.infer(picture, signatures, known.learned.parameters).scores().logits
    ).all()
    [outline] = METHOD.infer(picture, signatures, known.learned.parameters).outlines([1])
    assert outline.inside.any()
    assert 0 <= outline.score <= 1


@pytest.mark.parametrize(
    "setting", ["min_segments=7", "samples=70000", "depth=4", "location=box", "learning_rate=0"]
)
def test_a_wrong_setting_is_named(setting):
    name, value = setting.split("=")
    with pytest.raises(UsageError, match=name):
        make_method("milss", {name: value})
