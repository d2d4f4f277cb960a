"""Giving a data set's columns their roles for training."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cvxsvm.arrays import Array, Matrix
from cvxsvm.data.dataset import Column, Dataset
from cvxsvm.data.labels import FOR_CLASSES, Kind, rows_that, why_not_classes
from cvxsvm.data.preparation import GAPS, SCALES, Preparation, gap_word_hint, incomplete_rows
from cvxsvm.data.spellings import name_key
from cvxsvm.errors import InputError

Name = str | int
_LABEL_NAMES = ("label", "class", "target")  # Where no labels are needed, a last column so named is still no feature.
_FOR_NUMBERS = "To predict numbers, use --loss epsilon."
_FEW_LABELS = 10  # Among so few, text beside numbers is another class and not a slip.


@dataclass(frozen=True, eq=False)
class Examples:
    dataset: Dataset
    inputs: tuple[Column, ...]
    target: Column | None
    weights: Array  # 0 for a row that --missing drop leaves out.
    preparation: Preparation
    notes: tuple[str, ...]
    weight: str | None = None  # The column that the weights came from.
    groups: Array | None = None  # A number for each row's subject.
    ids: Column | None = None  # For prediction.

    def features(self) -> tuple[Matrix, list[str]]:
        """The prepared rows, and everything a reader should know of how they came about."""
        X, unseen = self.preparation.encoded(self.dataset, self.inputs)
        return self.preparation.scaled(X), [*self.notes, *unseen * bool(self.weights.all())]

    def learned_on(self, weights: Array, *, same_features: bool = False) -> Examples:
        preparation = self.preparation.learned(self.dataset, self.inputs, weights, same_features=same_features)
        return replace(self, weights=weights, preparation=preparation)


def for_training(
    dataset: Dataset,
    kind: Kind = Kind.CLASSES,
    *,
    target: Name | None = None,
    drop: Sequence[Name] = (),
    categorical: Sequence[Name] = (),
    weight: Name | None = None,
    id: Name | None = None,
    group: Name | None = None,
    missing: str = "refuse",
    scale: str = "none",
    keep_case: bool = False,
    na: Sequence[str] = (),
    not_na: Sequence[str] = (),
) -> Examples:
    for option, value, choices in (("missing", missing, GAPS), ("scale", scale, SCALES)):
        if value not in choices:
            raise InputError(f"{option} must be one of {', '.join(choices)}, not {value!r}.")
    settings = Preparation(
        0,
        missing=missing,
        scale=scale,
        keep_case=keep_case,
        na=tuple(na),
        not_na=tuple(not_na),
        index_base=dataset.index_base,
        numbered=dataset.numbered,
    )
    if dataset.matrix is not None:
        said_classes = categorical in ("label", ["label"], ("label",))
        if drop or (categorical and not said_classes) or any(name is not None for name in (target, weight, id, group)):
            raise InputError(f"{dataset.name} is not a table, so it has no columns to name.")
        settings, weights = replace(settings, width=dataset.matrix.shape[1]), np.ones(len(dataset))
        given = dataset.columns[0] if dataset.columns and kind is not Kind.OUTLIERS else None
        if given is None and kind is not Kind.OUTLIERS:
            raise InputError(f"{dataset.name} has no y, which only the one-class and svdd losses can do without.")
        if given is not None and kind is Kind.NUMBERS:
            given = as_targets(given)
        elif given is not None and not said_classes:
            _check_classes(given, weights, "If they are, say so with --categorical label.")
        return Examples(dataset, (), given, weights, settings, dataset.notes).learned_on(weights)

    columns = list(dataset.columns)
    for at in (named_categorical := _positions(dataset, categorical, "--categorical")):
        columns[at] = columns[at].as_categories()
    unused = _positions(dataset, drop, "--drop")
    id_at = None if id is None else dataset.position(id, "--id")
    group_at = None if group is None else dataset.position(group, "--group")
    unused |= {at for at in (id_at, group_at) if at is not None}
    weight_at = None if weight is None else dataset.position(weight, "--weight")
    rest = [at for at in range(len(columns) - dataset.row_labels) if at not in unused and at != weight_at]
    target_at = rest[-1] if target is None and rest else dataset.position(target or 0, "--target")
    target_name: str | None = columns[target_at].name
    if kind is Kind.OUTLIERS and target is None and name_key(target_name) not in _LABEL_NAMES:
        target_at, target_name = -1, None
    if target_at in unused or target_at == weight_at:
        raise InputError(
            f"{dataset.name} cannot be used: the target is dropped, or is the weight, the id or the group."
        )
    if not (rest := [at for at in rest if at != target_at]):
        raise InputError(f"{dataset.name} cannot be used: no column is left beside the target.")
    labels = _labels(columns[target_at], kind)
    inputs = tuple((columns[at].as_categories() if columns[at].nominal else columns[at]).checked() for at in rest)

    required = labels + ([] if weight_at is None else [as_numbers(columns[weight_at].checked())])
    left_out = incomplete_rows(required, len(dataset), "drop" if missing == "drop" else "refuse", "use --missing drop")
    gaps = incomplete_rows(inputs, len(dataset), missing, "choose --missing drop, median or mean")
    notes = [*dataset.notes, *(column.note for column in (*inputs, *labels) if column.note)]
    if target_name and not labels:
        notes.append(f"The column {target_name!r} is taken for labels, which this loss does not use.")
    if missing == "drop":
        left_out |= gaps
    if left_out.any():
        rows = rows_that(left_out.sum(), "with a missing value takes", "with missing values take")
        notes.append(f"{rows} no part.{gap_word_hint([*labels, *inputs])}")
    elif gaps.any():
        rows = rows_that(gaps.sum(), "has a gap", "have gaps")
        notes.append(f"{rows}: numbers get the column's {missing}, categories one of their own.")
    weights = np.where(left_out, 0.0, 1.0 if weight_at is None else columns[weight_at].values)
    if weights.min() < 0 or not weights.any():
        row = np.argmin(weights) + 1
        raise InputError(
            f"The weight in data row {row} is negative." if weights.any() else "No row is left to learn from."
        )
    if kind is Kind.CLASSES and target_at not in named_categorical and not columns[target_at].nominal:
        remedy = f"Name the column of labels with --target, or if they are, say so with --categorical {target_name!r}."
        _check_classes(labels[0], weights, remedy)
    layout = tuple(column.name for at, column in enumerate(columns) if at < len(columns) - dataset.row_labels)
    notation = tuple(sorted({column.notation for column in (*inputs, *labels) if column.notation}))
    settings = replace(settings, layout=layout, named=dataset.named, target=target_name, notation=notation)
    settings = replace(settings, id=None if id_at is None else columns[id_at].name)
    groups = None if group_at is None else _groups(columns[group_at], weights)
    weight_name = None if weight_at is None else columns[weight_at].name
    # The cells as typed are no longer needed, and would keep the whole file in memory.
    dataset = replace(dataset, columns=_without_texts(dataset.columns))
    label, inputs = _without_texts(labels)[0] if labels else None, _without_texts(inputs)
    return Examples(dataset, inputs, label, weights, settings, tuple(notes), weight_name, groups).learned_on(weights)


def _groups(column: Column, weights: Array) -> Array:
    subjects = column.as_categories()
    if (unknown := subjects.missing & (weights > 0)).any():
        raise InputError(
            f"The group {column.name!r} is missing in data row {np.argmax(unknown) + 1}.{gap_word_hint([subjects])}"
        )
    return np.maximum(subjects.values, 0)


def _labels(column: Column, kind: Kind) -> list[Column]:
    """The target, as a list that is empty where the loss has none."""
    if kind is not Kind.CLASSES:
        return [as_targets(column)] if kind is Kind.NUMBERS else []
    label = column.as_labels()
    if label.categories is not None and len(label.categories) <= _FEW_LABELS:  # Such as 1, 2 and "3+".
        label = label.as_categories()
    return [label.checked()]


def as_targets(column: Column) -> Column:
    """The numbers that a regression is to predict."""
    if column.categories and not any(map(_is_number, column.categories)) and not column.doubt:
        raise InputError(
            f"This loss predicts numbers, but the target {column.name!r} holds text such as "
            f"{column.categories[0]!r}; name another with --target or, {FOR_CLASSES}."
        )
    return as_numbers(column).checked()


def _without_texts(columns: Sequence[Column]) -> tuple[Column, ...]:
    return tuple(column if column.typed is None else replace(column, typed=None) for column in columns)


def _check_classes(label: Column, weights: Array, remedy: str) -> None:
    used = label.values[weights > 0]
    if not label.nominal and (cause := why_not_classes(used, numbers=label.categories is None)):
        remedy += f" {_FOR_NUMBERS}" if label.categories is None else ""
        raise InputError(f"The target {label.name!r} looks like measurements or ids, not classes: {cause}. {remedy}")


def _positions(dataset: Dataset, names: Sequence[Name] | Name, option: str) -> set[int]:
    """Each name may also be a list with commas, unless a column is called just that."""
    known = {name_key(column.name) for column in dataset.columns}
    names = [names] if isinstance(names, str | int) else names
    parts = [part for name in names for part in ([name] if name_key(name) in known else str(name).split(","))]
    return {dataset.position(part, option) for part in parts}


def as_numbers(column: Column) -> Column:
    if column.categories is not None and column.doubt and not any(map(_is_number, column.categories)):
        column.checked()  # Dates that could be read two ways have a message of their own.
    if column.categories is not None and not column.missing.all():
        text = next((name for name in column.categories if not _is_number(name)), column.categories[0])
        row = np.argmax(column.values == column.categories.index(text)) + 1
        raise InputError(f"The column {column.name!r} must hold numbers, but data row {row} holds {text!r}.")
    return column if column.categories is None else Column(column.name, np.full(len(column.values), np.nan))


def _is_number(text: str) -> bool:
    return text.lstrip("+-").replace(".", "", 1).isdecimal()
