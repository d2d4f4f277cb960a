"""Class labels, the targets of a regression, and the one weight that each row ends up with."""

import math
from collections.abc import Mapping
from enum import Enum
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from cvxsvm.arrays import Array
from cvxsvm.errors import InputError

MAX_CLASSES = 1000
LARGEST_TARGET = 1e50  # Its square times the largest C must stay finite.
FOR_CLASSES = "for classes, use the hinge, squared-hinge or nu-hinge loss"
_MOST_FRACTIONS = 10  # Ratings in half stars are classes, but more fractions than that are measurements.
_MOST_COUNTS = 20  # Beyond this, whole numbers that have holes and stragglers are ages or counts.
_TOY = 4  # A textbook may give each of so few classes a single row.


class Kind(Enum):
    """What a model predicts. The values stand in model files."""

    CLASSES = "classes"
    NUMBERS = "numbers"
    OUTLIERS = "outliers"


class Labels(NamedTuple):
    classes: Array  # Sorted.
    codes: Array  # Each row's position among them.


def encode_labels(y: Any, rows: int) -> Labels:
    labels = y if isinstance(y, Labels) else _encoded(y, rows)
    if len(labels.classes) > MAX_CLASSES:
        raise InputError(
            f"The labels take {len(labels.classes):,} different values, and the limit is {MAX_CLASSES:,} classes; "
            "is the target a measurement or an identifier?"
        )
    return labels


def checked_targets(y: Any, rows: int, loss: str) -> Array:
    """A number for each row, in an array of our own."""
    given = _one_for_each_row(y, rows)
    texts = [] if given.dtype.kind in "fiub" else [each for each in given.tolist() if isinstance(each, str | bytes)]
    if texts:
        raise InputError(f"The {loss} loss predicts numbers, but y holds text such as {texts[0]!r}; {FOR_CLASSES}.")
    try:
        if given.dtype.kind not in "fiubO":
            raise TypeError
        targets = given.astype(float)
    except TypeError, ValueError:
        raise InputError(f"The {loss} loss predicts numbers, but y holds a missing value or other things.") from None
    if len(bad := np.flatnonzero(~(np.abs(targets) <= LARGEST_TARGET))):
        found = "NaN" if np.isnan(targets[bad[0]]) else f"{targets[bad[0]]:g}"
        raise InputError(
            f"The target of row {bad[0]} (counting from 0) is {found}; "
            f"each must be finite and at most {LARGEST_TARGET:g} in size."
        )
    return targets


def _one_for_each_row(y: Any, rows: int) -> Array:
    if y is None:
        raise InputError("This loss needs y, a target for each row; only one-class and svdd take none.")
    labels = np.asarray(y)
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    if labels.shape != (rows,):
        raise InputError(f"There are {rows:,} rows, so y needs {rows:,} labels, but its shape is {labels.shape}.")
    return labels


def _encoded(y: Any, rows: int) -> Labels:
    labels = _one_for_each_row(y, rows)
    if labels.dtype.kind == "f" and not np.isfinite(labels).all():
        raise InputError(f"The label of row {np.argmin(np.isfinite(labels))} (counting from 0) is NaN or infinite.")
    try:
        classes = np.unique(labels, return_counts=True)[0]  # Asked for counts, NumPy sorts, which beats its hashing.
        usable = all(label is not None and label == label for label in classes[: MAX_CLASSES + 1].tolist())
    except TypeError:
        usable = False
    if not usable:
        raise InputError("The labels hold a missing value, or mix text with numbers.")
    if labels.dtype.kind == "f" and len(classes) > _MOST_FRACTIONS and (classes % 1).any():
        raise InputError(
            f"y holds {len(classes):,} different numbers with fractions, so it looks continuous, not like classes; "
            "if they are classes, give them as text, and otherwise choose a loss for regression, such as epsilon."
        )
    return Labels(classes, np.searchsorted(classes, labels))


def why_not_classes(values: Array, *, numbers: bool) -> str | None:
    """What makes a file's target look like measurements or ids. Unless ``numbers``, the values are codes of text."""
    classes, counts = np.unique(values, return_counts=True)
    alone, fractions = int(np.count_nonzero(counts == 1)), numbers and bool((classes % 1).any())
    if len(classes) > (2 if fractions else _TOY) and 2 * alone > len(values):
        return f"{alone:,} of its {len(values):,} rows have a value that no other row has"
    if fractions and len(classes) > _MOST_FRACTIONS:
        return f"it holds {len(classes):,} different numbers with fractions"
    if numbers and len(classes) > _MOST_COUNTS and alone and np.ptp(classes) >= len(classes):
        return f"it holds {len(classes):,} different numbers from {classes[0]:g} to {classes[-1]:g}"
    return None


def row_weights(classes: Array, codes: Array, sample_weight: Any, class_weight: Any) -> tuple[Array, Array]:
    """Checked sample weights, and a factor for each class. ``balanced`` counts a row as often as its weight."""
    weights = checked_weights(sample_weight, len(codes))
    if class_weight is None:
        return weights, np.ones(len(classes))
    if isinstance(class_weight, str) and class_weight == "balanced":
        totals = np.bincount(codes, weights, len(classes))
        return weights, totals.sum() / np.count_nonzero(totals) / np.where(totals > 0, totals, np.inf)
    if not isinstance(class_weight, Mapping):
        raise InputError(f"The class weights must be 'balanced' or a weight for each label, not {class_weight!r}.")
    known = classes.tolist()
    unknown = [label for label in class_weight if label not in known]
    # A fold may lack a class, so an unknown label is an error only when it may be a misspelt one.
    if unknown and not all(label in class_weight for label in known):
        raise InputError(f"A class weight is given for {unknown[0]!r}, but the classes are {brief_list(known)}.")
    for label, value in class_weight.items():
        if not (isinstance(value, Real) and 0 <= float(value) < math.inf):
            raise InputError(f"The weight of class {label!r} must be a finite number of at least 0, not {value!r}.")
    return weights, np.array([class_weight.get(label, 1.0) for label in known], dtype=float)


def checked_weights(sample_weight: Any, rows: int) -> Array:
    try:
        weights = np.array(1.0 if sample_weight is None else sample_weight, dtype=float)
    except TypeError, ValueError:
        raise InputError("The sample weights must be numbers.") from None
    if weights.ndim == 0:
        weights = np.full(rows, weights)
    if weights.shape != (rows,):
        raise InputError(f"There are {rows:,} rows, but the sample weights have the shape {weights.shape}.")
    if len(bad := np.flatnonzero(~((weights >= 0) & (weights < np.inf)))):
        raise InputError(
            f"The weight of row {bad[0]} (counting from 0) is {weights[bad[0]]}; weights must be finite and at least 0."
        )
    if not weights.any():
        raise InputError("All sample weights are zero; some rows need a positive weight.")
    return weights


def rows_that(count: int, one: str, several: str) -> str:
    """The start of a sentence, with the words that suit the number."""
    return f"1 row {one}" if count == 1 else f"{count:,} rows {several}"


def brief_list(values: list[Any], most: int = 10) -> str:
    more = f" and {len(values) - most:,} more" if len(values) > most else ""
    return ", ".join(map(repr, values[:most])) + more
