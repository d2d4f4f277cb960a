"""Matching a new file's columns to those that a model was trained on."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from cvxsvm.data.dataset import Column, Dataset
from cvxsvm.data.examples import Examples, Name, as_numbers
from cvxsvm.data.labels import brief_list, rows_that
from cvxsvm.data.preparation import Preparation, incomplete_rows
from cvxsvm.data.spellings import name_key
from cvxsvm.errors import InputError

# Each notation in words, and its opposite.
_NOTATIONS = {
    "point": ("a decimal point", "comma"),
    "comma": ("a decimal comma", "point"),
    "day-first": ("the day first", "month-first"),
    "month-first": ("the month first", "day-first"),
}


def for_prediction(
    dataset: Dataset,
    preparation: Preparation,
    missing: str | None = None,
    *,
    classes: Sequence[Any] = (),
    id: Name | None = None,
) -> Examples:
    """Match the columns by name, or by position where either side has no names. ``classes`` help to tell the target."""
    weights, inputs = np.ones(len(dataset)), preparation.inputs
    if dataset.matrix is not None:
        if id is not None:
            raise InputError(f"{dataset.name} is not a table, so it has no columns to name.")
        if inputs is not None and any(each.categories is not None for each in inputs):
            raise InputError(f"The model reads a table with categories, but {dataset.name} is not a table.")
        return Examples(
            dataset, (), dataset.columns[0] if dataset.columns else None, weights, preparation, dataset.notes
        )
    wanted = [f"column {at + 1}" for at in range(preparation.width)] if inputs is None else [i.name for i in inputs]
    target = preparation.target or "label"
    if target in wanted:  # A feature happens to have that name.
        target = f"({target})"
    ids = None if id is None else dataset.columns[dataset.position(id, "--id")]
    if ids is not None and preparation.id is None and not preparation.layout:  # Then it would upset the positions.
        dataset = replace(dataset, columns=tuple(column for column in dataset.columns if column is not ids))
    if dataset.named and preparation.named:
        by_name = _by_name(dataset, preparation, wanted, target)
    else:
        by_name = _by_position(dataset, preparation, wanted, target, classes)
    ids = ids or by_name.get(preparation.id or "")
    columns = [by_name[name] for name in wanted]
    known = [None] * len(wanted) if inputs is None else [each.categories for each in inputs]
    columns = [
        as_numbers(column).checked() if categories is None else preparation.matched(column, categories)
        for column, categories in zip(columns, known)
    ]
    policy = missing or preparation.missing
    if policy in ("median", "mean") and inputs is None:
        raise InputError("The model was not trained on a table, so it has no values to fill gaps with.")
    gaps = incomplete_rows(columns, len(dataset), policy, "choose --missing drop, or mean to fill in from training")
    notes = [*dataset.notes, *_other_notations(columns, preparation)]
    if gaps.any():
        rows = rows_that(gaps.sum(), "with a missing value", "with missing values")
        outcome = "got no prediction" if policy == "drop" else "had the gaps filled in from the training data"
        notes.append(f"{rows} {outcome}.")
        weights = np.where(gaps & (policy == "drop"), 0.0, weights)
    if preparation.id is not None and ids is None:
        notes.append(f"There is no column {preparation.id!r}, so the predictions have no ids.")
    return Examples(dataset, tuple(columns), by_name.get(target), weights, preparation, tuple(notes), ids=ids)


def _other_notations(columns: Sequence[Column], preparation: Preparation) -> list[str]:
    shown = {column.notation: column.name for column in reversed(columns) if column.notation}
    return [
        f"{name!r} shows that this file has {_NOTATIONS[notation][0]}, unlike the training file, and it is read so."
        for notation, name in shown.items()
        if notation not in preparation.notation and _NOTATIONS[notation][1] in preparation.notation
    ]


def _by_name(dataset: Dataset, preparation: Preparation, wanted: list[str], target: str) -> dict[str, Column]:
    """Letter case may differ, but a column that has one of the training table's names stands for no other."""
    known = {*preparation.layout, *wanted}
    exact = {column.name: column for column in dataset.columns}
    loose: dict[str, list[Column]] = {}
    for column in dataset.columns:
        if column.name not in known:
            loose.setdefault(name_key(column.name), []).append(column)
    matched: dict[str, Column] = {}
    for name in filter(None, [*wanted, target, preparation.id]):
        found = [exact[name]] if name in exact else loose.pop(name_key(name), [])
        if len(found) > 1:
            rivals = brief_list([column.name for column in found])
            raise InputError(f"In {dataset.name}, any of {rivals} may be the model's {name!r}; rename one to that.")
        if found:
            matched[name] = found[0]
    if absent := [name for name in wanted if name not in matched]:
        raise InputError(f"{dataset.name} lacks columns that the model needs: {brief_list(absent)}.")
    return matched


def _by_position(
    dataset: Dataset, preparation: Preparation, wanted: list[str], target: str, classes: Sequence[Any]
) -> dict[str, Column]:
    count = len(dataset.columns) - dataset.row_labels
    whole = list(preparation.layout) or [*wanted, target]
    unlabelled, kept = [name for name in whole if name != target], [name for name in whole if name in {*wanted, target}]
    fitting = {tuple(names) for names in (whole, unlabelled, kept, wanted) if len(names) == count}
    if len(fitting) > 1:  # As many columns are left without the target as without those that are not used.
        column = dataset.columns[kept.index(target)]
        codes = column.found_among(preparation.known(classes), tuple(map(str, classes))).values
        labelled = 2 * np.count_nonzero((codes >= 0) & (codes < len(classes))) > len(codes)
        same_features = all(kept.index(name) == unlabelled.index(name) for name in wanted)
        # Text that names the classes is the target. Numbers that do might still be another column's.
        if same_features or (len(classes) and not labelled) or (labelled and column.categories is not None):
            fitting = {tuple(kept if labelled else unlabelled)}
        else:
            fitting = set()
    if not fitting:
        raise InputError(
            f"The {count} columns of {dataset.name} cannot be matched to the model's by position; "
            f"give the {len(whole)} columns of the training data, in their order."
        )
    return dict(zip(fitting.pop(), dataset.columns))
