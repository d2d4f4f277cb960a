"""Training rows in a flat picture: which to draw, where, and how support vectors are marked."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.lines import Line2D

from cvxsvm.arrays import Array, Matrix
from cvxsvm.data.kernels import Precomputed
from cvxsvm.report.plots import style
from cvxsvm.report.plots.style import INK, short

MOST_ROWS, _MOST_RINGS, _LEGEND_CLASSES = 4000, 300, 12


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
    size, entries = style.dot_size(len(points)), []
    for rows, label, marker in ((free, f"{kind}support vector", "o"), (bound, "bound support vector", "s")):
        if rows.any():
            drawn = style.thinned(np.flatnonzero(rows), _MOST_RINGS)
            colour, width = (INK, 1.1) if marker == "o" else ("#666666", 0.7)
            ax.scatter(
                *points[drawn].T,
                s=3.4 * size,
                marker=marker,
                facecolors="none",
                edgecolors=colour,
                linewidths=width * min(1, 0.3 + size / 25),
                zorder=4,
            )
            handle = Line2D([], [], linestyle="", marker=marker, markersize=9, markerfacecolor="none", color=colour)
            entries.append((handle, f"{label} (some)" if len(drawn) < rows.sum() else label))
    return entries
