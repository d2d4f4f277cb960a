"""A file's contents, before anything is learned from them."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from cvxsvm.arrays import Array, Matrix
from cvxsvm.data.labels import Labels, brief_list
from cvxsvm.data.spellings import Known, is_code, name_key, text_key
from cvxsvm.errors import InputError

MISSING = -1


class Typed(NamedTuple):
    """The cells of a column of numbers, as they were typed."""

    texts: list[str]  # Each stands once.
    codes: Array  # Each row's position among them.
    kept: frozenset[int] = frozenset()  # Marks for a missing value that the user says are none.
    words: bool = False  # Whether they are dates or times, whose numbers would mean nothing as names.


@dataclass(frozen=True, eq=False)
class Column:
    """Numbers, with NaN where one is missing, or else codes into ``categories``."""

    name: str
    values: Array
    categories: tuple[str, ...] | None = None
    doubt: str | None = None  # Why it cannot be used as it stands; no obstacle if it is dropped.
    note: str | None = None  # What a reader should know of how it was read.
    notation: str | None = None  # The decimal mark or the order of day and month, where the file shows it.
    gap_word: str | None = None  # A word among its categories, such as NA, that was taken for a missing value.
    nominal: bool = False  # Whether its source says that it holds categories, although they are numbers.
    typed: Callable[[], Typed] | None = None  # Read only on demand, as few columns of numbers turn out to be codes.

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"typed": None}  # It holds the whole file.

    @cached_property
    def missing(self) -> Array:
        return np.isnan(self.values) if self.categories is None else self.values == MISSING

    def checked(self) -> Column:
        if self.doubt:
            raise InputError(self.doubt)
        return self

    @cached_property
    def _spelt(self) -> tuple[Typed, list[float]]:
        """A column of numbers as its distinct texts, and the value of each."""
        if self.typed is None:
            numbers, codes = np.unique(self.values, return_inverse=True)
            texts = ["" if np.isnan(each) else text_key(each) for each in numbers.tolist()]
            return Typed(texts, codes), numbers.tolist()
        typed = self.typed()
        values = np.full(len(typed.texts), np.nan)
        values[typed.codes] = self.values
        return typed, values.tolist()

    @property
    def _holds_codes(self) -> bool:
        """Whether the spelling of these numbers matters. One code, such as 02134, shows that the others are codes."""
        typed, values = self._spelt
        numbers = [value for value in values if not np.isnan(value)]
        declared_apart = self.nominal and len(set(numbers)) < len(numbers)
        return typed.words or declared_apart or any(map(is_code, typed.texts))

    def as_categories(self) -> Column:
        """Equal numbers are one category, unless they are codes."""
        if self.categories is not None:
            return replace(self, doubt=None)
        typed, values = self._spelt
        as_typed = self._holds_codes
        keys: dict[int, tuple[float, str]] = {}
        names: dict[tuple[float, str], str] = {}
        for at, (text, value) in enumerate(zip(typed.texts, values)):
            if at in typed.kept:
                keys[at] = key = np.inf, text_key(text)
                names.setdefault(key, text)
            elif not np.isnan(value):
                keys[at] = key = value, text if as_typed else ""
                names[key] = text if as_typed else text_key(value)
        position = {key: code for code, key in enumerate(sorted(names))}
        codes = np.array([position[keys[at]] if at in keys else MISSING for at in range(len(values))])
        word = next((text for at, text in enumerate(typed.texts) if at not in keys and text.isalpha()), None)
        categories = tuple(names[key] for key in position)
        return Column(self.name, codes[typed.codes], categories, notation=self.notation, gap_word=word)

    def as_written(self) -> Array:
        """Each cell's own text, with no spellings merged and no number respelt."""
        if self.typed is None and self.categories is not None:
            return np.array([*self.categories, ""], dtype=object)[self.values]
        typed = self._spelt[0] if self.typed is None else self.typed()
        return np.array(typed.texts, dtype=object)[typed.codes]

    def as_labels(self) -> Column:
        """Numbers stay numbers, unless they are codes."""
        if self.categories is not None or self.typed is None:
            return self
        typed, values = self._spelt
        if typed.kept or self._holds_codes:
            return self.as_categories()
        word = next((text for text, value in zip(typed.texts, values) if np.isnan(value) and text.isalpha()), None)
        return replace(self, gap_word=word)

    def found_among(self, known: Known, names: tuple[str, ...]) -> Column:
        """As categories that start with ``names``, which ``known`` finds. Those that are new to it follow."""
        if self.categories is None:
            (typed, values), codes = self._spelt, self._spelt[0].codes
            cells = [(text, None if np.isnan(value) else value) for text, value in zip(typed.texts, values)]
            gaps = {at for at, (_, value) in enumerate(cells) if value is None} - typed.kept
        else:
            cells, codes, gaps = [(text, None) for text in self.categories], self.values, set()
        new, places = list(names), []
        for at, (text, value) in enumerate(cells):
            place = known.find(text, value) if text else None
            if place is None and at not in gaps:
                place = len(new)
                new.append(text)
            places.append(MISSING if place is None else place)
        return Column(self.name, np.array([*places, MISSING])[codes], tuple(new), gap_word=self.gap_word)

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
    row_labels: int = 0  # How many of the last columns are a data frame's index, which is used only when named.
    numbered: bool = False  # Whether each row of a LIBSVM file began with its number, as a precomputed kernel's do.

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


def check_names(titles: Sequence[str], name: str) -> None:
    if repeats := [each for each, count in Counter(titles).items() if count > 1]:
        raise InputError(f"{name} has more than one column called {repeats[0]!r}; rename one.")
