"""MATLAB's files: a matrix of rows and a vector of labels."""

from __future__ import annotations

import io
import math

import numpy as np

from cvxsvm.data.dataset import Column, Dataset
from cvxsvm.data.labels import brief_list
from cvxsvm.data.matrices import as_matrix, dense
from cvxsvm.errors import InputError
from cvxsvm.files.streams import check_unpacked, damage_as

_NUMBERS = {
    "double",
    "single",
    "logical",
    "sparse",
    *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
}
_BYTES = 8  # Of a number, once it is read.


def read_matlab(data: bytes, name: str) -> Dataset:
    from scipy.io import loadmat, whosmat

    if data.startswith(b"MATLAB 7.3"):
        raise InputError(f"{name} is in MATLAB's format 7.3, which cvxsvm does not read; save it with -v7.")
    with damage_as(f"{name} is a MATLAB file, but it is damaged or cut short."):
        everything = whosmat(io.BytesIO(data))
        listed = [entry for entry in everything if entry[2] in _NUMBERS and len(entry[1]) == 2]
        for title, _, kind in everything:
            if kind not in _NUMBERS and (title.lower() in ("x", "y") or not listed):
                raise InputError(f"In {name}, {title} is a {kind} array; save X and y as plain arrays of numbers.")
        chosen = _chosen({title: shape for title, shape, _ in listed}, name)
        sizes = (math.prod(shape) for title, shape, kind in listed if title in chosen and kind != "sparse")
        check_unpacked(_BYTES * sum(sizes), len(data), name)
        variables = loadmat(io.BytesIO(data), variable_names=chosen, spmatrix=False)
        X, *labels = (variables[title] for title in chosen)
        if hasattr(X, "check_format"):
            X.check_format(full_check=True)
    X = as_matrix(X, f"{chosen[0]} in {name}")
    y = [as_matrix(dense(each).ravel(), f"{chosen[1]} in {name}")[:, 0] for each in labels]
    if y and len(y[0]) != X.shape[0]:
        advice = ", so transpose it" if len(y[0]) == X.shape[1] else ""
        raise InputError(
            f"In {name}, {chosen[0]} has {X.shape[0]:,} rows but {chosen[1]} has {len(y[0]):,} values; "
            f"each row must be one example{advice}."
        )
    note = f"Read the variable{'s' * len(labels)} {' and '.join(chosen)}."
    return Dataset(name, tuple(Column("label", np.array(each)) for each in y), X, False, notes=(note,))


def _chosen(shapes: dict[str, tuple[int, ...]], name: str) -> list[str]:
    """The names of the rows and of any labels: X and y, or else the only matrix and the only vector."""
    named = {letter: [title for title in shapes if title.lower() == letter] for letter in "xy"}
    matrices = named["x"] or [title for title, shape in shapes.items() if min(shape) > 1]
    vectors = named["y"] or [
        title for title, shape in shapes.items() if min(shape) == 1 < max(shape) and title not in matrices
    ]
    if len(matrices) != 1 or len(vectors) > 1 or any(min(shapes[title]) != 1 for title in vectors):
        raise InputError(
            f"{name} must hold a matrix X with a row for each example, and a vector y; "
            f"its arrays of numbers are {brief_list(list(shapes)) or 'none'}."
        )
    return matrices + vectors
