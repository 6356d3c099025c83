"""A trained model, and its answers for new pictures."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from whatwhere.datasets import list_pictures
from whatwhere.errors import UsageError
from whatwhere.jobs.answers import Question, answer
from whatwhere.jobs.learning import ignored_area
from whatwhere.jobs.results_folder import Destination
from whatwhere.jobs.run import Place, Run, start_run
from whatwhere.methods.model_file import Trained, check_model_place, load_model, save_model
from whatwhere.methods.registry import settings_of
from whatwhere.results import Result
from whatwhere.runtime.progress import Progress

Given: TypeAlias = Place | Image.Image | NDArray[Any]


def load(path: Place, settings: Mapping[str, object] | None = None) -> "Model":
    """Read a model file, which runs no code. ``settings`` may change backbone and device."""
    return Model(load_model(Path(path), settings))


class Model:
    """What ``train`` and ``load`` return."""

    def __init__(self, trained: Trained) -> None:
        self.trained = trained  # Not public: the jobs read it.

    @property
    def classes(self) -> tuple[str, ...]:
        """The classes that it knows, sorted."""
        return self.trained.classes

    @property
    def method(self) -> str:
        """The name of its method."""
        return self.trained.method.name

    @property
    def settings(self) -> dict[str, object]:
        """Every setting of the method."""
        return settings_of(self.trained.method)

    def __repr__(self) -> str:
        return f"<whatwhere.Model: {self.method}, {len(self.classes)} classes>"

    def save(self, path: Place) -> None:
        """Write the model file. Only an earlier model is ever replaced."""
        check_model_place(Path(path))
        save_model(self.trained, Path(path))

    def predict(self, pictures: Given | Iterable[Given], **options: Any) -> list[Result]:
        """All the answers of ``stream``, which takes the same arguments, as a list."""
        return list(self.stream(pictures, **options))

    def stream(
        self,
        pictures: Given | Iterable[Given],
        *,
        out: Place | None = None,
        format: str | Iterable[str] = (),
        ignore: Place | None = None,
        seed: int | None = None,
        strict: bool = False,
        jobs: int | None = None,
        cluster: str | None = None,
        cache: Place | None = None,
        progress: Progress | None = None,
    ) -> Iterator[Result]:
        """A ``Result`` for each picture, in order, as they are ready.

        Args:
            pictures: One or many: files, folders, tables, PIL images and RGB arrays. A picture
                in memory is named by its place, from "0". One that cannot be read is skipped
                with a warning, unless ``strict``.
            out: A results folder, written once the last answer is taken. It needs files.
            format: Exports to write into subfolders of ``out``.
            ignore: Replaces the area that was ignored in training.
            seed: Replaces that of training, for methods that sample a picture at random.

        The other arguments are those of ``train``.
        """
        given = _as_list(pictures)
        trained = replace(
            self.trained,
            ignored=ignored_area(ignore) or self.trained.ignored,
            seed=self.trained.seed if seed is None else int(seed),
        )
        if out is None and format:
            raise UsageError("--format needs a results folder. Add -o OUT.")
        destination = None if out is None else Destination.of(out, "predict", format)
        with start_run(
            jobs=jobs, cluster=cluster, cache=cache, strict=strict, progress=progress
        ) as run:
            if destination:
                yield from _predict_into(destination, trained, given, run)
            else:
                replies = answer(trained, _questions(given), run, "Predicting", candidates=False)
                yield from (reply.result for _, reply in replies)


def _as_list(pictures: Given | Iterable[Given]) -> list[Given]:
    one_array = isinstance(pictures, np.ndarray) and pictures.ndim != 4
    if one_array or isinstance(pictures, str | os.PathLike) or not isinstance(pictures, Iterable):
        pictures = [pictures]  # type: ignore[list-item]
    given = list(pictures)
    for picture in given:
        if not isinstance(picture, str | os.PathLike | Image.Image | np.ndarray):
            raise UsageError(
                f"A {type(picture).__name__} is not a picture. Give paths, PIL images or arrays."
            )
    return given


def _paths(given: Sequence[Given]) -> list[Path]:
    return [Path(picture) for picture in given if isinstance(picture, str | os.PathLike)]


def _questions(given: Sequence[Given]) -> list[Question]:
    if len(paths := _paths(given)) == len(given):
        return [Question(entry.name, entry.path) for entry in list_pictures(paths).entries]
    questions = []
    for place, picture in enumerate(given):
        if isinstance(picture, Image.Image | np.ndarray):
            questions.append(Question(str(place), picture))
        else:
            questions += _questions([picture])
    return questions


def _predict_into(
    destination: Destination, trained: Trained, given: Sequence[Given], run: Run
) -> Iterator[Result]:
    if not given or len(paths := _paths(given)) != len(given):
        raise UsageError("A results folder refers to files. Save the pictures, or leave out `out`.")
    dataset = list_pictures(paths, exclude=destination.out)
    yield from (record.result for record in destination.answering(trained, dataset, run))
