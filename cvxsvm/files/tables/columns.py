"""What a column of text means: numbers, dates or categories. Nothing is retyped without a word."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cvxsvm.arrays import FLOAT_BYTES, Array
from cvxsvm.data.dataset import MISSING, Column, Typed
from cvxsvm.data.spellings import text_key
from cvxsvm.files.reading import DAY_FIRST, MONTH_FIRST, Reading
from cvxsvm.files.tables import cells
from cvxsvm.files.tables.cells import COMMA, LIKELY_POINT

_WITH_UNIT = re.compile(r"[<>~≈]? ?[+-]?\d+(?:[.,]\d+)? ?[^\d\s]{0,6}")
_MANY_CATEGORIES = 20  # Up to so many texts may well be sizes or codes that are meant as categories.
_NEARLY_ALL = 0.9  # Of the rows. An identifier may repeat now and then.


def column_from_text(name: str, texts: Any, mark: str | None, reading: Reading) -> Column:
    """``texts`` is an Arrow array of strings, and ``mark`` the file's decimal mark, if that is known."""
    quick = mark is not None and not any(map(cells.number, reading.na))
    if quick and mark is not None and (values := _plain_numbers(texts, mark)) is not None:
        return numeric_column(name, values, mark=mark, typed=lambda: typed_cells(texts, reading))
    typed = typed_cells(texts, reading)
    return _Distinct(name, typed.texts, typed.codes, mark, reading).column()


def column_from_values(name: str, values: Sequence[Any], mark: str | None, reading: Reading) -> Column:
    """From cells that carry their types. A true number is itself under either decimal mark."""
    if not reading.na and all(type(value) in (float, int) for value in values):
        return numeric_column(name, np.array(values, dtype=float))
    places: dict[tuple[type, Any], int] = {}
    codes = np.array([places.setdefault((type(value), value), len(places)) for value in values])
    true = {at: float(value) for (kind, value), at in places.items() if kind in (float, int) and value == value}
    texts = [cells.tidy(cell_text(value)) for _, value in places]
    return _Distinct(name, texts, codes, mark, reading, true).column()


def cell_text(value: Any) -> str:
    if value is None or value != value:
        return ""
    return value.isoformat() if isinstance(value, date) else text_key(value) if isinstance(value, float) else str(value)


def typed_cells(texts: Any, reading: Reading) -> Typed:
    encoded = texts.combine_chunks() if isinstance(texts, pa.ChunkedArray) else texts
    encoded = encoded.dictionary_encode(null_encoding="encode")
    distinct = [cells.tidy(text or "") for text in encoded.dictionary.to_pylist()]
    return Typed(distinct, np.from_dlpack(encoded.indices), _kept(distinct, reading))


def _kept(texts: list[str], reading: Reading) -> frozenset[int]:
    names = {text.strip().lower() for text in reading.not_na} & cells.MISSING_NUMBERS - {""}
    return frozenset(at for at, text in enumerate(texts) if text.lower() in names) if names else frozenset()


def _plain_numbers(texts: Any, mark: str) -> Array | None:
    """The quick way, for a column that holds nothing but bare numbers and empty cells."""
    if mark == COMMA:
        if pc.any(pc.match_substring(texts, ".")).as_py():
            return None
        texts = pc.replace_substring(texts, ",", ".")
    with suppress(pa.ArrowInvalid):  # A cast that fails still visits every cell, so a few are tried first.
        texts[:100].cast(pa.float64())
        return floats(texts.cast(pa.float64()))
    try:
        for part in (texts[:100], texts):
            trimmed = pc.ascii_trim_whitespace(part)
            gaps = pc.match_substring_regex(trimmed, r"^(NA|\?|)$")
            numbers = pc.if_else(gaps, pa.nulls(len(part), pa.string()), trimmed).cast(pa.float64())
        return floats(numbers)
    except pa.ArrowInvalid:
        return None


def floats(array: Any) -> Array:
    """An Arrow array of float64 as NumPy's, with NaN for null. Arrow's own way imports pandas if it can."""
    array = array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
    values = np.frombuffer(array.buffers()[1], float, len(array), FLOAT_BYTES * array.offset)
    return np.where(np.from_dlpack(array.is_null().cast(pa.uint8())), np.nan, values) if array.null_count else values


def numeric_column(
    name: str, values: Array, *, mark: str | None = None, typed: Callable[[], Typed] | None = None
) -> Column:
    infinite, doubt = np.isinf(values), None
    if infinite.any():
        doubt = f"The column {name!r} holds an infinite number in data row {np.argmax(infinite) + 1}."
    return Column(name, values, doubt=doubt, notation=None if mark == LIKELY_POINT else mark, typed=typed)


class _Distinct:
    """A column as its distinct texts, each read once. ``true`` holds the values of those stored as numbers."""

    def __init__(
        self,
        name: str,
        texts: list[str],
        codes: Array,
        mark: str | None,
        reading: Reading,
        true: dict[int, float] | None = None,
    ) -> None:
        self.name, self.texts, self.codes, self.mark, self.reading = name, texts, codes, mark, reading
        self.counts, self.kept = np.bincount(codes, minlength=len(texts)), _kept(texts, reading)
        own = {text.strip().lower() for text in reading.na}
        self.gaps, gaps = cells.MISSING_WORDS | own, cells.MISSING_NUMBERS | own
        self.filled = [at for at, text in enumerate(texts) if text.lower() not in gaps]
        stored = {at: cells.Number(value, value) for at, value in (true or {}).items()}
        self.numbers = {at: found for at in self.filled if (found := stored.get(at) or cells.number(texts[at]))}

    def column(self) -> Column:
        words = [at for at in self.filled if at not in self.numbers]
        if not words and (self.numbers or all(text.lower() in self.gaps for text in self.texts)):
            return self._as_numbers()
        texts = [self.texts[at] for at in self.filled]
        readings = cells.date_readings(texts) if texts else {}
        if readings and (order := self._date_order(readings)) in readings:
            note = f"The dates in {self.name!r} count as a spreadsheet's day numbers."
            shown = len(readings) == 1 or self.reading.dates
            return replace(self._of(readings[order], words=True), note=note, notation=order if shown else None)
        if texts and all(cells.duration(text) is not None for text in texts):
            note = f"The times in {self.name!r} count as days."
            return replace(self._of(list(map(cells.duration, texts)), words=True), note=note)
        return replace(self._as_categories(), doubt=self._doubt(words, len(readings)))

    def _date_order(self, readings: dict[str | None, list[float]]) -> str | None:
        """The user's option, or else the only order that fits, or else that of the model's training file."""
        if None in readings:
            return None
        if self.reading.dates or len(readings) == 1 or readings[DAY_FIRST] == readings[MONTH_FIRST]:
            return self.reading.dates or next(iter(readings))
        learned = self.reading.learned(DAY_FIRST, MONTH_FIRST)
        return learned[0] if len(learned) == 1 else None

    def _of(self, filled: Sequence[float | None], mark: str | None = None, *, words: bool = False) -> Column:
        """From the values of the texts that are not gaps."""
        values = np.full(len(self.texts), np.nan)
        values[self.filled] = filled
        typed = Typed(self.texts, self.codes, self.kept, words)
        return numeric_column(self.name, values[self.codes], mark=mark, typed=lambda: typed)

    def _where(self, at: int) -> str:
        return f"{self.texts[at][:60]!r} in data row {np.argmax(self.codes == at) + 1}"

    def _doubt(self, words: list[int], readings: int) -> str | None:
        column, choice = f"The column {self.name!r}", f"use --drop or --categorical {self.name!r}"
        if readings == 1:
            return f"{column} has dates that cannot be {self.reading.dates}; correct them, or {choice}."
        if readings:
            return (
                f"{column} has dates, such as {self._where(words[0])}, that may be day or month first; "
                "say which with --dates day-first or --dates month-first."
            )
        if words and self.counts[words].sum() <= self.counts[list(self.numbers)].sum():
            return (
                f"{column} holds numbers, but also {self._where(words[0])}; correct it, "
                f"name it with --na if it marks a missing value, or {choice}."
            )
        some = words[:50]
        if 2 * len(dates := [at for at in some if cells.is_date(self.texts[at])]) > len(some):
            odd = next(
                (at for at in words if not cells.date_readings([self.texts[dates[0]], self.texts[at]])), words[-1]
            )
            return (
                f"{column} holds dates, but {self._where(odd)} is not written like the others; correct it, or {choice}."
            )
        if len(words) > _MANY_CATEGORIES and all(_WITH_UNIT.fullmatch(self.texts[at]) for at in some):
            return f"{column} holds numbers with text, such as {self._where(words[0])}; remove the text, or {choice}."
        return None

    def _as_numbers(self) -> Column:
        shown = {found.evidence for found in self.numbers.values() if found.evidence}
        # A column that has both marks settles nothing about a cell that could have either.
        mark = self.reading.decimal or (shown.pop() if len(shown) == 1 else None if shown else self.mark)
        values, unclear = [], None
        for at, found in self.numbers.items():
            values.append(found.comma if (found.evidence or mark) == COMMA else found.point)
            if found.ambiguous and (mark is None or (mark == LIKELY_POINT and "," in self.texts[at])):
                unclear = at if unclear is None else unclear
        column = self._of(values, mark)
        if unclear is None:
            return column
        found = self.numbers[unclear]
        doubt = (
            f"The column {self.name!r} holds {self._where(unclear)}, which may be {found.point:g} or "
            f"{found.comma:g}; say which with --decimal point or --decimal comma."
        )
        return replace(column, doubt=doubt)

    def _as_categories(self) -> Column:
        """Spellings of one category are merged under the commonest. Numerals among them stay as they were typed."""
        spellings: dict[str, dict[str, int]] = {}
        keys: list[str | None] = []
        for at, text in enumerate(self.texts):
            gap = text.lower() in self.gaps and at not in self.kept
            keys.append(None if gap else text_key(text, self.reading.keep_case))
            if (key := keys[-1]) is not None:
                seen = spellings.setdefault(key, {})
                seen[text] = seen.get(text, 0) + self.counts[at]
        position = {key: code for code, key in enumerate(sorted(spellings))}
        names = tuple(max(sorted(spellings[key]), key=spellings[key].__getitem__) for key in position)
        codes = np.array([MISSING if key is None else position[key] for key in keys], dtype=int)[self.codes]
        note = None
        if merged := [list(seen) for seen in spellings.values() if len(seen) > 1]:
            note = (
                f"In {self.name!r}, spellings such as {merged[0][0]!r} and {merged[0][1]!r} count as one; "
                "--keep-case keeps them apart."
            )
        elif len(names) > max(_MANY_CATEGORIES, _NEARLY_ALL * len(codes)):
            note = f"Nearly every row has its own {self.name!r}; if it is an identifier, use --id."
        word = next((text for text, key in zip(self.texts, keys) if key is None and text.isalpha()), None)
        typed = Typed(self.texts, self.codes)
        return Column(self.name, codes, names, note=note, gap_word=word, typed=lambda: typed)
