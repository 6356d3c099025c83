"""Fit the selector's weights to training tables, and score each set with weights that never saw it.

With --write, the weights from all sets go to the package, and those without each set go to
``left_out.json``, which ``benchmarks.inventory`` uses. Generated sets teach every fit.
"""

import json
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from benchmarks.crowds import CROWDS
from benchmarks.harness import arguments, print_table
from benchmarks.inventory import LEFT_OUT
from whatwhere.algorithms.boxes import box_ious
from whatwhere.arrays import Bools, Floats, Ints
from whatwhere.data import Entry, read_dataset
from whatwhere.data.annotated import read_truth
from whatwhere.jobs.extraction import CachedExtractor
from whatwhere.jobs.indexing import describe_all
from whatwhere.jobs.run import RunOptions
from whatwhere.jobs.training_set import training_set
from whatwhere.methods.deep.select.selector import OVERLAP, WEIGHTS, Cues, Selector
from whatwhere.methods.deep.select.teacher import Teacher
from whatwhere.methods.deep.train import Start
from whatwhere.methods.extractor import Extractor
from whatwhere.methods.registry import make_method
from whatwhere.runtime.parallel import one_thread

REAL = {
    "caltech101": ("ten.csv", 600, 8),
    "cards": ("train.csv", 600, 1),
    "coffee": ("train.csv", 1800, 1),
    "nuclei": ("train.csv", 600, 1),
    "pitting": ("train.csv", 1800, 1),
    "steel": ("train.csv", 600, 1),
    "tiles": ("train.csv", 600, 1),
    "traps": ("train.csv", 1800, 1),
    "voc07": ("train.csv", 600, 2),
}
"""Each set's table, its tokens, and every how manyth picture is taken."""

GENERATED = {"discs": 1800, "slides": 600, "sprites": 600, "yards": 1800}
PICTURES = {"voc07": 110} | dict.fromkeys(GENERATED, 24)
USUAL_PICTURES, MOST_OBJECTS = 60, 6

# A cue may only speak for (+) or against (−). One without a sign may do either.
WHOLE = (
    "+share +own_share +log_good +segmented +agreement +refined +distinct +height +purity +segment "
    "+anomaly -part -border -crowd -tiny"
)
MEMBER = "+good +crisp +stark_free +many +in_crowd +stuff +height +purity +anomaly -crowd constant"
SCORE = "+area +peak +good +purity +height +rank +behind +first +member +free constant"
PENALTY = 5e-4


class Case(NamedTuple):
    """One label of one picture.

    Attributes:
        rivals: (proposals, proposals) whether two overlap.
        ious: (proposals, true objects) of their boxes.
    """

    label: int
    cues: Cues
    rivals: Bools
    ious: Floats


Sets = Mapping[str, Sequence[Case]]


def gather(
    entries: Sequence[Entry], truth_file: Path, tokens: int, count: int, jobs: int | None
) -> dict[str, list[Case]]:
    """With and without the segmenter, the cases of some labelled pictures, evenly spread."""
    truth, method = read_truth(truth_file), make_method("deep", {"tokens": tokens})
    with RunOptions(jobs=jobs).start() as run, one_thread():
        cached = CachedExtractor.of(Extractor(method), run.cache)
        training = training_set(cached, describe_all(cached, entries, run), {}, run)
        start = Start.learn(training, method.settings, np.random.default_rng(0))
        labelled = np.flatnonzero(training.targets.matrix.any(axis=1)).tolist()
        cases = defaultdict(list)
        for index in labelled[:: -(-len(labelled) // count)]:
            picture, labels = training.pictures[index], training.targets.labels(index)
            if not (labels := [label for label in labels if not start.maps.fill_pictures[label]]):
                continue
            size = picture.width, picture.height
            true = truth.find(entries[index].name, entries[index].path).objects_at(
                *size, masks=False
            )
            description, anomalies = start.reader.with_anomalies(index)
            for kind, name in ("segmenter", method.settings.segmenter), ("none", "none"):
                teacher = Teacher(start.maps, None, replace(method.settings, segmenter=name))
                evidence, _, cues = teacher.weigh(picture, description, (anomalies, labels))
                within, boxes = evidence.proposals.within, evidence.proposals.boxes * (size * 2)
                rivals = np.maximum(within, within.T) >= OVERLAP
                for label, own in zip(labels, cues, strict=True):
                    drawn = [one.box for one in true if one.label == training.classes[label]]
                    ious = box_ious(boxes, np.reshape(drawn, (-1, 4)))
                    cases[kind].append(Case(label, own, rivals, ious))
    return cases


def columns(signed: str, cues: Iterable[Cues]) -> Floats:
    return np.vstack(
        [np.column_stack([one[n.lstrip("+-")] for n in signed.split()]) for one in cues]
    )


def solve(signed: str, loss: Callable[[Floats], tuple[float, Floats]], start: Floats) -> Floats:
    """Minimise a loss, with each weight on its side of 0, and all but the constant held small."""
    bounds = [{"+": (0, None), "-": (None, 0)}.get(n[0], (None, None)) for n in signed.split()]
    held = PENALTY * np.array([name != "constant" for name in signed.split()])

    def penalised(weights: Floats) -> tuple[float, Floats]:
        value, gradient = loss(weights.astype(np.float32))
        return value + held @ weights**2 / 2, gradient + held * weights

    return minimize(penalised, start, jac=True, bounds=bounds, options={"maxiter": 300}).x


def named(signed: str, weights: Floats) -> dict[str, float]:
    pairs = zip(signed.split(), weights.round(2).tolist(), strict=True)
    return {name.lstrip("+-"): weight for name, weight in pairs if weight}


def contests(case: Case) -> Iterator[tuple[Ints, Floats]]:
    """Lists of proposals with each one's merit: all of them, and the rivals for some objects."""
    merits = np.where(case.ious >= 0.5, case.ious**2, 0)
    if merits.any():
        yield np.arange(len(merits)), merits.max(axis=1)
        reached = np.flatnonzero(merits.any(axis=0))
        for true in reached[:: len(reached) // MOST_OBJECTS + 1]:
            rows = np.flatnonzero(case.rivals[merits[:, true].argmax()])
            yield rows, merits[rows, true]


def fit_ranks(sets: Sets) -> Selector:
    """A listwise loss: the log of the expected merit under a softmax. Each set weighs the same."""
    cases = [(case, 1 / len(own) / len(sets)) for own in sets.values() for case in own]
    whole, member = (columns(one, (c.cues for c, _ in cases)) for one in (WHOLE, MEMBER))
    lists, first = [], 0
    for case, weight in cases:
        own = list(contests(case))
        shares = [weight / 2] + [weight / 2 / max(len(own) - 1, 1)] * (len(own) - 1)
        lists += [(r + first, m, share) for (r, m), share in zip(own, shares, strict=False)]
        first += len(case.ious)
    rows, merits, shares = zip(*lists, strict=True)
    sizes = list(map(len, rows))
    starts, rows, merits = np.cumsum([0, *sizes[:-1]]), np.hstack(rows), np.hstack(merits) + 1e-3
    split, each = whole.shape[1], np.repeat(shares, sizes)

    def loss(weights: Floats) -> tuple[float, Floats]:
        a, b = whole @ weights[:split], member @ weights[split:]
        ranks = np.logaddexp(a, b)[rows]
        p = np.exp(ranks - np.repeat(np.maximum.reduceat(ranks, starts), sizes))
        total, good = np.add.reduceat(p, starts), np.add.reduceat(p * merits, starts)
        by_row = each * p * (1 / np.repeat(total, sizes) - merits / np.repeat(good, sizes))
        by_rank = np.bincount(rows, by_row, len(a))
        by_b = by_rank * expit(b - a)
        gradient = np.r_[(by_rank - by_b).astype("f4") @ whole, by_b.astype("f4") @ member]
        return float(np.dot(shares, np.log(total / good))), gradient

    signs = [{"+": 1.0, "-": -1.0}.get(n[0], -6.0) for n in f"{WHOLE} {MEMBER}".split()]
    weights = solve(f"{WHOLE} {MEMBER}", loss, np.array(signs))
    return Selector(named(WHOLE, weights[:split]), named(MEMBER, weights[split:]), {})


def chosen(selector: Selector, case: Case) -> tuple[Cues, Bools]:
    """The cues of the proposals that are chosen, and whether each is right."""
    rows, cues = selector.choose(case.cues, case.rivals)
    right, taken = np.zeros(len(rows), bool), set()
    for place, ious in enumerate(case.ious[rows]):
        if ious.max(initial=0) >= 0.5 and ious.argmax() not in taken:
            right[place] = True
            taken.add(ious.argmax())
    return cues, right


def fit(sets: Sets) -> Selector:
    selector, cues, right, weights = fit_ranks(sets), [], [], []
    for own in sets.values():
        for one, hits in (chosen(selector, case) for case in own):
            cues.append(one)
            right.append(hits)
            weights.append(np.full(len(hits), 1 / len(own) / len(sets) / max(len(hits) / 4, 1)))
    x, y, weights = columns(SCORE, cues), np.hstack(right), np.hstack(weights)

    def loss(w: Floats) -> tuple[float, Floats]:
        logits = x @ w
        value = weights @ np.logaddexp(0, np.where(y, -logits, logits))
        return value, weights * (expit(logits) - y) @ x

    return selector._replace(score=named(SCORE, solve(SCORE, loss, np.zeros(x.shape[1]))))


def figures(selector: Selector, cases: Sequence[Case]) -> list[float]:
    """The objects that some proposal fits, CorLoc, and F1, each a mean over classes."""
    sums = defaultdict(lambda: np.zeros(6))
    for case in cases:
        cues, right = chosen(selector, case)
        scores = selector.scores(cues)
        found, true = scores >= min(0.35, scores.max()), case.ious.shape[1]
        reached = (case.ious >= 0.5).any(axis=0).sum()
        sums[case.label] += reached, true, right[scores.argmax()], 1, right[found].sum(), sum(found)
    reached, true, first, count, right, found = np.array(list(sums.values())).T
    shares = reached / true.clip(1), first / count, 2 * right / (found + true)
    return [100 * float(one.mean()) for one in shares]


def all_cases(data: Path, scratch: Path, jobs: int | None) -> Iterator[tuple[str, dict]]:
    for name, (table, tokens, every) in REAL.items():
        truth = data / name if name == "voc07" else data / name / "truth.json"
        entries = read_dataset(data / name / table).entries[::every]
        yield name, gather(entries, truth, tokens, PICTURES.get(name, USUAL_PICTURES), jobs)
    for name, tokens in GENERATED.items():
        files = CROWDS[name](scratch / name)
        entries = read_dataset(files.table).entries
        yield name, gather(entries, files.truth, tokens, PICTURES[name], jobs)


def report(cases: Mapping[str, Mapping[str, Sequence[Case]]], kinds: Sequence[str]) -> dict:
    """Print the table, and return the weights: by the set that was left out, and by kind."""
    fitted, rows = defaultdict(dict), []
    for kind in kinds:
        sets = {name: own[kind] for name, own in cases.items()}
        fitted[None][kind] = (everything := fit(sets))._asdict()
        for name, own in sets.items():
            selector = everything
            if name in REAL:
                selector = fit({other: sets[other] for other in sets if other != name})
                fitted[name][kind] = selector._asdict()
            rows.append((kind, name, *figures(selector, own), figures(everything, own)[2]))
    print_table(("Masks", "Set", "Proposed", "CorLoc", "F1", "F1 if not left out"), rows)
    return fitted


def write(fitted: dict) -> None:
    WEIGHTS.write_text(json.dumps(fitted.pop(None), indent=1) + "\n")
    lines = (f"{json.dumps(name)}: {json.dumps(own)}" for name, own in fitted.items())
    LEFT_OUT.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--write", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        cases = dict(all_cases(options.data.resolve(), Path(scratch), options.jobs))
    fitted = report(cases, ("segmenter", "none"))
    if options.write:
        write(fitted)


if __name__ == "__main__":
    main()
