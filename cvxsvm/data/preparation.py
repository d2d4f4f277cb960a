"""From a data set to numbers: filling gaps, encoding categories and scaling, all learned on the training rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from cvxsvm.arrays import Array, Matrix, ReadOnly
from cvxsvm.data.dataset import MISSING, Column, Dataset
from cvxsvm.data.labels import rows_that
from cvxsvm.data.matrices import dense, shifted, widened
from cvxsvm.data.spellings import Known
from cvxsvm.errors import InputError
from cvxsvm.threads import in_parallel, slices

SCALES = ("none", "standard", "minmax")
GAPS = ("refuse", "drop", "median", "mean")
# Centring fills a sparse matrix in.
_MOST_SCALED_ENTRIES = 2**28
_SPARSE_FROM = 5  # With more entries than this for each one that is filled, rows are kept sparse.
_GAP = "(missing)"
VERSION = 2


@dataclass(frozen=True)
class Input:
    """One column of the table that the model reads."""

    name: str
    categories: tuple[str, ...] | None = None
    fill: float = 0.0

    @property
    def features(self) -> list[str]:
        return [self.name] if self.categories is None else [f"{self.name}={each}" for each in self.categories]


@dataclass(frozen=True, eq=False)
class Preparation(ReadOnly):
    width: int  # How many features come out.
    inputs: tuple[Input, ...] | None = None  # None for a matrix, whose columns have no names.
    layout: tuple[str, ...] = ()  # Every column of the training table, for reading files without a header.
    named: bool = False
    target: str | None = None
    id: str | None = None  # A column that is no feature, and is copied to the predictions.
    missing: str = "refuse"
    scale: str = "none"
    keep_case: bool = False
    na: tuple[str, ...] = ()  # The user's own marks for a missing value.
    not_na: tuple[str, ...] = ()  # The usual marks that are categories here.
    notation: tuple[str, ...] = ()  # The decimal marks and date orders that the training file showed.
    version: int = VERSION  # Of the model format, whose rules for reading a table it follows.
    index_base: int | None = None
    numbered: bool = False  # Whether each LIBSVM row begins with its number, which is no feature.
    centre: Array | None = None  # A scaled feature is (x − centre)·factor.
    factor: Array | None = None

    @property
    def feature_names(self) -> list[str] | None:
        return None if self.inputs is None else [name for each in self.inputs for name in each.features]

    def known(self, names: Sequence[Any]) -> Known:
        # Format 1 stored every numeral as its value, also among text, so that is how it must find them.
        return Known(names, keep_case=self.keep_case, always_by_value=self.version == 1)

    def matched(self, column: Column, categories: tuple[str, ...]) -> Column:
        """A new file's column in terms of the training file's categories."""
        names = tuple(name for name in categories if name != _GAP)
        return column.found_among(self.known(names), names)

    def learned(
        self, dataset: Dataset, columns: Sequence[Column], weights: Array, *, same_features: bool = False
    ) -> Preparation:
        """These settings, fitted to the rows of positive weight. A row counts as often as its weight.

        With ``same_features``, a category keeps its feature even if none of those rows has it.
        """
        result, numeric = replace(self, centre=None, factor=None), slice(None)
        if dataset.matrix is None:
            inputs = tuple(self._input(column, weights) for column in columns)
            if same_features and self.inputs is not None:
                inputs = tuple(new if old.categories is None else old for new, old in zip(inputs, self.inputs))
            flags = [each.categories is None for each in inputs for _ in each.features]
            result, numeric = replace(result, inputs=inputs, width=len(flags)), np.flatnonzero(flags)  # type: ignore
        if self.scale == "none":
            return result
        training = np.flatnonzero(weights)
        X = result.encoded(dataset, columns)[0]
        X = _filled_in((X if len(training) == len(weights) else X[training])[:, numeric])
        low, high, shares = X.min(axis=0), X.max(axis=0), weights[training] / weights.sum()
        middle, radius = (low + high) / 2, (high - low) / 2
        if self.scale == "standard":
            middle = shares @ X
            radius = np.sqrt(shares @ (X - middle) ** 2)
        centre, factor = np.zeros(result.width), np.ones(result.width)
        centre[numeric], factor[numeric] = middle, 1 / np.where(high > low, radius, np.inf)
        return replace(result, centre=centre, factor=factor)

    def _input(self, column: Column, weights: Array) -> Input:
        known = (weights > 0) & ~column.missing
        if column.categories is not None:
            seen = [column.categories[code] for code in np.flatnonzero(np.bincount(column.values[known]))]
            return Input(column.name, (*seen, _GAP) if (weights[column.missing] > 0).any() else tuple(seen))
        if not known.any():
            raise InputError(f"The column {column.name!r} has no values; leave it out with --drop.")
        values, weights = (column.values, weights) if known.all() else (column.values[known], weights[known])
        if self.missing != "median":
            return Input(column.name, fill=float(np.einsum("i,i", weights, values) / weights.sum()))
        order = np.argsort(values)
        passed = np.cumsum(weights[order])
        ends = [order[np.searchsorted(passed, passed[-1] / 2, side=side)] for side in ("left", "right")]
        return Input(column.name, fill=float(values[ends].mean()))

    def encoded(self, dataset: Dataset, columns: Sequence[Column]) -> tuple[Matrix, list[str]]:
        """The unscaled features, and notes on categories that training never saw."""
        if dataset.matrix is not None:
            return widened(dataset.matrix, max(self.width, dataset.matrix.shape[1])), []
        inputs = self.inputs or tuple(Input(column.name) for column in columns)
        count, notes, start = len(dataset), [], 0
        values = [column.values for column in columns]
        places = (
            np.empty((len(inputs), count), np.int32) if any(each.categories is not None for each in inputs) else None
        )
        for at, (each, column) in enumerate(zip(inputs, columns)):
            codes: Array | int = 0
            if each.categories is None:
                values[at] = (
                    np.where(column.missing, each.fill, column.values) if column.missing.any() else column.values
                )
            else:
                codes = _codes(each.categories, column)
                values[at] = codes != MISSING
                if unseen := count - np.count_nonzero(values[at]):
                    rows = rows_that(int(unseen), "holds", "hold")
                    notes.append(f"{rows} a category of {each.name!r} that is new; it counts as none.")
            if places is not None:
                places[at] = np.minimum(start + np.maximum(codes, 0), self.width - 1)
            start += len(each.features)
        if places is None:
            return _side_by_side(values), notes
        X = sparse.csr_array(
            (_side_by_side(values).ravel(), places.T.ravel(), np.arange(count + 1) * len(inputs)), (count, self.width)
        )
        X.eliminate_zeros()
        return (X.toarray() if self.width <= _SPARSE_FROM * len(inputs) else X), notes

    def scaled(self, X: Matrix) -> Matrix:
        if self.centre is None or self.factor is None:
            return X
        X = X[:, : self.width]  # Columns that training never saw were constant there, and such columns scale to 0.
        moved = np.flatnonzero(self.centre)
        stays_sparse = sparse.issparse(X) and _SPARSE_FROM * len(moved) < self.width
        if stays_sparse and X.shape[0] * len(moved) <= _MOST_SCALED_ENTRIES:
            return shifted(X, self.centre) @ sparse.diags_array(self.factor)
        return (_filled_in(X) - self.centre) * self.factor


def _codes(categories: tuple[str, ...], column: Column) -> Array:
    known = {name: code for code, name in enumerate(categories)}
    names = [*(column.categories or ()), _GAP]  # So that MISSING picks the last.
    return np.array([known.get(name, MISSING) for name in names])[column.values]


def _side_by_side(columns: list[Array]) -> Array:
    """In strips that stay in the processor's cache while they are turned."""
    table = np.empty((len(columns[0]), len(columns)))

    def fill(strip: slice) -> None:
        table[strip] = np.array([column[strip] for column in columns], dtype=float).T

    in_parallel(fill, slices(len(table), max(2**17 // len(columns), 1024)))
    return table


def _filled_in(X: Matrix) -> Array:
    if sparse.issparse(X) and X.shape[0] * X.shape[1] > _MOST_SCALED_ENTRIES:
        raise InputError(
            f"Scaling would fill in a sparse {X.shape[0]:,} × {X.shape[1]:,} matrix, and the limit is "
            f"{_MOST_SCALED_ENTRIES:,} entries; use --scale none."
        )
    return dense(X)


def incomplete_rows(columns: Sequence[Column], count: int, policy: str, remedy: str) -> Array:
    """Which rows have a gap. Under the policy "refuse", the first one is an error."""
    incomplete = np.zeros(count, dtype=bool)
    for column in columns:
        missing = column.missing
        if policy == "refuse" and missing.any():
            others = f" and {missing.sum() - 1:,} more" if missing.sum() > 1 else ""
            raise InputError(
                f"The column {column.name!r} has a missing value (an empty cell, NA, NaN or ?) in data row "
                f"{np.argmax(missing) + 1}{others}; {remedy}.{gap_word_hint([column])}"
            )
        incomplete |= missing
    return incomplete


def gap_word_hint(columns: Sequence[Column]) -> str:
    """A sentence to add where a word among labels or categories was taken for a missing value."""
    word = next((column.gap_word for column in columns if column.gap_word), None)
    return f" If {word} is a name and not a gap, use --not-na {word}." if word else ""
