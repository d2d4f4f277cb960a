"""CSV, TSV and blank-separated text."""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from cvxsvm.data.dataset import Dataset, name_key
from cvxsvm.errors import InputError
from cvxsvm.files.reading import Reading
from cvxsvm.files.tables import cells
from cvxsvm.files.tables.layout import SAMPLE_ROWS, Layout, Row, dataset_from_text, find_layout, sampled

_BLANK = " "
_TOKEN = re.compile(r'"[^"]*"(?:"[^"]*")*|[^ \t]+')
_SAMPLE_BYTES = 2_000_000


def read_delimited(text: bytes, name: str, reading: Reading, notes: tuple[str, ...] = ()) -> Dataset:
    """``text`` is UTF-8."""
    separator = reading.separator or _separator(text, reading)
    rows, ends = _head(text, separator)
    layout = find_layout(rows, name, reading, commas_likely=separator == ";")
    start, mark = ends[layout.start - 1] if layout.start else 0, separator.encode()
    end = text.rfind(b"\n```", max(len(text) - 10, 0)) + 1 or len(text)  # The fence of a table copied from Markdown.
    body: Any = memoryview(text)[start:end]
    if separator == _BLANK:
        body = "\n".join(
            _BLANK.join(_TOKEN.findall(line)) for line in str(body, "utf-8", "replace").splitlines()
        ).encode()
    elif mark + b' "' in text[:_SAMPLE_BYTES]:
        body = bytes(body).replace(mark + b' "', mark + b'"')
    splitter = _Splitter(body, separator, layout, quoted=text.find(b'"', start) >= 0)
    try:
        table = splitter.table(_bare_numbers(rows, layout) if layout.mark and not reading.na else set())
    except pa.ArrowInvalid as error:
        if not splitter.ragged:
            raise InputError(f"Cannot split {name} into cells; is a quotation mark left open? ({error})") from None
        line, row = min(
            ((_line_number(text, start, row.text), row) for row in splitter.ragged), key=lambda pair: pair[0]
        )
        raise InputError(
            f"Line {line} of {name} has {row.actual_columns} cells where the table has {layout.width}: "
            f"{row.text[:60]!r}; correct it, or name the separator with --separator."
        ) from None
    if splitter.quoted:
        _check_quotes(text.count(b'"', start), table, name)
    return dataset_from_text(
        name, _without_empty_rows(table).columns, replace(layout, notes=notes + layout.notes), reading
    )


def _separator(text: bytes, reading: Reading) -> str:
    first = text[:10_000].strip().partition(b"\n")[0].decode(errors="replace").strip().strip('"')
    if name_key(first) in map(name_key, reading.names):  # The one column that a model reads.
        return "\t"
    comma_is_taken = reading.decimal == cells.COMMA and b'"' not in text[:_SAMPLE_BYTES]
    return max("\t;| " if comma_is_taken else "\t;|, ", key=lambda each: _plausibility(_head(text, each)[0]))


def _head(text: bytes, separator: str) -> tuple[list[Row], list[int]]:
    """The first rows, and where in the text each ends."""
    position = 0

    def lines() -> Iterator[str]:
        nonlocal position
        while position < len(text):
            start, position = position, text.find(b"\n", position) + 1 or len(text)
            line = text[start:position].decode(errors="replace")
            yield _BLANK.join(_TOKEN.findall(line.strip())) + "\n" if separator == _BLANK else line

    rows: list[Row] = []
    ends: list[int] = []
    try:
        for row in csv.reader(lines(), delimiter=separator, skipinitialspace=True):
            rows.append(row)
            ends.append(position)
            if len(rows) >= SAMPLE_ROWS or (position > _SAMPLE_BYTES and len(rows) > 10):
                break
    except csv.Error:  # An enormous field: not the right separator, or a quote left open.
        pass
    return rows, ends


def _plausibility(rows: list[Row]) -> tuple[bool, float, float]:
    """A separator is right if it cuts most rows alike, and leaves numbers whole."""
    rows = [row for row in rows if any(cell.strip() for cell in row)]
    if not rows:
        return False, 0.0, 0.0
    width, count = Counter(map(len, reversed(rows))).most_common(1)[0]
    some = [cell for row in rows[-10:] for cell in sampled(row) if cell.strip()]
    numbers = sum(cells.number(cell) is not None for cell in some) / len(some) if some else 0.0
    whole = sum(not re.search(r"[,;\t|]", cell) for cell in some) / len(some) if some else 0.0
    return (
        width > 1 and 2 * count >= len(rows),
        round(count / len(rows) + max(numbers, whole / 2), 1),
        count / len(rows),
    )


def _bare_numbers(rows: list[Row], layout: Layout) -> set[int]:
    """The columns that start with nothing but plain numbers, which the reader can convert as it goes."""
    bare = re.compile(rf"\s*[+-]?\d+(\{',' if layout.mark == cells.COMMA else '.'}\d*)?([eE][+-]?\d+)?\s*|").fullmatch
    data = [row for row in rows[layout.start :] if len(row) == layout.width]
    return {
        at
        for at, column in enumerate(zip(*data[: 1 + 20_000 // layout.width]))
        if all(map(bare, column)) and any(column)
    }


class _Splitter:
    def __init__(self, body: Any, separator: str, layout: Layout, *, quoted: bool) -> None:
        self.body, self.separator, self.layout, self.quoted = body, separator, layout, quoted
        self.ragged: list[Any] = []

    def _odd_row(self, row: Any) -> str:
        if not row.text.strip(f' \t"{self.separator}'):
            return "skip"
        self.ragged.append(row)
        return "error"

    def table(self, numeric: set[int]) -> Any:
        try:
            return self._read(numeric, None)
        except pa.ArrowInvalid:  # Further down there is an odd row, or a cell that is not a plain number.
            return self._read(set(), self._odd_row)

    def _read(self, numeric: set[int], handler: Any) -> Any:
        types = {str(at): pa.float64() if at in numeric else pa.string() for at in range(self.layout.width)}
        if not len(self.body):
            return pa.schema(types).empty_table()
        block, mark = max(2**22, 4000 * len(types)), "," if self.layout.mark == cells.COMMA else "."
        threads = handler is None and len(self.body) > 2 * block  # Arrow's threads must not call into Python.
        return arrow_csv.read_csv(
            pa.BufferReader(self.body),
            arrow_csv.ReadOptions(column_names=list(types), block_size=block, use_threads=threads),
            arrow_csv.ParseOptions(
                delimiter=self.separator,
                quote_char=self.quoted and '"',
                newlines_in_values=self.quoted,
                invalid_row_handler=handler,
            ),
            arrow_csv.ConvertOptions(
                column_types=types, null_values=[""], strings_can_be_null=True, decimal_point=mark
            ),
        )


def _without_empty_rows(table: Any) -> Any:
    """A row of nothing but separators is part of the page."""
    empty = None
    for column in sorted(table.columns, key=lambda each: (each.type == pa.string(), each.null_count)):
        blank = column.is_null()
        if column.type == pa.string():
            blank = pc.or_kleene(blank, pc.utf8_is_space(column))
        empty = blank if empty is None else pc.and_(empty, blank)
        if not pc.any(empty).as_py():
            return table
    return table.filter(pc.invert(empty))


def _check_quotes(marks: int, table: Any, name: str) -> None:
    """A quotation mark left open swallows the rows below it without making any row ragged."""
    for column in table.columns if marks % 2 else ():
        if column.type == pa.string() and pc.any(broken := pc.match_substring(column, "\n")).as_py():
            row = broken.to_pylist().index(True) + 1
            raise InputError(f"A quotation mark in data row {row} of {name} is never closed.")


def _line_number(text: bytes, start: int, line: str) -> int:
    words = r"[ \t]*".join(map(re.escape, re.findall(r"\w+|\S", line.partition("\n")[0])))
    match = re.compile(rf"^[ \t]*{words}[ \t\r]*$".encode(), re.MULTILINE).search(text, start)
    return text.count(b"\n", 0, match.start() if match else start) + 1
