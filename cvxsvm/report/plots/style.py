"""What the pictures share: colours, markers, and text that stays text in any script."""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from matplotlib import font_manager
from matplotlib.ft2font import FT2Font

from cvxsvm.arrays import Array
from cvxsvm.errors import InputError
from cvxsvm.report.page import visible
from cvxsvm.report.rows.problem import task_name

# Okabe and Ito's palette, which colour-blind readers can tell apart. Shapes differ too.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#8C8C8C")
MARKERS = "o^sDv<"
INK, FAINT = "#222222", "#999999"
SIZE = 5.6, 4.6
_LONG_NUMBER = re.compile(r"\d+\.\d+(e[+-]\d+)?")
_BASE_FONT = "DejaVu Sans"


def axes(ax: Any) -> Any:
    if ax is None:
        from matplotlib import pyplot

        _, ax = pyplot.subplots(figsize=SIZE, layout="constrained")
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def look(number: int) -> dict[str, Any]:
    return {"color": COLOURS[number % len(COLOURS)], "marker": MARKERS[number % len(MARKERS)]}


@cache
def _font_with(character: str) -> str | None:
    for path, covered in _fonts():
        if ord(character) in covered:
            return _registered(path)
    return None


_seen: list[tuple[str, frozenset[int]]] = []


def _fonts() -> Any:
    """Each installed font and its characters, the likeliest first, opened only as far as needed."""
    yield from list(_seen)
    for path in _font_files()[len(_seen) :]:
        try:
            font = FT2Font(path)
            _seen.append((path, frozenset(font.get_charmap() if font.scalable else ())))
        except OSError, RuntimeError:
            _seen.append((path, frozenset()))
        yield _seen[-1]


@cache
def _font_files() -> list[str]:
    def unlikely(path: str) -> tuple[bool, bool, str]:
        return (
            any(word in path.lower() for word in ("bold", "italic", "light", "lastresort")),
            "sans" not in path.lower(),
            path,
        )

    return [str(font_manager.findfont(_BASE_FONT)), *sorted(font_manager.findSystemFonts(), key=unlikely)]


@cache
def _registered(path: str) -> str:
    font_manager.fontManager.addfont(path)
    return FT2Font(path).family_name


def short(text: Any, most: int = 32) -> str:
    text = visible(str(text))
    return text if len(text) <= most else text[: most - 1] + "…"


def literal(artist: Any) -> None:
    """Show a Text as it is: no mathematics, and for each character an installed font or else its code."""
    text = artist.get_text()
    fonts = {character: _font_with(character) for character in dict.fromkeys(text) if not character.isascii()}
    shown = "".join(each if fonts.get(each, True) else f"U+{ord(each):04X}" for each in text)
    artist.set(
        text=shown,
        parse_math=False,
        usetex=False,
        fontfamily=list(dict.fromkeys([_BASE_FONT, *filter(None, fonts.values())])),
    )


def finish(ax: Any, title: str, names: Sequence[str], entries: Sequence[tuple[Any, str]] = (), columns: int = 3) -> Any:
    """Label the axes, with the legend below them so that it hides nothing."""
    texts = [ax.set_title(title, fontsize=11), ax.set_xlabel(names[0]), ax.set_ylabel(names[1])]
    if entries:
        columns = min(columns, max(1, 72 // (max(len(label) for _, label in entries) + 5)))
        legend = ax.legend(
            [handle for handle, _ in entries],
            ["-"] * len(entries),
            loc="upper center",
            bbox_to_anchor=(0.5, 0),
            borderaxespad=4.6,
            ncols=columns,
            frameon=False,
            fontsize=8.5,
        )
        for text, (_, label) in zip(legend.get_texts(), entries):  # Set afterwards, or a leading _ would hide it.
            text.set_text(label)
            texts.append(text)
    for text in texts:
        literal(text)
    return ax


def thinned(rows: Array, most: int) -> Array:
    return rows if len(rows) <= most else np.sort(np.random.default_rng(0).choice(rows, most, replace=False))


def dot_size(count: int) -> float:
    return float(np.clip(340 / np.sqrt(count), 7, 70))


def chosen_task(result: Any, task: int | None) -> tuple[int, Any, str]:
    """A task's number, its result, and a line that names it when there are others. By default, the hardest."""
    if task is None:
        task = int(np.argmax([each.objective if each.reached else -np.inf for each in result.tasks]))
    suffix = (
        f"\n{short(task_name(result.problem, task), 40)} (1 of {len(result.tasks)} tasks)"
        if len(result.tasks) > 1
        else ""
    )
    return task, result.tasks[task], suffix


def setting(problem: Any) -> str:
    """A line for a title, which names the kernel and C."""
    kernel = _LONG_NUMBER.sub(lambda number: f"{float(number[0]):.3g}", str(problem.kernel)).replace("gamma=", "γ = ")
    parts = [short(kernel, 40) if "(" in kernel else f"{short(kernel, 40)} kernel"]
    parts += [] if problem.loss.has_hard_margin else [str(problem.loss)]
    parts += [f"C = {problem.C:g}".replace("inf", "∞")] if problem.loss.takes_C else []
    return "\n" + short(", ".join(parts), 64)


def certificate_of(task: Any) -> Any:
    if task.certificate is None:
        raise InputError("There is no solution to draw.")
    return task.certificate
