"""Tables whose cells carry their types: Excel workbooks, Parquet files and data frames."""

import io
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cvxsvm.data.dataset import Column, Dataset, check_names
from cvxsvm.data.labels import brief_list
from cvxsvm.data.spellings import name_key
from cvxsvm.errors import InputError
from cvxsvm.files.reading import Reading
from cvxsvm.files.streams import MAX_UNPACKED, damage_as
from cvxsvm.files.tables import cells
from cvxsvm.files.tables.columns import (
    cell_text,
    column_from_text,
    column_from_values,
    floats,
    numeric_column,
    typed_cells,
)
from cvxsvm.files.tables.layout import SAMPLE_ROWS, assembled, check_table_width, find_layout, voting
from cvxsvm.files.tables.sheets import check_reach, sheet_texts, uncached_formulas
from cvxsvm.options import MEGABYTE

MAX_PARQUET_CELLS = 1_000_000_000
_TEXT_TYPES = pa.string(), pa.large_string(), pa.binary(), pa.large_binary()
_TICKS_IN_A_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}


def read_workbook(data: bytes, name: str, reading: Reading) -> Dataset:
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    with damage_as(f"{name} is damaged, has a password, or is an archive but no workbook."):
        formulas = []
        for text in sheet_texts(data, name):
            check_reach(text, name)
            formulas += uncached_formulas(text)
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        names = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
        if reading.sheet is not None:
            names = [each for each in book.sheet_names if name_key(each) == name_key(reading.sheet)]
        sheets = [book.get_sheet_by_name(each, load_merged_cells=False) for each in names]
    if not book.sheet_names:
        raise InputError(f"{name} has no sheets.")
    tables = [sheet for sheet in sheets if sheet.height > 3 and sheet.width > 1] or [s for s in sheets if s.height]
    if len(tables) != 1:
        found = "several sheets with tables" if tables else "no such sheet with data" if reading.sheet else "no data"
        raise InputError(f"{name} has {found}; choose among {brief_list(book.sheet_names)} with --sheet.")
    rows = [row for row in tables[0].to_python() if any(str(cell).strip() for cell in row)]
    layout = find_layout([list(map(cell_text, row)) for row in rows[:SAMPLE_ROWS]], name, reading)
    if layout.start >= len(rows):
        raise InputError(f"{name} has a header but no rows of data.")
    given = layout.names or ("",) * layout.width
    # Only text cells say anything about the decimal mark of other text cells.
    sample = voting(rows[layout.start : SAMPLE_ROWS], layout.names or (), reading)
    typed = (cells.number(cell) for row in sample for cell in row if isinstance(cell, str))
    mark = cells.file_mark(typed, reading, cells.LIKELY_POINT)
    columns = [
        column_from_values(given[at] or f"column {at + 1}", values, mark, reading)
        for at, values in enumerate(zip(*rows[layout.start :]))
    ]
    for at, doubt in _doubts(formulas, tables[0], name, alone=len(book.sheet_names) == 1).items():
        columns[at] = Column(columns[at].name, np.zeros(len(columns[at].values)), doubt=doubt)
    notes = (f"Read the sheet {tables[0].name!r}.",) * (len(book.sheet_names) > 1) + layout.notes
    return assembled(name, columns, [not each for each in given], layout.names is not None, notes)


def _doubts(formulas: list[tuple[int, int, str]], sheet: Any, name: str, *, alone: bool) -> dict[int, str]:
    """For each column of ``sheet`` that has one of those formulas. Unless it is ``alone``, they may be another's."""
    doubts: dict[int, str] = {}
    (top, left), table = sheet.start, sheet.to_python() if formulas else []
    for row, column, cell in formulas:
        inside = 0 <= row - top < len(table) and 0 <= column - left < len(table[0])
        doubt = f"The formula in cell {cell} of {name} has no stored value; open the file in a spreadsheet and save it."
        if inside and table[row - top][column - left] == "":
            doubts.setdefault(column - left, doubt)
        elif alone:
            raise InputError(doubt)
    return doubts


def read_parquet(data: bytes, name: str, reading: Reading) -> Dataset:
    import pyarrow.parquet as pq

    with damage_as(f"{name} is a Parquet file, but it is damaged or cut short."):
        file = pq.ParquetFile(pa.BufferReader(data))
        check_table_width(file.metadata.num_columns, name)
        if file.metadata.num_rows * file.metadata.num_columns > MAX_PARQUET_CELLS:
            raise InputError(f"{name} holds more than {MAX_PARQUET_CELLS:,} cells, which is the limit.")
        schema = file.schema_arrow
        texts = [field.name for field in schema if field.type in _TEXT_TYPES]
        table = pq.ParquetFile(pa.BufferReader(data), metadata=file.metadata, read_dictionary=texts).read()
        table.validate(full=True)
        if _bytes_of_text(table) > MAX_UNPACKED:
            raise InputError(f"The text in {name} unpacks to more than {MAX_UNPACKED // MEGABYTE:,} MB, the limit.")
        return from_arrow(table.cast(schema), name, reading)  # Names and pandas's description are decoded only here.


def _bytes_of_text(table: Any) -> int:
    """Once each row has its own copy. The file stores a repeated text only once."""
    coded = (column for column in table.columns if getattr(column.type, "value_type", None) in _TEXT_TYPES)
    chunks = (chunk for column in coded if pa.types.is_dictionary(column.type) for chunk in column.chunks)
    return sum(pc.sum(pc.binary_length(chunk.dictionary).take(chunk.indices)).as_py() or 0 for chunk in chunks)


def from_frame(frame: Any, reading: Reading) -> Dataset:
    check_names(list(map(str, frame.columns)), "The table")
    try:
        table = pa.table(frame)
    except (pa.ArrowException, TypeError, ValueError) as error:
        raise InputError(f"The table cannot be read: {error}") from None
    return from_arrow(table, "the table", reading)


def from_arrow(table: Any, name: str, reading: Reading) -> Dataset:
    if table.num_rows == 0:
        raise InputError(f"{name} has no rows.")
    metadata = table.schema.pandas_metadata or {}
    index = {each for each in metadata.get("index_columns", ()) if isinstance(each, str)}
    # Parquet stores a Categorical of numbers as plain numbers, and only pandas's own description tells.
    nominal = {
        each.get("field_name") for each in metadata.get("columns", ()) if each.get("pandas_type") == "categorical"
    }
    named = [pair for pair in zip(table.column_names, table.columns) if not pair[0].startswith("__index_level_")]
    named.sort(key=lambda pair: pair[0] in index)
    columns = []
    for title, array in named:
        coded = pa.types.is_dictionary(array.type)
        column = _from_arrow(cells.tidy(title), _decoded(array) if coded else array, reading)
        columns.append(replace(column, nominal=True) if coded or title in nominal else column)
    row_labels = [title for title, _ in named if title in index]
    notes = (f"The index {brief_list(row_labels)} labels the rows, so it is no feature.",) if row_labels else ()
    return replace(assembled(name, columns, [False] * len(columns), True, notes), row_labels=len(row_labels))


def _decoded(array: Any) -> Any:
    """A Categorical's own values. The intervals of ``pandas.cut`` become their usual text."""
    array = array.unify_dictionaries().combine_chunks()
    values = array.dictionary
    if pa.types.is_struct(getattr(values.type, "storage_type", values.type)) and hasattr(values.type, "closed"):
        start = "[" if values.type.closed in ("left", "both") else "("
        end = "]" if values.type.closed in ("right", "both") else ")"
        values = pa.array([f"{start}{each['left']}, {each['right']}{end}" for each in values.storage.to_pylist()])
    elif pa.types.is_string_view(values.type):  # Polars's, which Arrow cannot index.
        values = values.cast(pa.large_string())
    return values.take(array.indices)


def _from_arrow(name: str, array: Any, reading: Reading) -> Column:
    kind = array.type
    if pa.types.is_duration(kind):
        ticks = floats(array.cast(pa.int64()).cast(pa.float64(), safe=False))
        # In days, as in a spreadsheet, whatever unit it is stored in. Models of format 1 were trained on that unit.
        return numeric_column(name, ticks if reading.version == 1 else ticks / _TICKS_IN_A_SECOND[kind.unit] / 86_400)
    if pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_decimal(kind):
        if reading.na:
            stored = column_from_text(name, array.cast(pa.string()), cells.POINT, replace(reading, decimal=cells.POINT))
            return replace(stored, notation=None)
        typed = (lambda: typed_cells(array.cast(pa.string()), reading)) if pa.types.is_integer(kind) else None
        return numeric_column(name, floats(array.cast(pa.float64(), safe=False)), typed=typed)
    if pa.types.is_boolean(kind):
        return column_from_values(name, array.to_pylist(), None, reading)
    try:
        texts = array.cast(pa.string())
    except pa.ArrowException:
        return Column(name, np.zeros(len(array)), doubt=f"The column {name!r} holds {kind} values; use --drop.")
    return column_from_text(name, texts, cells.file_mark((), reading, cells.LIKELY_POINT), reading)
