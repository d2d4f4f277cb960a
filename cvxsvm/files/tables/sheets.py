"""What the workbook reader does not tell: how far a sheet reaches, and which formulas have no stored value."""

import re
from collections.abc import Iterator

from cvxsvm.errors import InputError
from cvxsvm.files.streams import open_zip

MAX_SHEET_CELLS = 50_000_000
_SHEET = re.compile(r"xl/worksheets/[^/]+\.xml")
_TAG = rb"(?:\w+:)?"  # Some writers put the namespace before each tag.
_PLACE = rb'(?>[^<>]*?\br="([A-Z]{1,3})(\d{1,9})")[^<>]*+'  # Among a cell's attributes, which come in any order.
# A cell that has only a format has no child.
_FILLED = re.compile(rb"<%bc %b(?<!/)><%b[vfi]" % (_TAG, _PLACE, _TAG))
_FORMULA = rb"<%bf[^<>]*>(?:[^<]*</%bf>)?" % (_TAG, _TAG)
_NO_VALUE = rb"(?:<%bv ?/>|<%bv></%bv>)?" % (_TAG, _TAG, _TAG)
# A formula whose result is an empty text has the type "str".
_UNCACHED = re.compile(rb'<%bc (?![^<>]*t="str")%b>%b%b</%bc>' % (_TAG, _PLACE, _FORMULA, _NO_VALUE, _TAG))


def sheet_texts(data: bytes, name: str) -> Iterator[bytes]:
    """The XML of each sheet. The old .xls format has none."""
    if data.startswith(b"PK"):
        with open_zip(data, name) as archive:
            yield from map(archive.read, filter(_SHEET.fullmatch, archive.namelist()))


def check_reach(sheet: bytes, name: str) -> None:
    """The reader makes room for the whole rectangle that the filled cells span, whatever size the sheet states."""
    columns, last = {b"A"}, b"1"
    for cell in _FILLED.finditer(sheet):  # Row by row.
        columns.add(cell[1])
        last = cell[2]
    letters = max(columns, key=_column)
    if _column(letters) * int(last) > MAX_SHEET_CELLS:
        raise InputError(
            f"A sheet of {name} reaches the cell {(letters + last).decode()}, "
            f"and the limit is {MAX_SHEET_CELLS:,} cells; clear stray cells or save it as CSV."
        )


def uncached_formulas(sheet: bytes) -> list[tuple[int, int, str]]:
    """The row and the column, from 0, and the name of each such cell. They read as empty."""
    found = _UNCACHED.findall(sheet) if b"<f" in sheet or b":f" in sheet else []
    return [(int(row) - 1, _column(letters) - 1, (letters + row).decode()) for letters, row in found]


def _column(letters: bytes) -> int:
    """A is 1."""
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(letters[::-1]))
