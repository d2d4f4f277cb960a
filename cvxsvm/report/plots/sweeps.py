"""The path over C, and the tuning grid."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator

from cvxsvm.errors import InputError
from cvxsvm.report.plots import style
from cvxsvm.report.plots.style import INK, short

_QUANTITIES: dict[str, tuple[str, str, dict[str, Any]]] = {
    "support": (
        "Support vectors and errors",
        "rows",
        {
            "support vectors": lambda p: len(p.support),
            "of which bound": lambda p: p.bound,
            "training errors": lambda p: p.errors,
        },
    ),
    "changes": (
        "Support vectors entering and leaving",
        "rows, since the last C",
        {"entered": lambda p: len(p.entered), "left": lambda p: len(p.left)},
    ),
    "objective": ("Optimal value", "½‖w‖² + CΣξ", {"objective": lambda p: p.objective}),
    "margin": ("Width of the margin", "1/‖w‖", {"margin": lambda p: p.margin}),
}


def path(result: Any, ax: Any = None, *, show: str = "support") -> Any:
    """``show`` is "support", "changes", "objective" or "margin". Tasks are summed, but for the narrowest margin."""
    if show not in _QUANTITIES:
        raise InputError(f"show must be one of {', '.join(_QUANTITIES)}, not {show!r}.")
    ax, (title, unit, measures), entries = style.axes(ax), _QUANTITIES[show], []
    Cs, start = [point.C for point in result.begun[0].points], int(show == "changes")
    for number, (name, measure) in enumerate(measures.items()):
        values = np.array([list(map(measure, task.points)) for task in result.begun], dtype=float)
        values = values.min(axis=0) if show == "margin" else values.sum(axis=0)
        entries.append((ax.plot(Cs[start:], values[start:], markersize=4, **style.look(number))[0], name))
    entries = entries if len(entries) > 1 else []
    if (
        all(task.hard_from for task in result.begun)
        and (hard := max(task.hard_from for task in result.begun)) <= Cs[-1]
    ):
        entries.append((ax.axvline(hard, color=INK, linestyle=":"), f"hard from C = {hard:.3g}"))
    ax.set(xscale="log", yscale="log" if len(measures) == 1 and values.max() > 30 * values.min() else "linear")
    if len(measures) > 1:
        ax.yaxis.set_major_locator(MaxNLocator(integer=True))
    if len(result.begun) > 1:
        title += f", over {len(result.begun)} tasks"
    return style.finish(ax, title, ("C", unit), entries, 2)


def tuning(result: Any, ax: Any = None) -> Any:
    """The mean cross-validated score at each point of the grid."""
    ax, means, name = style.axes(ax), result.scores.mean(axis=2), short(result.scoring)
    across, (best_C, best_gamma) = np.argsort(result.Cs), result.best
    Cs, title = np.array(result.Cs)[across], f"Cross-validated {name}"
    if len(result.gammas) == 1:
        errors = result.scores[across, 0].std(axis=1) / np.sqrt(max(result.scores.shape[2] - 1, 1))
        line = ax.errorbar(Cs, means[across, 0], errors, capsize=3, **style.look(0))
        best = ax.scatter(result.Cs[best_C], result.best_score, s=200, facecolors="none", edgecolors=INK, zorder=4)
        ax.set_xscale("log")
        return style.finish(ax, title, ("C", name), [(line, "mean and standard error"), (best, "best")])
    up = np.argsort(result.gammas)
    table = means[across][:, up].T
    image = ax.imshow(table, origin="lower", aspect="auto", cmap="cividis")
    if table.size <= 100:
        for (row, column), score in np.ndenumerate(table):
            light = not image.norm(score) < 0.5
            ax.text(
                column,
                row,
                f"{score:.3f}",
                ha="center",
                va="center",
                fontsize=9 if len(Cs) < 8 else 7,
                color=INK if light else "white",
            )
    else:
        ax.figure.colorbar(image, ax=ax)
    corner = across.tolist().index(best_C) - 0.5, up.tolist().index(best_gamma) - 0.5
    best = ax.add_patch(
        Rectangle(corner, 1, 1, fill=False, edgecolor=style.COLOURS[5], linewidth=3, clip_on=False, zorder=4)
    )
    for axis, values in ((ax.xaxis, Cs), (ax.yaxis, np.array(result.gammas)[up])):
        places = range(0, len(values), math.ceil(len(values) / 8))
        axis.set_ticks(places, [f"{values[place]:g}" for place in places])
    return style.finish(ax, title, ("C", "γ"), [(best, "best")])
