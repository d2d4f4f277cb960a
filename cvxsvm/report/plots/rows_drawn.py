"""Training rows in a flat picture: which to draw, where, and how support vectors are marked."""

from typing import Any

import numpy as np
from matplotlib.lines import Line2D

from cvxsvm.arrays import Array, Matrix
from cvxsvm.data.kernels import Precomputed
from cvxsvm.report.plots import style
from cvxsvm.report.plots.style import INK, short

MOST_ROWS, _MOST_RINGS, _LEGEND_CLASSES = 4000, 300, 12
FEW_ROWS = 20  # Up to here each row can have its number and its slack drawn.
_SAME_PLACE, _NO_SLACK = 9, 1e-7  # Decimals, and a share of the picture.


def free_rows(task: Any) -> Array:
    return (task.coefficients != 0) & ~task.at_bound


def chosen(task: Any) -> Array:
    """Places in the task: a sample, and free support vectors, which are few but tell the most."""
    free = free_rows(task)
    return np.union1d(style.thinned(np.arange(len(free)), MOST_ROWS), style.thinned(np.flatnonzero(free), _MOST_RINGS))


def support_rings(ax: Any, points: Array, task: Any, shown: Array) -> list[tuple[Any, str]]:
    """Nothing is marked where every row is a support vector as a rule."""
    low, high = task.loss.box(np.ones(1), np.ones(1))
    if low[0] < 0 < high[0] and task.loss.curvatures(np.ones(1)) is not None:
        return []
    bound = task.at_bound[shown] & (low[0] == 0)
    return rings(ax, points, free_rows(task)[shown], bound, "free " if task.loss.curvatures(np.ones(1)) is None else "")


def sample_note(shown: int, rows: int) -> str:
    return f"\n{shown:,} of {rows:,} rows drawn" if shown < rows else ""


def axis_names(problem: Any) -> list[str]:
    scaled = "" if problem.preparation.scale == "none" else " (scaled)"
    return [short(name, 44) + scaled for name in problem.feature_names or ("x₁", "x₂")]


def directions(X: Matrix, count: int) -> Array:
    """The rows' coordinates along their first principal directions, by subspace iteration."""
    mean = X.T @ np.full(X.shape[0], 1 / X.shape[0])
    axes = np.random.default_rng(0).normal(size=(X.shape[1], min(count + 4, X.shape[1])))
    for _ in range(8):
        along = X @ axes - mean @ axes
        axes = np.linalg.qr(X.T @ along - np.outer(mean, along.sum(axis=0)))[0]
    left, values, _ = np.linalg.svd(X @ axes - mean @ axes, full_matrices=False)
    return np.pad((left * values)[:, :count], ((0, 0), (0, max(count - len(values), 0))))


def principal(problem: Any, X: Matrix, rows: Array) -> tuple[Array, str]:
    if isinstance(problem.kernel, Precomputed):
        return rows, "row"
    return directions(X, 1)[:, 0], "first principal direction"


def dots(ax: Any, points: Array, codes: Array, labels: list[str], alpha: float = 0.85) -> list[tuple[Any, str]]:
    size, entries = style.dot_size(len(points)), []
    for code, label in enumerate(labels):
        ax.scatter(
            *points[codes == code].T,
            s=size,
            linewidths=0,
            alpha=alpha,
            zorder=2,
            rasterized=len(points) > 1000,
            **style.look(code),
        )
        entries.append((Line2D([], [], linestyle="", **style.look(code)), label))
    return entries if len(entries) <= _LEGEND_CLASSES else []


def rings(ax: Any, points: Array, free: Array, bound: Array, kind: str = "free ") -> list[tuple[Any, str]]:
    """They lie under the rows, and the many bound ones are faint, so that the data stay in view."""
    size, entries = style.dot_size(len(points)), []
    looks: tuple[tuple[Array, str, dict[str, Any]], ...] = (
        (free, f"{kind}support vector", {"marker": "o", "edgecolors": INK, "linewidths": 1.0 + size / 70}),
        (bound, "bound support vector", {"marker": "s", "edgecolors": "#777777", "linewidths": 0.4 + size / 70}),
    )
    for rows, label, look in looks:
        if rows.any():
            drawn = style.thinned(np.flatnonzero(rows), _MOST_RINGS)
            ax.scatter(*points[drawn].T, s=(3.6 if rows is free else 2.6) * size, facecolors="none", zorder=1.5, **look)
            handle = Line2D(
                [],
                [],
                linestyle="",
                marker=look["marker"],
                markersize=9,
                markerfacecolor="none",
                color=look["edgecolors"],
            )
            entries.append((handle, f"{label} (some)" if len(drawn) < rows.sum() else label))
    return entries


def numbers(ax: Any, points: Array, rows: Array) -> None:
    """Each row's number, if they are few. Rows at one place share a label."""
    if len(rows) > FEW_ROWS:
        return
    if ax.get_aspect() == "auto":
        ax.margins(0.08, 0.12)  # Room for the labels.
    places: dict[tuple[float, ...], list[int]] = {}
    for point, row in zip(points.round(_SAME_PLACE).tolist(), rows.tolist()):
        places.setdefault(tuple(point), []).append(row)
    for point, here in places.items():
        ax.annotate(", ".join(map(str, here)), point, xytext=(9, 7), textcoords="offset points", fontsize=10, zorder=6)


def slacks(ax: Any, starts: Array, ends: Array) -> list[tuple[Any, str]]:
    """A line from each row with a loss to where it would have none, if the rows are few."""
    moved = np.flatnonzero(np.abs(ends - starts).max(axis=1) > _NO_SLACK * np.abs(ends).max())
    if len(starts) > FEW_ROWS or not len(moved):
        return []
    lines = [
        ax.plot(*np.transpose([starts[at], ends[at]]), color=style.COLOURS[5], linewidth=2, zorder=1.8)[0]
        for at in moved
    ]
    return [(lines[0], "slack ξ")]
