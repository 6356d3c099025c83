"""From a data set to a model: describe, encode, learn, and then calibrate on held-out folds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

from whatwhere.data import Dataset, Entry
from whatwhere.data.ignore import ignored_area
from whatwhere.data.sizes import Sizes
from whatwhere.data.targets import Targets
from whatwhere.errors import UsageError, WhatwhereError
from whatwhere.jobs import forecast
from whatwhere.jobs.bags import narrowed
from whatwhere.jobs.exemplars import exemplars_of
from whatwhere.jobs.extraction import CachedExtractor
from whatwhere.jobs.fitting import fit
from whatwhere.jobs.indexing import IndexedPicture, describe_all, encode_all
from whatwhere.jobs.pilot import rescaled
from whatwhere.jobs.run import Run
from whatwhere.jobs.scaling import job_scale
from whatwhere.jobs.training_set import reviewed, training_set
from whatwhere.methods.extractor import Extractor
from whatwhere.methods.method import AnyMethod, Parameters
from whatwhere.methods.registry import make_method, setting_name
from whatwhere.model.held_out import HeldOut
from whatwhere.model.predictor import Predictor
from whatwhere.model.training_record import TrainingRecord
from whatwhere.outputs.decisions import Decision
from whatwhere.outputs.records import Tally
from whatwhere.runtime.atomic import AnyPath
from whatwhere.runtime.wording import counted, listed


@dataclass(frozen=True)
class TrainingConfig:
    """How to learn: the user's options, checked.

    Attributes:
        may_rescale: The user left it to the job how much of a picture is seen.
    """

    extractor: Extractor
    recall: float | None
    may_rescale: bool
    keep_exemplars: bool
    sizes: Sizes

    @classmethod
    def of(
        cls,
        method: str,
        settings: Mapping[str, object] | None,
        seed: int,
        ignore: AnyPath | None,
        recall: float | None,
        keep_exemplars: bool = False,
        pixel_size: str | None = None,
        size: str | Sequence[str] = (),
    ) -> Self:
        if recall is not None and not 0 < recall <= 1:
            raise UsageError(f"--recall is a share above 0 and up to 1, like 0.99, not {recall}.")
        extractor = Extractor(make_method(method, settings), int(seed), ignored_area(ignore))
        named = [setting_name(name) for name in settings or {}]
        extractor.method.check_named(named)
        sizes = Sizes().changed(pixel_size, size)
        return cls(
            extractor,
            recall,
            not {"tokens", "zoom", "segmenter_side"} & {*named},
            bool(keep_exemplars),
            sizes,
        )


class Training(NamedTuple):
    """A model, the pictures that could be read, with a reviewer's labels, and their scores.

    Attributes:
        checked: By class, how the corrected pictures were outlined while they were held out.
    """

    predictor: Predictor
    pictures: Sequence[IndexedPicture]
    held_out: HeldOut
    checked: Mapping[str, Tally]


def learn(
    dataset: Dataset,
    config: TrainingConfig,
    run: Run,
    corrections: Mapping[str, Decision] | None = None,
    *,
    describe_unlabelled: bool = True,
    earlier: Parameters | None = None,
) -> Training:
    """Train on the labelled and negative pictures. A reviewer's ``corrections`` overrule them.

    Args:
        earlier: Those of the model that this one replaces, which it may go on from.
    """
    corrections = corrections or {}
    reviewed_labels = (decision.labels for decision in corrections.values())
    sizes = config.sizes.of_classes(set(dataset.classes).union(*reviewed_labels))
    for note in filter(None, (forecast.summary(dataset.entries), *dataset.notes, str(sizes))):
        run.note(note)
    cached = CachedExtractor.of(
        _prepared(dataset, config, corrections, run, describe_unlabelled), run.cache
    )
    entries = [e for e in dataset.entries if describe_unlabelled or e.labels is not None]
    pictures: Sequence[IndexedPicture] = reviewed(describe_all(cached, entries, run), corrections)
    if count := sum(picture.file.content in corrections for picture in pictures):
        run.note(f"Learning from a person's word on {counted(count, 'picture')}.")

    _check_labels([picture.entry for picture in pictures], cached.extractor.method)
    cached = encode_all(cached, [p for p in pictures if p.entry.labels is not None], run)
    training = training_set(cached, pictures, corrections, run)
    classes = tuple(training.classes)
    if lost := sorted(set(dataset.classes) - set(classes)):
        run.progress.warn(f"No picture is left of, so nothing is learned of: {listed(lost)}.")
    pictures = narrowed(pictures, training, cached, run)
    targets = Targets.of([picture.entry.labels for picture in pictures], classes)
    training = replace(training, targets=targets)
    fitted = fit(cached, pictures, training, earlier, run)

    held_out, method = fitted.held_out, cached.extractor.method
    bursts = [picture.entry.burst for picture in pictures]
    for note in held_out.findings(classes, config.recall, bursts):
        run.note(note)
    digests = [() if e.given is None else (file.identity, file.content) for e, file in pictures]
    predictor = Predictor(
        extractor=cached.extractor,
        classes=classes,
        describe_key=method.describe_key(),
        parameters=fitted.parameters,
        calibration=held_out.calibration,
        rule=held_out.rule(config.recall),
        negative_anomaly_scores=held_out.negative_anomaly_scores(),
        has_negatives=held_out.negatives,
        record=TrainingRecord.of(held_out, digests, bursts),
        sizes=replace(sizes, limits={k: own for k, own in sizes.limits.items() if k in classes}),
    )
    if config.keep_exemplars:
        exemplars = exemplars_of(
            predictor, [p.entry for p in pictures], held_out.probabilities, run
        )
        predictor = replace(predictor, exemplars=exemplars, exemplars_asked=True)
    for note in forecast.treatments(predictor.treatments):
        run.note(note)
    tallies = zip(classes, fitted.checked.tolist(), strict=True)
    checked = {label: Tally(*tally) for label, tally in tallies if any(tally)}
    return Training(predictor, pictures, held_out, checked)


def _prepared(
    dataset: Dataset,
    config: TrainingConfig,
    corrections: Mapping[str, Decision],
    run: Run,
    outlines: bool,
) -> Extractor:
    """Say what can be said before the long work, and settle how pictures are seen."""
    entries, extractor = dataset.entries, config.extractor
    if not corrections:
        _check_labels(entries, extractor.method)
    outlined = {one.label for decision in corrections.values() for one in decision.objects}
    forecast.tell_inseparable(entries, outlined, run)
    extractor.method.check_ready()
    extractor = replace(extractor, scale=job_scale(entries, run))
    if few := forecast.few_pictures(extractor, entries):
        typical, examples = few[len(few) // 2], sum(bool(d.objects) for d in corrections.values())
        forecast.tell_time(extractor, entries, few, examples, run, outlines=outlines)
        if config.may_rescale and extractor.method.sizes_objects:
            pixels = typical.width * typical.height
            if suited := rescaled(extractor, entries, corrections, pixels, run):
                extractor, few = suited, forecast.few_pictures(suited, entries)
                forecast.tell_time(extractor, entries, few, examples, run, outlines=outlines)
        forecast.tell_shrinkage(extractor, typical, run)
    return extractor


def _check_labels(entries: Sequence[Entry], method: AnyMethod) -> None:
    if not (known := list({entry.labels for entry in entries if entry.labels is not None})):
        raise WhatwhereError(
            "No picture has a label, so there is nothing to learn. Put pictures in one subfolder "
            "for each class, or name their classes in the table's column labels."
        )
    targets, classes = Targets.with_classes(known)
    method.check_labels(classes, targets)
