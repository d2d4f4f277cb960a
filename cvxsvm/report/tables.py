"""Tables as files for other programs. Users' text in them stays text."""

import csv
import io
import math
import re
from collections.abc import Iterable, Sequence
from fractions import Fraction
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from cvxsvm.arrays import Array
from cvxsvm.errors import InputError
from cvxsvm.files.streams import FileName, replacing
from cvxsvm.report.page import as_float, is_short, visible

_NUMBER = re.compile(r"[+-]\d*\.?\d*(e[+-]?\d+)?", re.IGNORECASE)
_MARKDOWN = re.compile(r"[\\`*_{}\[\]()<>#!|~$&@:]")  # Each is ASCII punctuation, which a backslash makes plain.
_LATEX = {
    **{character: "\\" + character for character in "#$%&_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # After the end of a line, it would begin that command's option.
    "*": "{*}",
    "–": "--",
}
FORMATS = ("csv", "md", "tex")


def format_of(path: FileName, allowed: Sequence[str] = FORMATS) -> str:
    if (suffix := Path(path).suffix.lower().removeprefix(".")) not in allowed:
        raise InputError(f"This table's file must end in .{' or .'.join(allowed)}, and {str(path)!r} does not.")
    return suffix


def write(path: FileName, text: str) -> None:
    with replacing(path) as stream:
        stream.write(text.encode())


def as_csv(rows: Iterable[Sequence[Any]]) -> str:
    """Numbers keep every digit, and one that is missing or infinite is an empty cell."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([_cell(value) for value in row] for row in rows)
    return text.getvalue()


def columns_as_csv(names: Sequence[str], columns: Sequence[Array]) -> str:
    """The same from columns, of which only those that may hold text or a gap are looked through."""
    cells = [
        column.tolist() if column.dtype.kind in "fi" and np.isfinite(column).all() else map(_cell, column.tolist())
        for column in columns
    ]
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(chain([map(_cell, names)], zip(*cells)))
    return text.getvalue()


def _cell(value: Any) -> Any:
    if isinstance(value, Fraction):
        return str(value) if is_short(value) else _cell(as_float(value))
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, int) else _inert(str(value))


@lru_cache(maxsize=2048)  # Labels and roles repeat on every line.
def _inert(text: str) -> str:
    """An apostrophe keeps a spreadsheet from running text as a formula, also after a separator that it may split at."""
    if _NUMBER.fullmatch(text := visible(text)):
        return text
    return re.sub(r"(^|;)(?=[\s\"]*[=+\-@])", r"\1'", text)


def as_markdown(headers: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    def line(cells: Sequence[str]) -> str:
        return "| " + " | ".join(_MARKDOWN.sub(r"\\\g<0>", visible(cell)) for cell in cells) + " |\n"

    return line(headers) + "|" + "---|" * len(headers) + "\n" + "".join(map(line, rows))


def as_latex(headers: Sequence[str], rows: Sequence[Sequence[str]], alignment: str) -> str:
    """A ``tabular`` that needs no package."""

    def line(cells: Sequence[str]) -> str:
        return " & ".join("".join(_LATEX.get(each, each) for each in visible(cell)) for cell in cells) + r" \\"

    rule = r"\hline"
    lines = [rf"\begin{{tabular}}{{{alignment}}}", rule, line(headers), rule, *map(line, rows), rule, r"\end{tabular}"]
    return "\n".join(lines) + "\n"
