"""From a file or a bundled name to a Problem."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from cvxsvm.arrays import Array
from cvxsvm.data.dataset import Dataset
from cvxsvm.data.examples import for_training
from cvxsvm.data.kernels import Precomputed, as_kernel
from cvxsvm.data.labels import brief_list, checked_weights
from cvxsvm.data.spellings import Known, text_key
from cvxsvm.errors import InputError
from cvxsvm.files.catalogue import ProblemFile, find_problem_file
from cvxsvm.files.datasets import read_dataset
from cvxsvm.files.reading import READING, Reading
from cvxsvm.losses import Kind, as_loss, settings_for
from cvxsvm.problem import Origin, Problem

_ROLES = ("target", "drop", "categorical", "weight", "id", "group", "missing", "scale", "keep_case")


def load_problem(source: Any, **settings: Any) -> Problem:
    """A Problem from a data file, a data frame, a problem's TOML file or a bundled problem's name.

    The settings are those of ``Problem``, and the command line's options for reading and preparing a table, such as
    ``target``, ``drop``, ``missing`` and ``scale``. They take precedence over a problem file's own.
    """
    settings = {key: value for key, value in settings.items() if value is not None}
    file, answer = find_problem_file(source), None
    if file is not None:
        defaults: dict[str, Any] = {"C": 1, "kernel": "linear", "scale": "none", "multiclass": "ovo"}
        defaults |= {"loss": "hinge", "intercept": True, "norm": "l2"} | file.settings
        if all(key == "memory" or np.array_equal(defaults.get(key, ()), value) for key, value in settings.items()):
            answer = file.content.get("answer")
        settings = settings_for(settings.get("loss"), file.settings) | settings
    kind = as_loss(settings.get("loss", "hinge")).kind
    precomputed = isinstance(as_kernel(settings.get("kernel", "linear")), Precomputed)
    reading = Reading(precomputed=precomputed, **{key: settings[key] for key in READING if key in settings})
    dataset = dataset_of(source, file, reading)
    examples = for_training(
        dataset, kind, na=reading.na, not_na=reading.not_na, **{key: settings[key] for key in _ROLES if key in settings}
    )
    settings = {key: value for key, value in settings.items() if key not in _ROLES + READING}
    if "sample_weight" in settings:
        examples = examples.learned_on(examples.weights * checked_weights(settings.pop("sample_weight"), len(dataset)))
    X, notes = examples.features()
    y: Any = None if examples.target is None else np.where(examples.weights > 0, examples.target.values, 0.0)
    if examples.target is not None and kind is Kind.CLASSES:
        y = examples.target.labels(examples.weights > 0)
        if isinstance(weights := settings.get("class_weight"), Mapping):
            settings["class_weight"] = by_label(weights, y.classes, examples.preparation.keep_case)
    paths = (source, file and file.data_file) if isinstance(source, str | os.PathLike) else ()
    origin = Origin(examples, tuple(notes), answer, tuple(Path(path).absolute() for path in paths if path))
    names, settings["copy_rows"] = examples.preparation.feature_names, False  # Nobody else has these rows.
    return Problem(X, y, sample_weight=examples.weights, feature_names=names, origin=origin, **settings)


def dataset_of(source: Any, file: ProblemFile | None, reading: Reading) -> Dataset:
    if file is not None:
        return read_dataset(file.data_file, reading) if file.data_file else file.dataset()
    if isinstance(source, str) and source.replace("-", "").isalnum() and not os.path.exists(source):
        raise InputError(f"{source!r} is neither a file nor a bundled problem; `cvxsvm problems` lists those.")
    return read_dataset(source, reading)


def by_label(weights: Mapping[Any, float], labels: Array, keep_case: bool) -> dict[Any, float]:
    """Class weights under the labels' own spelling, however they were typed: 1, 1.0 and "+1" are one."""
    classes, found = labels.tolist(), {}
    known = Known(classes, keep_case=keep_case)
    for given, weight in weights.items():
        if (at := known.find(text_key(given) if isinstance(given, float) else str(given).strip())) is None:
            raise InputError(f"A class weight is given for {given!r}, but the classes are {brief_list(classes)}.")
        found[classes[at]] = weight
    return found
