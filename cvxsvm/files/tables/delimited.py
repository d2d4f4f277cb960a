"""CSV, TSV and blank-separated text."""

import re
from dataclasses import replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from cvxsvm.data.dataset import Dataset
from cvxsvm.errors import InputError
from cvxsvm.files.reading import Reading
from cvxsvm.files.tables import cells
from cvxsvm.files.tables.layout import Layout, Row, dataset_from_text, find_layout, voting
from cvxsvm.files.tables.separators import BLANK, SAMPLE_BYTES, find_separator, head, single_blanks


def read_delimited(text: bytes, name: str, reading: Reading, notes: tuple[str, ...] = ()) -> Dataset:
    """``text`` is UTF-8."""
    separator = reading.separator or find_separator(text, name, reading)
    rows, ends = head(text, separator)
    if not rows and text:
        raise InputError(f"The first row of {name} has a cell that is too long; is a quotation mark left open?")
    layout = find_layout(rows, name, reading, commas_likely=separator == ";")
    layout = replace(layout, notes=notes + layout.notes)
    dataset = _read(text, name, reading, separator, rows, ends, layout)
    columns = voting([dataset.columns], [column.name for column in dataset.columns], reading)[0]
    shown = {column.notation for column in columns} & {cells.POINT, cells.COMMA}
    assumed = cells.POINT if layout.mark == cells.LIKELY_POINT else layout.mark
    if len(shown) == 1 and assumed not in shown and len(reading.learned(cells.POINT, cells.COMMA)) < 2:
        # Only rows far down showed the file's decimal mark, which settles its other columns too.
        return _read(text, name, reading, separator, rows, ends, replace(layout, mark=shown.pop()))
    return dataset


def _read(
    text: bytes, name: str, reading: Reading, separator: str, rows: list[Row], ends: list[int], layout: Layout
) -> Dataset:
    start, mark = ends[layout.start - 1] if layout.start else 0, separator.encode()
    end = text.rfind(b"\n```", max(len(text) - 10, 0)) + 1 or len(text)  # The fence of a table copied from Markdown.
    body: Any = memoryview(text)[start:end]
    if separator == BLANK:
        body = "\n".join(map(single_blanks, str(body, "utf-8", "replace").split("\n"))).encode()
    elif mark + b' "' in text[:SAMPLE_BYTES]:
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
    if splitter.quoted and (at := _unclosed_quote(body, separator, table)) is not None:
        line = text.count(b"\n", 0, start) + bytes(body[:at]).count(b"\n") + 1
        raise InputError(f"A quotation mark in line {line} of {name} is never closed.")
    filled = _filled_rows(table)

    def without_empty_rows(cells: Any) -> Any:
        return cells if filled is None else cells.filter(filled)

    columns = without_empty_rows(table).columns
    return dataset_from_text(name, columns, layout, reading, lambda at: without_empty_rows(splitter.strings(at)))


def _bare_numbers(rows: list[Row], layout: Layout) -> set[int]:
    """The columns that start with nothing but plain numbers, which the reader can convert as it goes.

    The last is not among them: it usually holds the labels, whose spelling is wanted.
    """
    bare = re.compile(rf"\s*[+-]?\d+(\{',' if layout.mark == cells.COMMA else '.'}\d*)?([eE][+-]?\d+)?\s*|").fullmatch
    data = [row for row in rows[layout.start :] if len(row) == layout.width]
    return {
        at
        for at, column in enumerate(zip(*data[: 1 + 20_000 // layout.width]))
        if all(map(bare, column)) and any(column) and at < layout.width - 1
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

    def strings(self, at: int) -> Any:
        """One column once more, as it was typed."""
        return self._read(set(), None, only=[str(at)]).column(0)

    def _read(self, numeric: set[int], handler: Any, only: list[str] | None = None) -> Any:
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
                column_types=types, null_values=[""], strings_can_be_null=True, decimal_point=mark, include_columns=only
            ),
        )


def _filled_rows(table: Any) -> Any:
    """A mask, or None for all. A row of nothing but separators is part of the page."""
    empty = None
    for column in sorted(table.columns, key=lambda each: (each.type == pa.string(), each.null_count)):
        blank = column.is_null()
        if column.type == pa.string():
            blank = pc.or_kleene(blank, pc.utf8_is_space(column))
        empty = blank if empty is None else pc.and_(empty, blank)
        if not pc.any(empty).as_py():
            return None
    return pc.invert(empty)


def _unclosed_quote(body: Any, separator: str, table: Any) -> int | None:
    """Where a quotation mark is left open. It swallows the rows down to the next one without making any row ragged."""
    texts = (column for column in table.columns if column.type == pa.string())
    if not any(pc.any(pc.match_substring(column, "\n")).as_py() for column in texts):
        return None
    mark = re.escape(separator)
    within_a_cell = rf'(?<=[^{mark}\n])"'
    on_one_line = r'"(?:[^"\n]++|"")*+"'
    up_to_the_cells_end = rf'"(?:[^"]++|"")*+"(?= *(?:[{mark}\r\n]|\Z))'
    sound = re.match(rf'(?:[^"]++|{within_a_cell}|{on_one_line}|{up_to_the_cells_end})*+'.encode(), body)
    return sound.end() if sound and sound.end() < len(body) else None


def _line_number(text: bytes, start: int, row: str) -> int:
    """Arrow does not tell. Its row may have lost blanks, so they are ignored."""
    lines = b"\n%b\n" % text[start:].translate(None, b" \t\r")
    wanted = b"\n%b\n" % row.encode().partition(b"\n")[0].translate(None, b" \t\r")
    return text.count(b"\n", 0, start) + lines.count(b"\n", 0, max(lines.find(wanted), 0)) + 1
