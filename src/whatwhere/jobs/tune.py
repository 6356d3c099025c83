"""A new operating point for a model, with no training."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import isfinite
from pathlib import Path
from typing import Any

import numpy as np

from whatwhere.data import DataOptions
from whatwhere.data.options import with_data_options
from whatwhere.data.sizes import Sizes
from whatwhere.errors import UsageError, WhatwhereError
from whatwhere.jobs.predict import Model, load
from whatwhere.jobs.run import RunOptions
from whatwhere.jobs.trial import Scored, answers_for, fair_entries, notes_of
from whatwhere.model.answers import pooled
from whatwhere.model.decision import DecisionRule, fit_rule
from whatwhere.model.file import check_model_place
from whatwhere.model.operating_point import (
    at_threshold,
    fewest_for,
    limit_for_false_alarms,
    limit_for_recall,
    reach,
)
from whatwhere.model.predictor import UNUSUAL, Predictor
from whatwhere.outputs.outcomes import MISSED, Share
from whatwhere.outputs.tuning import Tuning
from whatwhere.runtime.atomic import AnyPath
from whatwhere.runtime.cache import Writes
from whatwhere.runtime.progress import Progress
from whatwhere.runtime.wording import listed


class TunedModel(Model):
    """What ``tune`` returns: a model, whose ``tuning`` says what it costs and gains."""

    tuning: Tuning


@with_data_options()
def tune(
    model: Model | AnyPath,
    data: AnyPath | None = None,
    out: AnyPath | None = None,
    *,
    recall: float | None = None,
    false_alarms: float | None = None,
    strict: bool = False,
    jobs: int | None = None,
    cluster: str | None = None,
    cache: AnyPath | None = None,
    progress: Progress | None = None,
    **data_options: Any,
) -> TunedModel:
    """The model with other thresholds. Its scores and outlines stay as they are.

    Args:
        data: Labelled pictures that are new to the model. Without them, it goes by the scores that
            its training pictures had while they were held out.
        out: The model file to write, if any.
        recall: The share of each class's pictures that should get its label.
        false_alarms: In place of that, the share of negative pictures that may get a label.

    A model of good pictures alone has no labels, so its limit on ``unusual`` moves instead. The
    other arguments are those of ``train``.
    """
    _check_aim(recall, false_alarms)
    if out is not None:
        check_model_place(Path(out))
    model = model if isinstance(model, Model) else load(model)
    old, reading = model.predictor, DataOptions(**data_options)
    answers, notes = [], []
    if data is not None:
        with RunOptions(strict, jobs, cluster, cache, progress).start(Writes.IF_POSSIBLE) as run:
            if entries := fair_entries([old], Path(data), reading, run):
                answers = answers_for(replace(old, sizes=Sizes()), entries, run)
        notes = notes_of(run)
    if not (answers or len(old.record.labels)):
        raise WhatwhereError(
            "The model keeps no held-out scores: it is of an earlier release, or had too few "
            "pictures. Give labelled pictures that are new to it: whatwhere tune MODEL DATA."
        )
    scored = Scored.of(old.classes, answers) if answers else Scored.held_out(old)
    new = replace(old, rule=_rule(old, scored, recall, false_alarms))

    outcomes = [scored.under(each) for each in (old, new)]
    before, after = ({k: e.share for k, e in own.errors().items()} for own in outcomes)
    notes += _cautions(new, after, recall, false_alarms)
    limits = new.rule.thresholds.tolist() or [new.rule.held_from]
    thresholds = dict(zip(new.classes or [UNUSUAL], limits, strict=True))
    is_its_file = out is not None and model.file and Path(out).resolve() == model.file.resolve()
    if new.exemplars and not (new.exemplars_asked or is_its_file):
        new = replace(new, exemplars=())
        notes.append("The new model has no crops of training pictures, which only `explain` shows.")
    tuned = TunedModel(new, model.file if is_its_file else None)
    tuned.tuning = Tuning(thresholds, before, after, len(outcomes[0].bad), not answers, (*notes,))
    if out is not None:
        tuned.save(out)
    return tuned


def _check_aim(recall: float | None, false_alarms: float | None) -> None:
    if (recall is None) == (false_alarms is None):
        raise UsageError("Give either --recall, such as 0.95, or --false-alarms, such as 0.05.")
    if recall is not None and not 0 < recall <= 1:
        raise UsageError(f"--recall is a share above 0 and up to 1, like 0.95, not {recall:g}.")
    if false_alarms is not None and not 0 <= false_alarms < 1:
        raise UsageError(f"--false-alarms is a share below 1, like 0.05, not {false_alarms:g}.")


def _rule(
    predictor: Predictor, scored: Scored, recall: float | None, false_alarms: float | None
) -> DecisionRule:
    rule = replace(predictor.rule, exclusive=predictor.calibration.exclusive)
    bad, given = pooled(scored.bad, scored.bags), pooled(scored.given, scored.bags)
    unusual = pooled(np.nan_to_num(scored.unusual), scored.bags)
    if false_alarms is not None:
        if bad.all():
            raise WhatwhereError(
                "--false-alarms is a share of the negative pictures, and there are none to go by. "
                "Give DATA with some that are new to the model, or use --recall."
            )
        if not predictor.classes:
            return replace(rule, unusual_limit=limit_for_false_alarms(unusual[~bad], false_alarms))
        highest = pooled(reach(rule, scored.probabilities).max(axis=1), scored.bags)
        return at_threshold(rule, limit_for_false_alarms(highest[~bad], false_alarms))

    assert recall is not None
    if not (given if predictor.classes else bad).any():
        raise WhatwhereError(
            "--recall is a share of the bad pictures, and there are none to go by. Give DATA with "
            "some that are new to the model and have its classes, or use --false-alarms."
        )
    if not predictor.classes:
        return replace(rule, unusual_limit=limit_for_recall(unusual[bad], recall))
    ood_scores = predictor.record.ood_scores
    fitted = fit_rule(
        pooled(scored.probabilities, scored.bags),
        ood_scores,
        given,
        exclusive=rule.exclusive,
        negatives=predictor.has_negatives,
        recall=recall,
    )
    thresholds = np.where(given.any(axis=0), fitted.thresholds, rule.thresholds)
    return replace(fitted if len(ood_scores) else rule, thresholds=thresholds)


def _cautions(
    predictor: Predictor, errors: dict[str, Share], recall: float | None, alarms: float | None
) -> Iterator[str]:
    """Where the figures promise less than was asked for."""
    if alarms is not None:
        counts = {"good ones": errors["good_not_passed"].whole}
    elif predictor.classes:
        own = {label: errors.get(MISSED + label) for label in predictor.classes}
        counts = {label: share.whole for label, share in own.items() if share}
        if absent := [label for label in own if label not in counts]:
            yield f"No picture shows these, so their thresholds stay: {listed(absent)}."
    else:
        counts = {"bad ones": errors["bad_passed"].whole}
    needed = fewest_for(1 - recall if recall else alarms or 0)
    if few := [f"{name} ({count:,})" for name, count in counts.items() if count < needed]:
        yield _too_few(few, needed)
    if isfinite(predictor.rule.ood_limit):
        yield "The model also refuses the pictures that look strangest, which these figures omit."
    if predictor.sizes.limits:
        yield "These figures count a defect of any size, as the labels do."


def _too_few(few: Sequence[str], needed: float) -> str:
    takes = f"It takes {needed:,} of each." if isfinite(needed) else "No number is enough for that."
    return (
        f"Too few pictures to promise that share on new ones: {listed(few)}. {takes} With n "
        "pictures, expect an error on 1 in n + 1 new ones."
    )
