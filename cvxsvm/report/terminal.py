"""Pages in the terminal. Every cell goes in as Text, so nothing in it is read as markup."""

import io
from typing import IO, Any

from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from cvxsvm.report.page import Mark, Section, visible
from cvxsvm.report.rows import page_of
from cvxsvm.report.spelling import readable

_STYLES = {"good": "green", "bad": "bold red", "unsure": "yellow"}
_WIDTH = 110


def rendered(result: Any, stream: IO[str]) -> str:
    """The text to write, in the width, colours and encoding that suit ``stream``."""
    # Rich writes to its file even while it captures, so it gets one that is only like the stream.
    alike = io.TextIOWrapper(io.BytesIO(), getattr(stream, "encoding", None) or "utf-8")
    console = Console(file=alike, highlight=False, force_jupyter=False, force_terminal=stream.isatty())
    if not console.is_terminal:
        console.width = _WIDTH
    page = page_of(result)
    with console.capture() as captured:
        if page.verdict is not None:
            console.print(
                Text.assemble(
                    (page.verdict.upper(), f"bold {_STYLES[page.verdict.tone]}"), "  ", _shown(page.summary, console)
                )
            )
        for caution in page.cautions:
            console.print(Text.assemble(("CAUTION", f"bold {_STYLES['unsure']}"), "  ", _shown(caution, console)))
        for number, section in enumerate(page.sections):
            if number or page.verdict is not None:
                console.print()
            _section(console, section)
    return "".join(line.rstrip() + "\n" for line in captured.get().splitlines())


def plain_text(result: Any) -> str:
    return rendered(result, io.StringIO()).rstrip()


def _shown(text: str, console: Console) -> str:
    """Spelt out before the columns are measured, so that they still line up."""
    return readable(visible(text), console.encoding)


def _section(console: Console, section: Section) -> None:
    console.print(Text(_shown(section.title, console), "bold"))
    if section.rows:
        table = Table(
            box=None, show_header=bool(section.headers), header_style="dim", pad_edge=False, padding=(0, 2, 0, 0)
        )
        for at, header in enumerate(section.headers or [""] * len(section.rows[0])):
            short = all(len(_shown(row[at], console)) <= (18 if section.headers else 26) for row in section.rows)
            table.add_column(
                Text(_shown(header, console)),
                overflow="fold",
                no_wrap=short and console.width >= 80 and len(header) <= 12,
            )
        for row in section.rows:
            table.add_row(
                *(Text(_shown(cell, console), _STYLES[cell.tone] if isinstance(cell, Mark) else "") for cell in row)
            )
        console.print(Padding(table, (0, 0, 0, 2), expand=False))
    for note in section.notes:
        console.print(Padding(Text(_shown(note, console)), (0, 0, 0, 2), expand=False))
