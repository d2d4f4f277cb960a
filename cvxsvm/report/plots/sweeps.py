"""The path over C or ν, the tuning grid, and a benchmark's profile."""

import math
from typing import Any

import numpy as np
from matplotlib.patches import Rectangle
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

from cvxsvm.errors import InputError
from cvxsvm.losses import Kind, Loss
from cvxsvm.report.plots import style
from cvxsvm.report.plots.style import INK, short

_LINES = "-", "--", ":"  # For when the colours run out.
_SYMBOLS = {"C": "C", "nu": "ν"}
_LOGARITHMIC_RANGE = 30  # Of a quantity's largest value over its least.
# Each picture's title, its unit, and its lines.
_QUANTITIES: dict[str, tuple[str, str, dict[str, Any]]] = {
    "objective": ("Optimal value", "objective", {"objective": lambda p: p.objective}),
    "margin": ("Width of the margin", "margin", {"margin": lambda p: p.margin}),
    "rmse": ("Training error", "root mean squared error", {"rmse": lambda p: p.rmse}),
    "support": (
        "Support vectors",
        "rows",
        {
            "support vectors": lambda p: len(p.support),
            "of which bound": lambda p: p.bound,
            "training errors": lambda p: p.errors,
        },
    ),
    "changes": (
        "Support vectors entering and leaving",
        "rows, since the last point",
        {"entered": lambda p: len(p.entered), "left": lambda p: len(p.left)},
    ),
}


def shown_for(loss: Loss) -> list[str]:
    """The quantities that a path under this loss has."""
    own = {"margin": Kind.CLASSES, "rmse": Kind.NUMBERS}
    return [name for name in _QUANTITIES if own.get(name, loss.kind) is loss.kind]


def path(result: Any, ax: Any = None, *, show: str = "support") -> Any:
    """``show`` is "support", "changes", "objective", and "margin" for classes or "rmse" for numbers.

    Tasks are summed, but for the narrowest margin.
    """
    loss, along = result.problem.loss, result.values
    if show not in shown_for(loss):
        raise InputError(f"show must be one of {', '.join(shown_for(loss))}, not {show!r}.")
    ax, (title, unit, measures), entries = style.axes(ax), _QUANTITIES[show], []
    start, counts = int(show == "changes"), len(measures) > 1
    for number, (name, measure) in enumerate(measures.items()):
        if measure(result.begun[0].points[0]) is None:
            continue
        values = np.array([list(map(measure, task.points)) for task in result.begun], dtype=float)
        values = values.min(axis=0) if show == "margin" else values.sum(axis=0)
        line = ax.plot(along[start:], values[start:], markersize=4, **style.look(number))[0]
        entries.append((line, name.replace("errors", "outliers") if loss.kind is Kind.OUTLIERS else name))
    entries = entries if counts else []
    hard = [task.hard_from for task in result.begun]
    if all(hard) and max(hard) <= along[-1]:
        entries.append((ax.axvline(max(hard), color=INK, linestyle=":"), f"hard from C = {max(hard):.3g}"))
    wide = not counts and values.max() > _LOGARITHMIC_RANGE * values.min() > 0
    ax.set(xscale="log" if loss.takes_C else "linear", yscale="log" if wide else "linear")
    if counts:
        ax.yaxis.set_major_locator(MaxNLocator(integer=True))
    if len(result.begun) > 1:
        title += f", over {len(result.begun)} tasks"
    return style.finish(ax, title, (_SYMBOLS[loss.swept], unit), entries, 2)


def tuning(result: Any, ax: Any = None) -> Any:
    """The mean cross-validated score at each point of the grid."""
    ax, means, name = style.axes(ax), result.scores.mean(axis=2), short(result.scoring)
    across, (best_value, best_gamma) = np.argsort(result.values), result.best
    along, title = np.array(result.values)[across], f"Cross-validated {name}"
    swept = _SYMBOLS[result.problem.loss.swept]
    if len(result.gammas) == 1:
        errors = result.scores[across, 0].std(axis=1) / np.sqrt(max(result.scores.shape[2] - 1, 1))
        line = ax.errorbar(along, means[across, 0], errors, capsize=3, **style.look(0))
        best = ax.scatter(
            result.values[best_value], result.best_score, s=200, facecolors="none", edgecolors=INK, zorder=4
        )
        ax.set_xscale("log")
        return style.finish(ax, title, (swept, name), [(line, "mean and standard error"), (best, "best")])
    up = np.argsort(result.gammas)
    table = means[across][:, up].T
    image = ax.imshow(table, origin="lower", aspect="auto", cmap="cividis")
    if table.size <= 100:
        for (row, column), score in np.ndenumerate(table):
            light = not image.norm(score) < 0.5
            ax.text(
                column,
                row,
                "–" if np.isnan(score) else f"{score:.3f}",
                ha="center",
                va="center",
                fontsize=9 if len(along) < 8 else 7,
                color=INK if light else "white",
            )
    else:
        ax.figure.colorbar(image, ax=ax)
    corner = across.tolist().index(best_value) - 0.5, up.tolist().index(best_gamma) - 0.5
    best = ax.add_patch(
        Rectangle(corner, 1, 1, fill=False, edgecolor=style.COLOURS[5], linewidth=3, clip_on=False, zorder=4)
    )
    for axis, values in ((ax.xaxis, along), (ax.yaxis, np.array(result.gammas)[up])):
        places = range(0, len(values), math.ceil(len(values) / 8))
        axis.set_ticks(places, [f"{values[place]:g}" for place in places])
    return style.finish(ax, title, (swept, "γ"), [(best, "best")])


def profile(result: Any, ax: Any = None) -> Any:
    """Dolan and Moré's performance profile of a benchmark, in which only verified answers count."""
    ax, ratios, entries = style.axes(ax), result.ratios, []
    end = 2 * max((ratio for own in ratios.values() for ratio in own if ratio < math.inf), default=1.0)
    for number, (solver, own) in enumerate(ratios.items()):
        steps = np.unique([1.0, end, *(ratio for ratio in own if ratio < math.inf)])
        shares = np.searchsorted(np.sort(own), steps, side="right") / len(own)
        line = _LINES[number // len(style.COLOURS) % len(_LINES)]
        entries.append(
            (ax.step(steps, shares, line, where="post", markevery=slice(0, -1), **style.look(number))[0], solver)
        )
    ax.set(xscale="log", xlim=(0.95, end), ylim=(-0.03, 1.03))
    ax.xaxis.set(
        major_locator=LogLocator(subs=(1, 2, 5) if end < 300 else (1,)),
        major_formatter="{x:g}",
        minor_formatter=NullFormatter(),
    )
    names = "time over the quickest solver's", f"share of {len(own)} cases verified in that time"
    return style.finish(ax, "Performance profile", names, entries, 4)
