"""CSV, TSV and blank-separated text."""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import pyarrow as pa
from pyarrow import csv as arrow_csv

from cvxsvm.data.dataset import Dataset
from cvxsvm.errors import InputError
from cvxsvm.files.reading import Reading
from cvxsvm.files.tables import cells
from cvxsvm.files.tables.layout import SAMPLE_ROWS, Row, dataset_from_text, find_layout, sampled

_BLANK = " "
_TOKEN = re.compile(r'"[^"]*"(?:"[^"]*")*|[^ \t]+')
_SAMPLE_CHARACTERS = 2_000_000


def read_delimited(text: str, name: str, reading: Reading, notes: tuple[str, ...] = ()) -> Dataset:
    separator = reading.separator or max("\t;|, ", key=lambda each: _plausibility(_head(text, each)[0]))
    rows, ends = _head(text, separator)
    layout = find_layout(rows, name, reading, commas_likely=separator == ";")
    skipped = ends[layout.start - 1] if layout.start else 0
    body = text[skipped:].removesuffix("```\n").removesuffix("```")
    if separator == _BLANK:
        body = "\n".join(_BLANK.join(_TOKEN.findall(line)) for line in body.split("\n"))
    elif f'{separator} "' in body[:_SAMPLE_CHARACTERS]:
        body = body.replace(f'{separator} "', f'{separator}"')
    # Rows that hold nothing become empty lines, which the reader passes over.
    body = re.sub(rf'\n(?:[ \t{re.escape(separator)}]|"")+(?=\n|\Z)', "\n", "\n" + body)
    texts = _split(body, separator, layout.width, name, lambda line: _line_number(text, skipped, line))
    return dataset_from_text(name, texts, replace(layout, notes=notes + layout.notes), reading)


def _head(text: str, separator: str) -> tuple[list[Row], list[int]]:
    """The first rows, and where in the text each ends."""
    position = 0

    def lines() -> Iterator[str]:
        nonlocal position
        while position < len(text):
            start, position = position, text.find("\n", position) + 1 or len(text)
            line = text[start:position]
            yield _BLANK.join(_TOKEN.findall(line.strip())) + "\n" if separator == _BLANK else line

    rows: list[Row] = []
    ends: list[int] = []
    try:
        for row in csv.reader(lines(), delimiter=separator, skipinitialspace=True):
            rows.append(row)
            ends.append(position)
            if len(rows) >= SAMPLE_ROWS or (position > _SAMPLE_CHARACTERS and len(rows) > 10):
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


def _split(body: str, separator: str, width: int, name: str, locate: Any) -> list[Any]:
    ragged: list[Any] = []

    def refuse(row: Any) -> str:
        ragged.append(row)
        return "error"

    if not body.strip("\n"):
        return []
    names = [str(at) for at in range(width)]
    try:
        table = arrow_csv.read_csv(
            pa.BufferReader(body.encode(errors="replace")),
            arrow_csv.ReadOptions(column_names=names, block_size=max(2**22, 4000 * width)),
            arrow_csv.ParseOptions(delimiter=separator, newlines_in_values='"' in body, invalid_row_handler=refuse),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()), null_values=["", "NA", "?"], strings_can_be_null=True
            ),
        )
    except pa.ArrowInvalid as error:
        if not ragged:
            raise InputError(f"Cannot split {name} into cells; is a quotation mark left open? ({error})") from None
        line, row = min(((locate(row.text), row) for row in ragged), key=lambda pair: pair[0])
        raise InputError(
            f"Line {line} of {name} has {row.actual_columns} cells where the table has {width}: "
            f"{row.text[:60]!r}; correct it, or name the separator with --separator."
        ) from None
    _check_quotes(body, table, name)
    return table.columns


def _check_quotes(body: str, table: Any, name: str) -> None:
    """A quotation mark left open swallows the rows below it without making any row ragged."""
    if '"' not in body:
        return
    import pyarrow.compute as pc

    for column in table.columns:
        lines = pc.count_substring(column, "\n")
        if (pc.max(lines).as_py() or 0) and body.count('"') % 2:
            row = next(at for at, count in enumerate(lines.to_pylist()) if count) + 1
            raise InputError(f"A quotation mark in data row {row} of {name} is never closed.")


def _line_number(text: str, start: int, line: str) -> int:
    words = r"[ \t]*".join(map(re.escape, re.findall(r"\w+|\S", line.partition("\n")[0])))
    match = re.compile(rf"^[ \t]*{words}[ \t]*$", re.MULTILINE).search(text, start)
    return text.count("\n", 0, match.start() if match else start) + 1
