"""Each metric against scikit-learn, pycocotools or a case small enough to work by hand."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from sklearn import metrics as sk
from sklearn.calibration import calibration_curve

from whatwhere.data.annotated import Truth, read_truth
from whatwhere.data.annotations import VOID, AnnotatedPicture, Annotation
from whatwhere.errors import WhatwhereError
from whatwhere.evaluation.metrics import NONE, TITLES
from whatwhere.evaluation.scorer import Scorer
from whatwhere.outputs.formats.coco import write_coco
from whatwhere.results import Box, Mask, Object, Result

CLASSES = ("a", "b", "c")
SIZE = (60, 40)


def found(label, box, score=0.9):
    return Object(label, score, Mask.from_box(Box(*box), *SIZE))


def located(name, *objects):
    return Result(name, *SIZE, (), {}, objects)


def annotated(name, *objects, outlines=None):
    labels = frozenset(each.label for each in objects)
    return AnnotatedPicture(
        name, Path(name), labels, SIZE, objects, outlines and (lambda *_: outlines)
    )


def score(results, truth, classes=CLASSES):
    scorer = Scorer(classes, truth if isinstance(truth, Truth) else Truth(truth))
    for result in results:
        scorer.add(result)
    return scorer.metrics()


def score_labels(scores, true, classes=CLASSES, unusual=None):
    scorer, names = Scorer(classes), np.array(classes)
    for at, (own, is_true) in enumerate(zip(scores, true, strict=True)):
        odd = None if unusual is None else found("unusual", (0, 0, 1, 1), unusual[at])
        by_class = dict(zip(classes, own, strict=True))
        scorer.add(Result("p", *SIZE, tuple(names[own > 0.5]), by_class, (), odd), names[is_true])
    return scorer.metrics()


def percent(share):
    return pytest.approx(100 * share, abs=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_one_label_a_picture_against_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    labels = rng.choice(3, 200, p=[0.7, 0.2, 0.1])
    true = np.eye(3, dtype=bool)[labels]
    scores = np.array([rng.dirichlet(0.5 + row) for row in true])
    metrics, best, confidence = (
        score_labels(scores, true),
        scores.argmax(axis=1),
        scores.max(axis=1),
    )
    assert metrics["accuracy"] == percent(sk.balanced_accuracy_score(labels, best))
    assert metrics["accuracy_per_picture"] == percent(sk.accuracy_score(labels, best))
    table = [[metrics.confusion[row].get(column, 0) for column in CLASSES] for row in CLASSES]
    assert table == sk.confusion_matrix(labels, best).tolist()
    accuracies, means = calibration_curve(best == labels, confidence, n_bins=15)
    counts = np.histogram(confidence, 15, (0, 1))[0]
    assert metrics["ece"] == percent(
        np.average(abs(accuracies - means), weights=counts[counts > 0])
    )


@pytest.mark.parametrize("seed", range(3))
def test_several_labels_and_negatives_against_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    true = rng.random((200, 3)) < [0.5, 0.2, 0.1]
    scores, unusual = (0.3 * true + 0.7 * rng.random(true.shape)).round(2), rng.random(200)
    metrics, defective = score_labels(scores, true, unusual=unusual), true.any(axis=1)
    assert metrics["map"] == percent(sk.average_precision_score(true, scores))
    assert metrics["exact_match"] == percent(sk.accuracy_score(true, scores > 0.5))
    assert metrics["auroc"] == percent(sk.roc_auc_score(defective, scores.sum(axis=1)))
    assert metrics["auroc_unusual"] == percent(sk.roc_auc_score(defective, unusual))
    assert metrics["false_alarms"] == percent((scores[~defective] > 0.5).any(axis=1).mean())
    recalls = sk.recall_score(true, scores > 0.5, average=None)
    assert [metrics.per_class[name]["recall"] for name in CLASSES] == percent(recalls)


def test_with_one_class_it_is_the_answer_that_counts():
    scores, true = np.array([[0.9], [0.2], [0.1], [0.1], [0.1], [0.6]]), np.arange(6)[:, None] < 2
    metrics = score_labels(scores, true, ("a",))
    assert metrics["accuracy"] == (50 + 75) / 2
    assert metrics.confusion == {"a": {"a": 1, NONE: 1}, NONE: {NONE: 3, "a": 1}}


@pytest.fixture(params=range(3))
def scenes(request, tmp_path):
    """True objects in cells of their own, and guesses that jitter, repeat and miss them."""
    rng = np.random.default_rng(request.param)
    truths, guesses = [], []
    for number in range(40):
        true, guessed = [], []
        for left in rng.choice([0, 20, 40], rng.integers(4), replace=False):
            box = np.array([left + 4, 8, left + 16, 30]) + rng.integers(-2, 3, 4)
            true.append(found(str(rng.choice(CLASSES)), box))
            for _ in range(rng.integers(3)):
                label = true[-1].label if rng.random() < 0.8 else "a"
                moved = np.clip(box + rng.integers(-3, 4, 4) * [1, 2, 1, 2], 0, SIZE * 2)
                guessed.append(found(label, moved, rng.random()))
        truths.append(located(f"{number}.jpg", *true))
        guesses.append(located(f"{number}.jpg", *guessed))
    write_coco(tmp_path / "truth.json", CLASSES, truths)
    write_coco(tmp_path / "guesses.json", CLASSES, guesses)
    metrics = score(guesses, read_truth(tmp_path / "truth.json"))
    return metrics, COCO(tmp_path / "truth.json"), COCO(tmp_path / "guesses.json")


def test_ap50_against_pycocotools(scenes):
    metrics, truth, guesses = scenes
    judge = COCOeval(truth, guesses, "bbox")
    judge.params.iouThrs, judge.params.recThrs = np.array([0.5]), np.arange(11) / 10
    judge.evaluate()
    judge.accumulate()
    precisions = judge.eval["precision"][0, :, :, 0, -1].mean(axis=0)
    assert [metrics.per_class[name]["ap50"] for name in CLASSES] == percent(precisions)
    assert 10 < metrics["ap50"] == percent(precisions.mean())


def test_corloc_and_ious_against_pycocotools(scenes):
    metrics, truth, guesses = scenes
    for number, name in enumerate(CLASSES, 1):
        boxes, masks = [], []
        for image in set(truth.catToImgs[number]):
            true, guessed = (c.loadAnns(c.getAnnIds(image, number)) for c in (truth, guesses))
            best = sorted(guessed, key=lambda each: each["score"])[-1:]
            ious = coco_mask.iou(
                [b["bbox"] for b in best], [t["bbox"] for t in true], [0] * len(true)
            )
            boxes.append(np.max(ious, initial=0))
            one, other = (
                np.any([truth.annToMask(a) for a in own], axis=0) for own in (true, guessed)
            )
            masks.append((one & other).sum() / (one | other).sum())
        own, boxes = metrics.per_class[name], np.array(boxes)
        assert own["corloc"] == percent(np.mean(boxes >= 0.5))
        assert own["corloc30"] == percent(np.mean(boxes >= 0.3))
        assert own["box_iou"] == percent(boxes.mean())
        assert own["mask_iou"] == own["mask_box_iou"] == percent(np.mean(masks))
    assert set(json.loads(json.dumps(metrics.to_json(), allow_nan=False))) >= set(metrics.overall)
    assert set(metrics.overall) < set(TITLES)


def test_miou_against_scikit_learn_with_void_left_out():
    rng = np.random.default_rng(0)
    true = rng.choice(5, (4, *SIZE[::-1]), p=[0.5, 0.2, 0.1, 0.1, 0.1])
    guessed = np.where(rng.random(true.shape) < 0.6, true % 4, rng.integers(4, size=true.shape))
    pictures, results = [], []
    for at in range(len(true)):
        outlines = {c: Mask.from_array(true[at] == n) for n, c in enumerate([*CLASSES, VOID], 1)}
        pictures.append(annotated(str(at), Annotation("a", (0, 0, 9, 9)), outlines=outlines))
        objects = [
            Object(c, 0.9, Mask.from_array(guessed[at] == n)) for n, c in enumerate(CLASSES, 1)
        ]
        hidden = Object("b", 0.1, Mask.from_array(guessed[at] > 0))
        results.append(located(str(at), hidden, *objects))
    metrics, counted = score(results, pictures), true != 4
    assert metrics["miou"] == percent(
        sk.jaccard_score(true[counted], guessed[counted], average="macro")
    )
    each = [
        sk.jaccard_score(t[c] == 1, g[c] == 1)
        for t, g, c in zip(true, guessed, counted, strict=True)
    ]
    assert metrics["mask_iou"] == percent(np.mean(each))


def test_a_difficult_object_need_not_be_found_and_finding_it_is_no_mistake():
    easy, hard = (0, 0, 10, 10), (20, 20, 30, 30)
    truth = [annotated("p", Annotation("a", easy), Annotation("a", hard, difficult=True))]
    assert score([located("p", found("a", easy))], truth)["ap50"] == 100
    assert score([located("p", found("a", hard), found("a", easy, 0.5))], truth)["ap50"] == 100
    assert (
        score([located("p", found("a", (40, 0, 50, 9)), found("a", easy, 0.5))], truth)["ap50"]
        == 50
    )


def test_an_overlap_of_exactly_half_is_a_hit_and_no_box_is_a_miss():
    truth = [annotated(name, Annotation("a", (0, 0, 10, 10))) for name in "pqr"]
    results = [
        located("p", found("a", (0, 0, 10, 5))),
        located("q", found("a", (0, 0, 7, 7))),
        located("r"),
    ]
    metrics = score(results, truth)
    assert (metrics["corloc"], metrics["corloc30"]) == (percent(1 / 3), percent(2 / 3))


def test_what_was_not_scored_is_said():
    scorer = Scorer(CLASSES, Truth([annotated("p", Annotation("a", (0, 0, 9, 9)))]))
    scorer.add(located("p", found("a", (0, 0, 9, 9))), ["a", "b", "emu"])
    scorer.add(located("stray"), ["a"])
    metrics = scorer.metrics()
    assert metrics["corloc"] == 100
    for note, ending in zip(metrics.notes, ["emu.", "stray (1 in all).", "of: b."], strict=True):
        assert note.endswith(ending)


@pytest.mark.parametrize(
    ("results", "message"),
    [
        ([located("q")], "None of the pictures is in the truth"),
        ([replace(located("p"), width=40, height=60)], "EXIF orientation"),
        ([located("cat/p"), located("dog/p")], "could be cat/p or dog/p"),
    ],
)
def test_truth_for_other_pictures_is_refused(results, message):
    with pytest.raises(WhatwhereError, match=message):
        score(results, [annotated("p")])


def test_an_object_may_take_any_true_box_that_no_surer_one_took():
    near, far = (0, 0, 20, 10), (4, 0, 24, 10)
    truth = [annotated("p", Annotation("a", near), Annotation("a", far))]
    metrics = score([located("p", found("a", near), found("a", (1, 0, 21, 10), 0.8))], truth)
    assert (metrics["f1"], metrics["count_error"]) == (100, 0)


def test_counts_that_are_too_high_and_too_low_do_not_cancel():
    one, other = (0, 0, 9, 9), (20, 0, 29, 9)
    truth = [annotated(name, Annotation("a", one)) for name in "pqrs"]
    results = [located(name, found("a", one)) for name in "pq"]
    metrics = score(
        [*results, located("r"), located("s", found("a", one), found("a", other))], truth
    )
    assert (metrics["count_error"], metrics["f1"]) == (50, 75)


@pytest.mark.parametrize(
    ("min_score", "ap50", "recall"), [(None, 100, 50), (0, 100, 100), (0.95, 0, 0)]
)
def test_only_ap_ranks_the_doubtful_objects(min_score, ap50, recall):
    one, other = (0, 0, 9, 9), (20, 0, 29, 9)
    truth = Truth([annotated("p", Annotation("a", one), Annotation("a", other))])
    scorer = Scorer(CLASSES, truth, min_score)
    scorer.add(replace(located("p", found("a", one, 0.3)), doubtful=(found("a", other, 0.2),)))
    assert (scorer.metrics()["ap50"], scorer.metrics()["object_recall"]) == (ap50, recall)
