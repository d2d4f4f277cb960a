"""Pages in the terminal. Every cell goes in as Text, so nothing in it is read as markup."""

from __future__ import annotations

import io
from typing import IO, Any

from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from cvxsvm.report.page import Mark, Section, visible
from cvxsvm.report.rows import page_of

_STYLES = {"good": "green", "bad": "bold red", "unsure": "yellow"}
_WIDTH = 110


def show(result: Any, stream: IO[str]) -> None:
    console = Console(
        file=stream, highlight=False, force_jupyter=False, force_terminal=None if stream.isatty() else False
    )
    if not console.is_terminal:
        console.width = _WIDTH
    page = page_of(result)
    with console.capture() as captured:
        if page.verdict is not None:
            console.print(
                Text.assemble((page.verdict.upper(), f"bold {_STYLES[page.verdict.tone]}"), "  ", visible(page.summary))
            )
        for number, section in enumerate(page.sections):
            if number or page.verdict is not None:
                console.print()
            _section(console, section)
    stream.write("".join(line.rstrip() + "\n" for line in captured.get().splitlines()))


def plain_text(result: Any) -> str:
    stream = io.StringIO()
    show(result, stream)
    return stream.getvalue().rstrip()


def _section(console: Console, section: Section) -> None:
    console.print(Text(visible(section.title), "bold"))
    if section.rows:
        table = Table(
            box=None, show_header=bool(section.headers), header_style="dim", pad_edge=False, padding=(0, 2, 0, 0)
        )
        for at, header in enumerate(section.headers or [""] * len(section.rows[0])):
            short = all(len(row[at]) <= (18 if section.headers else 26) for row in section.rows)
            table.add_column(
                Text(visible(header)), overflow="fold", no_wrap=short and console.width >= 80 and len(header) <= 12
            )
        for row in section.rows:
            table.add_row(*(Text(visible(cell), _STYLES[cell.tone] if isinstance(cell, Mark) else "") for cell in row))
        console.print(Padding(table, (0, 0, 0, 2), expand=False))
    for note in section.notes:
        console.print(Padding(Text(visible(note)), (0, 0, 0, 2), expand=False))
