"""Where a table starts, judged from its first rows."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from cvxsvm.data.dataset import Column, Dataset, check_names
from cvxsvm.data.spellings import name_key, text_key
from cvxsvm.errors import InputError
from cvxsvm.files.reading import Reading
from cvxsvm.files.tables import cells
from cvxsvm.files.tables.columns import column_from_text, floats, numeric_column, typed_cells
from cvxsvm.threads import in_parallel

SAMPLE_ROWS = 120
MAX_COLUMNS = 200_000
_SAMPLE_COLUMNS, _CELLS_JUDGED = 60, 20  # Enough to tell a header from data, however large the table.
_NO_YEARS = range(1000)  # Two such numbers in a row are too likely to be data.
_ROWS_TO_COMPARE = 4  # Among fewer, a word that comes only once is nothing odd.
_ROWS_FOR_THREADS = 10_000  # Shorter columns are read before a thread has started.
_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum:?|average:?")

Row = Sequence[str]


@dataclass(frozen=True)
class Layout:
    start: int  # The first row of data.
    width: int
    names: tuple[str, ...] | None
    mark: str | None
    notes: tuple[str, ...]


def sampled(row: Row) -> Row:
    half = _SAMPLE_COLUMNS // 2
    return row if len(row) <= _SAMPLE_COLUMNS else [*row[:half], *row[-half:]]


def _filled(row: Row) -> list[str]:
    return [cell for cell in row if cell.strip()]


def is_value(cell: str) -> bool:
    return cells.number(cell) is not None or cells.is_date(cell)


def check_table_width(width: int, name: str) -> None:
    if width > MAX_COLUMNS:
        raise InputError(f"{name} has {width:,} columns; the limit for a table is {MAX_COLUMNS:,}.")


def find_layout(rows: list[Row], name: str, reading: Reading, *, commas_likely: bool = False) -> Layout:
    present = [at for at, row in enumerate(rows) if _filled(row)]
    if not present:
        raise InputError(f"{name} is empty.")
    width = Counter(len(rows[at]) for at in reversed(present)).most_common(1)[0][0]
    check_table_width(width, name)
    full = [at for at in present if len(rows[at]) == width]
    usual = sorted(len(_filled(rows[at])) for at in full)[len(full) // 2]
    later = {(place, cell) for at in full[1:] for place, cell in enumerate(sampled(rows[at])) if cell.strip()}
    recurring = {at for at in full[:1] if later & set(enumerate(sampled(rows[at])))}  # Data with gaps, not a title.
    first = next((at for at in present if at in recurring or not _is_title(rows[at], width, usual)), full[0])
    body = [rows[at] for at in full if at > first]
    top = _fitted(list(rows[first]), width, body)
    header = len(top) == width and _is_header(top, body, name, reading)
    titles = [" ".join(_filled(rows[at])) for at in present if at < first]
    if titles and not header and reading.header is None:
        _check_no_header_is_lost(rows[present[len(titles) - 1]], width, name)
    notes = []
    if titles:
        count = "the line" if len(titles) == 1 else f"{len(titles)} lines"
        notes.append(f"Passed over {count} above the table, starting {titles[0][:60]!r}.")
    data = body if header else [top, *body]
    numbers = (cells.number(cell) for row in voting(data, top if header else (), reading) for cell in sampled(row))
    mark = cells.file_mark(numbers, reading, None if commas_likely else cells.LIKELY_POINT)
    if mark == cells.COMMA and not reading.decimal:
        notes.append("Numbers have a decimal comma.")
    return Layout(first + header, width, tuple(map(cells.tidy, top)) if header else None, mark, tuple(notes))


def voting(rows: Sequence[Any], names: Row, reading: Reading) -> Sequence[Any]:
    """The cells that may show the file's decimal mark. A column that the model does not read has no say."""
    wanted = set(map(name_key, reading.names))
    places = [at for at, name in enumerate(names) if name_key(name) in wanted]
    return [[row[at] for at in places] for row in rows] if places else rows


def _check_no_header_is_lost(title: Row, width: int, name: str) -> None:
    """Bare commas inside numbers make every row longer than the header, which then looks like a title."""
    if len(_filled(title)) == len(title) >= max(3, width / 2):
        raise InputError(
            f"The first row of {name} has {len(title)} cells where the table has {width}; put quotation marks around "
            "cells that hold the separator, or if that row is a title, use --header no."
        )


def _fitted(top: list[str], width: int, body: list[Row]) -> list[str]:
    """A header with one cell for each column."""
    if len(top) == width - 1 and body and not any(map(is_value, top)):  # R names no column of row names.
        if not any(row[-1].strip() for row in body):
            return [*top, ""]
        return ["", *top] if len({row[0] for row in body}) == len(body) else top  # No two rows have one name.
    if len(top) == width + 1 and top[0].strip() == "#":  # NumPy writes its header as a comment.
        return top[1:]
    if len(top) == width + 1 and not top[-1].strip():
        return top[:-1]
    return [top[0].removeprefix("# "), *top[1:]]


def _is_title(row: Row, width: int, usual: int) -> bool:
    """A short or nearly empty row that starts with words. Anything that could be data is not a title."""
    filled = _filled(row)
    values = sum(map(is_value, sampled(filled)))
    if filled[0].lstrip().startswith(("#", "```", "sep=")) and len(filled) < usual:
        return True
    if len(row) > width + 1:
        return values == 0 and len(filled) != width
    over_row_names = len(row) == width == 2 and not row[0].strip()
    nearly_empty = 2 * len(filled) <= usual and not over_row_names
    short = len(row) < width - 1 or (len(row) == 1 < width and len(filled[0].split()) > 1)
    wordy = not is_value(filled[0]) and (values == 0 or (values == 1 and len(filled) + 1 < usual))
    return (nearly_empty or short) and wordy


def _is_header(top: Row, body: list[Row], name: str, reading: Reading) -> bool:
    """Each column votes, by whether its first cell is like the cells below it."""
    if reading.header is not None:
        return reading.header
    if len(top) > 2 and list(top) == ["", *map(str, range(len(top) - 1))]:  # pandas's default.
        return True
    known = set(map(name_key, reading.names))
    if 2 * sum(name_key(cell) in known for cell in top) > min(len(top), len(known)) > 0:
        return True
    words_over_numbers = repeated = unlike = fractions = 0
    numbers = []
    for cell, *column in zip(sampled(top), *map(sampled, body)):
        column = [each for each in column if not cells.is_missing(each)]
        if cells.is_missing(cell) or not column:
            continue
        if 2 * sum(map(is_value, column[:_CELLS_JUDGED])) <= len(column[:_CELLS_JUDGED]):
            keys = Counter(map(text_key, column))
            repeated += text_key(cell) in keys
            unlike += text_key(cell) not in keys and len(column) >= _ROWS_TO_COMPARE and 2 * len(keys) <= len(column)
        elif (found := cells.number(cell)) is not None:
            numbers.append(found.point)
            fractions += found.evidence is not None
        else:
            words_over_numbers += not cells.is_date(cell)
    counting = len(numbers) > 1 and not fractions and bool((np.diff(np.array(numbers, float)) == 1).all())
    if not body or not (words_over_numbers or numbers or repeated):
        return not any(map(is_value, top)) and not (known and not body)
    if words_over_numbers > repeated + fractions and (words_over_numbers >= len(numbers) or counting or unlike):
        return True
    numbered = counting and (len(numbers) > 2 or numbers[0] not in _NO_YEARS)
    if numbered and not repeated and (unlike or _has_fractions(body)):
        return True
    if repeated > words_over_numbers or not (words_over_numbers or (unlike and not known)):
        return False
    raise InputError(
        f"The first row of {name} ({', '.join(top[:3])[:60]}, …) may be a header or data; "
        "say which with --header yes or --header no."
    )


def _has_fractions(body: list[Row]) -> bool:
    found = [cells.number(cell) for row in body[:_CELLS_JUDGED] for cell in sampled(row)]
    return 2 * sum(each is not None and each.evidence is not None for each in found) > len(found)


def dataset_from_text(
    name: str, texts: list[Any], layout: Layout, reading: Reading, again: Callable[[int], Any]
) -> Dataset:
    """``texts`` holds an Arrow array for each column. ``again`` reads the strings of one that came as numbers."""
    if not texts or len(texts[0]) == 0:
        raise InputError(f"{name} has a header but no rows of data.")
    given = layout.names or ("",) * len(texts)

    def read(at: int) -> Column:
        title = given[at] or f"column {at + 1}"
        if texts[at].type == pa.string():
            return column_from_text(title, texts[at], layout.mark, reading)
        return numeric_column(title, floats(texts[at]), mark=layout.mark, typed=lambda: typed_cells(again(at), reading))

    places = range(len(texts))
    columns = in_parallel(read, places) if len(texts[0]) > _ROWS_FOR_THREADS else list(map(read, places))
    unnamed = [not each for each in given]
    return assembled(name, columns, unnamed, layout.names is not None, layout.notes)


def assembled(name: str, columns: list[Column], unnamed: list[bool], named: bool, notes: tuple[str, ...]) -> Dataset:
    """Leave out what is part of the page rather than the data: blank columns, and row numbers under no name."""
    kept = [at for at, column in enumerate(columns) if not (unnamed[at] and column.missing.all())]
    if named and len(kept) > 2 and (unnamed[kept[0]] or columns[kept[0]].name == "Unnamed: 0"):
        values = columns[kept[0]].values
        if len(np.unique(values)) == len(values) and (values % 1 == 0).all():
            kept, notes = kept[1:], (*notes, "The first column has no name and labels the rows, so it is not used.")
    columns = [columns[at] for at in kept]
    if not columns:
        raise InputError(f"{name} has no values.")
    check_names([column.name for column in columns], name)
    for column in columns:
        last = column.values[-1]
        text = column.categories[last] if column.categories and last >= 0 else ""
        enough_rows = len(column.values) - 1 > _ROWS_TO_COMPARE
        if _TOTAL.fullmatch(text_key(text)) and enough_rows and np.count_nonzero(column.values == last) == 1:
            raise InputError(f"The last row of {name} is a summary ({text!r}), not data; remove it.")
    return Dataset(name, tuple(columns), None, named, None, notes)
