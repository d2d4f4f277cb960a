"""A file's contents, before anything is learned from them."""

from __future__ import annotations

import unicodedata
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from cvxsvm.arrays import Array, Matrix
from cvxsvm.data.labels import Labels, brief_list
from cvxsvm.errors import InputError

MISSING = -1


def text_key(text: Any, keep_case: bool = False) -> str:
    """What spellings of one name or category have in common."""
    if isinstance(text, float):
        return repr(text + 0.0).removesuffix(".0")
    words = " ".join(unicodedata.normalize("NFKC", str(text)).split())
    return words if keep_case else words.casefold().removesuffix(".") or words


def name_key(name: Any) -> str:
    return " ".join(text_key(name).replace("_", " ").split())


@dataclass(frozen=True, eq=False)
class Column:
    """Numbers, with NaN where one is missing, or else codes into ``categories``."""

    name: str
    values: Array
    categories: tuple[str, ...] | None = None
    doubt: str | None = None  # Why it cannot be used as it stands; no obstacle if it is dropped.
    note: str | None = None  # What a reader should know of how it was read.

    @cached_property
    def missing(self) -> Array:
        return np.isnan(self.values) if self.categories is None else self.values == MISSING

    def checked(self) -> Column:
        if self.doubt:
            raise InputError(self.doubt)
        return self

    def as_categories(self) -> Column:
        if self.categories is not None:
            return replace(self, doubt=None)
        known = ~self.missing
        numbers, codes = np.unique(self.values[known], return_inverse=True)
        values = np.full(len(known), MISSING)
        values[known] = codes
        return Column(self.name, values, tuple(map(text_key, numbers.tolist())))

    def labels(self, used: Array) -> Labels:
        """Text, whole numbers or other numbers. Rows that are not ``used`` add no class of their own."""
        values = self.values if used.all() else np.where(used, self.values, self.values[np.argmax(used)])
        if self.categories is not None:
            present = np.flatnonzero(np.bincount(values))
            names = np.array(self.categories)[present]
            ranks = np.zeros(len(self.categories), dtype=int)
            ranks[present] = np.argsort(np.argsort(names))
            return Labels(np.sort(names), ranks[values])
        classes = np.unique(values)
        whole = bool((classes % 1 == 0).all() and np.abs(classes).max() < 2**53)
        return Labels(classes.astype(np.int64) if whole else classes, np.searchsorted(classes, values))


@dataclass(frozen=True, eq=False)
class Dataset:
    """Either a table of ``columns``, or a ``matrix`` whose labels are the only column."""

    name: str
    columns: tuple[Column, ...]
    matrix: Matrix | None = None
    named: bool = True  # Whether the columns' names came from a header.
    index_base: int | None = None  # Of a LIBSVM file.
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.columns[0].values) if self.matrix is None else self.matrix.shape[0]

    def position(self, name: str | int, option: str) -> int:
        """The column with this name, or else with this number counted from 1."""
        names = [column.name for column in self.columns]
        found = [at for at, own in enumerate(names) if own == name]
        found = found or [at for at, own in enumerate(names) if name_key(own) == name_key(name)]
        if len(found) == 1:
            return found[0]
        if not found and str(name).isdecimal() and 1 <= int(name) <= len(names):
            return int(name) - 1
        known = brief_list(names, 30) if self.named else f"numbered from 1 to {len(names)}"
        raise InputError(f"{option} names {name!r}, which is not a column of {self.name}; its columns are {known}.")
