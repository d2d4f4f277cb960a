"""Giving a data set's columns their roles, for training and for prediction."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cvxsvm.arrays import Array, Matrix
from cvxsvm.data.dataset import Column, Dataset, name_key
from cvxsvm.data.labels import brief_list
from cvxsvm.data.preparation import GAPS, SCALES, Preparation, incomplete_rows
from cvxsvm.errors import InputError

Name = str | int


@dataclass(frozen=True, eq=False)
class Examples:
    dataset: Dataset
    inputs: tuple[Column, ...]
    target: Column | None
    weights: Array  # 0 for a row that --missing drop leaves out.
    preparation: Preparation
    notes: tuple[str, ...]
    weight: str | None = None  # The column that the weights came from.

    def features(self) -> tuple[Matrix, list[str]]:
        """The prepared rows, and everything a reader should know of how they came about."""
        X, unseen = self.preparation.encoded(self.dataset, self.inputs)
        return self.preparation.scaled(X), [*self.notes, *unseen * bool(self.weights.all())]

    def learned_on(self, weights: Array) -> Examples:
        return replace(self, weights=weights, preparation=self.preparation.learned(self.dataset, self.inputs, weights))


def for_training(
    dataset: Dataset,
    *,
    target: Name | None = None,
    drop: Sequence[Name] = (),
    categorical: Sequence[Name] = (),
    weight: Name | None = None,
    missing: str = "refuse",
    scale: str = "none",
    keep_case: bool = False,
    na: Sequence[str] = (),
) -> Examples:
    for option, value, choices in (("missing", missing, GAPS), ("scale", scale, SCALES)):
        if value not in choices:
            raise InputError(f"{option} must be one of {', '.join(choices)}, not {value!r}.")
    settings = Preparation(
        0, missing=missing, scale=scale, keep_case=keep_case, na=tuple(na), index_base=dataset.index_base
    )
    if dataset.matrix is not None:
        if target is not None or drop or categorical or weight is not None:
            raise InputError(f"{dataset.name} is not a table, so it has no columns to name.")
        settings, weights = replace(settings, width=dataset.matrix.shape[1]), np.ones(len(dataset))
        return Examples(dataset, (), dataset.columns[0], weights, settings, dataset.notes).learned_on(weights)

    columns = list(dataset.columns)
    for at in _positions(dataset, categorical, "--categorical"):
        columns[at] = columns[at].as_categories()
    unused = _positions(dataset, drop, "--drop")
    weight_at = None if weight is None else dataset.position(weight, "--weight")
    rest = [at for at in range(len(columns)) if at not in unused and at != weight_at]
    target_at = rest[-1] if target is None and rest else dataset.position(target or 0, "--target")
    if target_at not in rest or len(rest) < 2:
        cause = "no column is left beside the target" if target_at in rest else "the target is dropped or is the weight"
        raise InputError(f"{dataset.name} cannot be used: {cause}.")
    label = columns[target_at]
    if label.categories is not None and len(label.categories) <= 10:  # Such as 1, 2 and "3+".
        label = label.as_categories()
    inputs = tuple(columns[at].checked() for at in rest if at != target_at)

    required = [label.checked()] + ([] if weight_at is None else [_numbers(columns[weight_at].checked())])
    left_out = incomplete_rows(required, len(dataset), "drop" if missing == "drop" else "refuse", "use --missing drop")
    gaps = incomplete_rows(inputs, len(dataset), missing, "choose --missing drop, median or mean")
    notes = [*dataset.notes, *(column.note for column in (*inputs, label) if column.note)]
    if missing == "drop":
        left_out |= gaps
    if left_out.any():
        notes.append(f"{left_out.sum():,} rows with missing values take no part.")
    elif gaps.any():
        notes.append(f"{gaps.sum():,} rows have gaps: numbers get the column's {missing}, categories one of their own.")
    weights = np.where(left_out, 0.0, 1.0 if weight_at is None else columns[weight_at].values)
    if weights.min() < 0 or not weights.any():
        row = np.argmin(weights) + 1
        raise InputError(
            f"The weight in data row {row} is negative." if weights.any() else "No row is left to learn from."
        )
    settings = replace(settings, layout=tuple(c.name for c in columns), named=dataset.named, target=label.name)
    weight_name = None if weight_at is None else columns[weight_at].name
    return Examples(dataset, inputs, label, weights, settings, tuple(notes), weight_name).learned_on(weights)


def _positions(dataset: Dataset, names: Sequence[Name] | Name, option: str) -> set[int]:
    """Each name may also be a list with commas, unless a column is called just that."""
    known = {name_key(column.name) for column in dataset.columns}
    names = [names] if isinstance(names, str | int) else names
    parts = [part for name in names for part in ([name] if name_key(name) in known else str(name).split(","))]
    return {dataset.position(part, option) for part in parts}


def _numbers(column: Column) -> Column:
    if column.categories is not None and not column.missing.all():
        text = next((name for name in column.categories if not _is_number(name)), column.categories[0])
        row = np.argmax(column.values == column.categories.index(text)) + 1
        raise InputError(f"The column {column.name!r} must hold numbers, but data row {row} holds {text!r}.")
    return column if column.categories is None else Column(column.name, np.full(len(column.values), np.nan))


def _is_number(text: str) -> bool:
    return text.lstrip("+-").replace(".", "", 1).isdecimal()


def for_prediction(dataset: Dataset, preparation: Preparation, missing: str | None = None) -> Examples:
    """Match the columns by name, or by position where either side has no names."""
    weights, inputs = np.ones(len(dataset)), preparation.inputs
    if dataset.matrix is not None:
        if inputs is not None and any(each.categories is not None for each in inputs):
            raise InputError(f"The model reads a table with categories, but {dataset.name} is not a table.")
        return Examples(
            dataset, (), dataset.columns[0] if dataset.columns else None, weights, preparation, dataset.notes
        )
    wanted = [f"column {at + 1}" for at in range(preparation.width)] if inputs is None else [i.name for i in inputs]
    target = preparation.target or "label"
    by_name = _named_columns(dataset, preparation, wanted, target)
    columns = [by_name[name] for name in wanted]
    numeric = [True] * len(wanted) if inputs is None else [each.categories is None for each in inputs]
    columns = [_numbers(column).checked() if number else column for column, number in zip(columns, numeric)]
    policy = missing or preparation.missing
    if policy in ("median", "mean") and inputs is None:
        raise InputError("The model was not trained on a table, so it has no values to fill gaps with.")
    gaps = incomplete_rows(columns, len(dataset), policy, "choose --missing drop, or mean to fill in from training")
    notes = list(dataset.notes)
    if gaps.any():
        outcome = "get no prediction" if policy == "drop" else "were filled in from the training data"
        notes.append(f"{gaps.sum():,} rows with missing values {outcome}.")
        weights = np.where(gaps & (policy == "drop"), 0.0, weights)
    return Examples(dataset, tuple(columns), by_name.get(target), weights, preparation, tuple(notes))


def _named_columns(dataset: Dataset, preparation: Preparation, wanted: list[str], target: str) -> dict[str, Column]:
    if dataset.named and preparation.named:
        found = {name_key(column.name): column for column in dataset.columns} | {c.name: c for c in dataset.columns}
        matched = {name: found.get(name) or found.get(name_key(name)) for name in [*wanted, target]}
        if absent := [name for name in wanted if matched[name] is None]:
            raise InputError(f"{dataset.name} lacks columns that the model needs: {brief_list(absent)}.")
        return {name: column for name, column in matched.items() if column is not None}
    whole = list(preparation.layout) or [*wanted, target]
    unlabelled, kept = [name for name in whole if name != target], [name for name in whole if name in {*wanted, target}]
    fitting = {tuple(names) for names in (whole, unlabelled, kept, wanted) if len(names) == len(dataset.columns)}
    if len(fitting) > 1:  # Only the labels are known to be among the columns that may be left out.
        fitting = {tuple(unlabelled)} & fitting if whole[-1] == target and kept[:-1] == unlabelled[:-1] else set()
    if not fitting:
        raise InputError(
            f"The {len(dataset.columns)} columns of {dataset.name} cannot be matched to the model's by position; "
            f"give the {len(whole)} columns of the training data, in their order."
        )
    return dict(zip(fitting.pop(), dataset.columns))
