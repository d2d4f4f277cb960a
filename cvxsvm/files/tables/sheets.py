"""What the workbook reader does not tell: how far a sheet reaches, and which formulas have no stored value."""

from __future__ import annotations

import re

from cvxsvm.errors import InputError
from cvxsvm.files.streams import open_zip

MAX_SHEET_CELLS = 50_000_000
_SHEET = re.compile(r"xl/worksheets/[^/]+\.xml")
_STATED_CORNER = re.compile(rb'<dimension ref="[A-Z]+\d+:([A-Z]{1,3})(\d{1,9})"')
_FILLED = re.compile(rb'<c r="([A-Z]{1,3})(\d{1,9})"[^<>]*(?<!/)><[vfi]')  # A cell that has only a format has no child.
# A formula whose result is an empty text has the type "str".
_UNCACHED = re.compile(
    rb'<c r="([A-Z]{1,3})(\d{1,9})"(?![^<>]*t="str")[^<>]*><f[^<>]*>(?:[^<]*</f>)?(?:<v ?/>|<v></v>)?</c>'
)


def check_sizes(data: bytes, name: str) -> None:
    """The reader makes room for the whole rectangle that a sheet's filled cells span."""
    with open_zip(data, name) as archive:
        for entry in filter(_SHEET.fullmatch, archive.namelist()):
            with archive.open(entry) as sheet:
                corner = _STATED_CORNER.search(sheet.read(4096))
            if corner is None or _column(corner[1]) * int(corner[2]) <= MAX_SHEET_CELLS:
                continue
            letters, last = b"", 0
            for cell in _FILLED.finditer(archive.read(entry)):
                letters, last = max(letters, cell[1], key=lambda each: (len(each), each)), max(last, int(cell[2]))
            if _column(letters) * last > MAX_SHEET_CELLS:
                raise InputError(
                    f"A sheet of {name} reaches the cell {letters.decode()}{last}, "
                    f"and the limit is {MAX_SHEET_CELLS:,} cells; clear stray cells or save it as CSV."
                )


def uncached_formulas(data: bytes, name: str) -> list[tuple[int, int, str]]:
    """The row and the column, from 0, and the name of each such cell in any sheet. They read as empty."""
    found = []
    with open_zip(data, name) as archive:
        for entry in filter(_SHEET.fullmatch, archive.namelist()):
            sheet = archive.read(entry)
            for letters, row in _UNCACHED.findall(sheet) if b"<f" in sheet else ():
                found.append((int(row) - 1, _column(letters) - 1, (letters + row).decode()))
    return found


def _column(letters: bytes) -> int:
    """A is 1."""
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(letters[::-1]))
