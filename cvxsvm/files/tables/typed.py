"""Tables whose cells carry their types: Excel workbooks, Parquet files and data frames."""

from __future__ import annotations

import io
import re
import zipfile
from datetime import date
from typing import Any

import numpy as np
import pyarrow as pa

from cvxsvm.data.dataset import Column, Dataset, name_key, text_key
from cvxsvm.data.labels import brief_list
from cvxsvm.errors import InputError
from cvxsvm.files.reading import Reading
from cvxsvm.files.streams import open_zip
from cvxsvm.files.tables import cells
from cvxsvm.files.tables.columns import column_from_text, floats, numeric_column
from cvxsvm.files.tables.layout import SAMPLE_ROWS, assembled, find_layout

MAX_SHEET_CELLS = 50_000_000
MAX_PARQUET_CELLS = 1_000_000_000


def read_workbook(data: bytes, name: str, reading: Reading) -> Dataset:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        if data.startswith(b"PK"):
            _check_sheet_sizes(data, name)
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        names = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
        if reading.sheet is not None:
            names = [each for each in book.sheet_names if name_key(each) == name_key(reading.sheet)]
        sheets = [book.get_sheet_by_name(each, load_merged_cells=False) for each in names]
    except (CalamineError, zipfile.BadZipFile, OSError) as error:
        raise InputError(f"{name} is not a workbook that can be read: {error}.") from None
    tables = [sheet for sheet in sheets if sheet.height > 3 and sheet.width > 1] or [s for s in sheets if s.height]
    if len(tables) != 1:
        found = "several sheets with tables" if tables else "no such sheet with data" if reading.sheet else "no data"
        raise InputError(f"{name} has {found}; choose among {brief_list(book.sheet_names)} with --sheet.")
    rows = [row for row in tables[0].to_python() if any(str(cell).strip() for cell in row)]
    layout = find_layout([list(map(_text, row)) for row in rows[:SAMPLE_ROWS]], name, reading)
    if layout.start >= len(rows):
        raise InputError(f"{name} has a header but no rows of data.")
    given = layout.names or ("",) * layout.width
    # Only text cells say anything about the decimal mark of other text cells.
    typed = (cells.number(cell) for row in rows[layout.start : SAMPLE_ROWS] for cell in row if isinstance(cell, str))
    mark = reading.decimal or cells.decimal_mark(typed) or cells.LIKELY_POINT
    columns = [
        _from_values(given[at] or f"column {at + 1}", values, mark, reading)
        for at, values in enumerate(zip(*rows[layout.start :]))
    ]
    notes = (f"Read the sheet {tables[0].name!r}.",) * (len(book.sheet_names) > 1) + layout.notes
    return assembled(name, columns, [not each for each in given], layout.names is not None, notes)


def _check_sheet_sizes(data: bytes, name: str) -> None:
    """The reader makes room for the whole rectangle that a sheet's cells span."""
    with open_zip(data, name) as archive:
        for entry in filter(re.compile(r"xl/worksheets/[^/]+\.xml").fullmatch, archive.namelist()):
            with archive.open(entry) as sheet:
                corner = re.search(rb'<dimension ref="[A-Z]+\d+:([A-Z]{1,3})(\d{1,9})"', sheet.read(4096))
            if (
                corner
                and int(corner[2]) * sum((c - 64) * 26**p for p, c in enumerate(corner[1][::-1])) > MAX_SHEET_CELLS
            ):
                raise InputError(
                    f"A sheet of {name} reaches the cell {(corner[1] + corner[2]).decode()}, "
                    f"and the limit is {MAX_SHEET_CELLS:,} cells; clear stray cells or save it as CSV."
                )


def _text(value: Any) -> str:
    if value is None or value != value:
        return ""
    return value.isoformat() if isinstance(value, date) else text_key(value) if isinstance(value, float) else str(value)


def _from_values(name: str, values: Any, mark: str, reading: Reading) -> Column:
    if not reading.na and all(type(value) in (float, int) for value in values):
        return numeric_column(name, np.array(values, dtype=float))
    # With an exponent, a true number reads the same under either decimal mark.
    texts = [f"{value:.17e}" if type(value) is float and value % 1 else _text(value) for value in values]
    return column_from_text(name, pa.array(texts, pa.string()), mark, reading)


def read_parquet(data: bytes, name: str, reading: Reading) -> Dataset:
    import pyarrow.parquet as pq

    try:
        file = pq.ParquetFile(pa.BufferReader(data))
        if file.metadata.num_rows * file.metadata.num_columns > MAX_PARQUET_CELLS:
            raise InputError(f"{name} holds more than {MAX_PARQUET_CELLS:,} cells, which is the limit.")
        table = file.read()
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{name} is not a Parquet file that can be read: {error}") from None
    return from_arrow(table, name, reading)


def from_frame(frame: Any, reading: Reading) -> Dataset:
    try:
        return from_arrow(pa.table(frame), "the table", reading)
    except (pa.ArrowException, TypeError) as error:
        raise InputError(f"The table cannot be read: {error}") from None


def from_arrow(table: Any, name: str, reading: Reading) -> Dataset:
    if table.num_rows == 0:
        raise InputError(f"{name} has no rows.")
    # pandas stores its row labels last, where they would be taken for the target.
    index = [each for each in (table.schema.pandas_metadata or {}).get("index_columns", ()) if isinstance(each, str)]
    named = sorted(zip(table.column_names, table.columns), key=lambda pair: pair[0] not in index)
    columns = [
        _from_arrow(cells.tidy(title), array, reading)
        for title, array in named
        if not title.startswith("__index_level_")
    ]
    return assembled(name, columns, [False] * len(columns), True, ())


def _from_arrow(name: str, array: Any, reading: Reading) -> Column:
    kind = array.type
    if not reading.na and (pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_decimal(kind)):
        return numeric_column(name, floats(array.cast(pa.float64(), safe=False)))
    if pa.types.is_boolean(kind):
        return _from_values(name, array.to_pylist(), cells.POINT, reading)
    try:
        texts = array.cast(pa.string())
    except pa.ArrowException:
        return Column(name, np.zeros(len(array)), doubt=f"The column {name!r} holds {kind} values; use --drop.")
    return column_from_text(name, texts, reading.decimal or cells.LIKELY_POINT, reading)
