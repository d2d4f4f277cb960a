"""The data, the boundary and the witness against separability."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.lines import Line2D

from cvxsvm.arrays import Array, Matrix
from cvxsvm.data.kernels import Linear, Precomputed
from cvxsvm.data.matrices import dense, used_columns
from cvxsvm.errors import InputError
from cvxsvm.multiclass import REST
from cvxsvm.report.plots import style
from cvxsvm.report.plots.style import INK, short

_MOST_ROWS, _MOST_RINGS, _LEGEND_CLASSES = 4000, 300, 12
_MOST_DECISIONS = 20_000_000  # On the grid, over all tasks: about a second's work.


def boundary(result: Any, ax: Any = None, *, task: int | None = None) -> Any:
    """The boundary and margins, with free and bound support vectors marked.

    With more than two features no flat picture of the boundary is true, so f is drawn against a principal direction.
    """
    ax, problem = style.axes(ax), result.problem
    flat = problem.X.shape[1] <= 2 and not isinstance(problem.kernel, Precomputed)
    if flat and problem.X.shape[1] == 2 and len(result.tasks) > 1 and task is None:
        return _regions(result, ax)
    number, own, suffix = style.chosen_task(result, task)
    certificate = style.certificate_of(own)
    shown = np.union1d(style.thinned(np.arange(len(own.rows)), _MOST_ROWS), style.thinned(_free(own), _MOST_RINGS))
    X, decisions = problem.X[own.rows[shown]], (certificate.margins * own.signs)[shown]
    if flat and X.shape[1] == 2:
        points, title, names = dense(X), "Boundary and margins", _names(problem)
        x, y, grid = _grid(points, result.model)
        values = result.model.decisions(grid)[:, number].reshape(x.shape)
        ax.contourf(x, y, values, [-np.inf, 0, np.inf], colors=style.COLOURS[:2], alpha=0.1)
        for level, line in ((-1, "--"), (0, "-"), (1, "--")):
            if values.min() < level < values.max() and np.ptp(values) > 1e-6:
                ax.contour(x, y, values, [level], colors=INK, linestyles=line, linewidths=1 + (level == 0) / 2)
        if 1 / 2.5 < np.ptp(x) / np.ptp(y) < 2.5:  # Right angles should look right.
            ax.set_aspect("equal")
    else:
        along, name = (dense(X)[:, 0], _names(problem)[0]) if flat else _principal(problem, X, own.rows[shown])
        points, names = np.column_stack([along, decisions]), [name, "decision value f"]
        title = "Decision function" if flat else f"Decision values: a view of {X.shape[1]:,} features"
        for level, line in ((-1, "--"), (0, "-"), (1, "--")):
            ax.axhline(level, color=INK, linestyle=line, linewidth=1, zorder=3)
        if flat:
            line_x = np.linspace(along.min(), along.max(), 300)
            ax.plot(line_x, result.model.decisions(line_x[:, None])[:, number], color=style.FAINT, zorder=1)
        if np.abs(decisions).max() > 15:
            ax.set_yscale("symlog", linthresh=2)
    labels = ["the rest" if code == REST else short(problem.classes[code]) for code in problem.pairs[number]]
    entries = _classes(ax, points, (own.signs[shown] > 0).astype(int), labels)
    if result.command != "audit":
        entries += _rings(ax, points, np.isin(shown, _free(own)), (certificate.multipliers >= own.bounds)[shown])
    entries += [
        (Line2D([], [], color=INK), "boundary, f = 0"),
        (Line2D([], [], color=INK, linestyle="--"), "margins, f = ±1"),
    ]
    return style.finish(ax, title + _sample_note(len(shown), len(own.rows)) + suffix, names, entries)


def _free(task: Any) -> Array:
    multipliers = task.certificate.multipliers
    return np.flatnonzero((multipliers > 0) & (multipliers < task.bounds))


def _sample_note(shown: int, rows: int) -> str:
    return f"\n{shown:,} of {rows:,} rows drawn" if shown < rows else ""


def _names(problem: Any) -> list[str]:
    scaled = "" if problem.preparation.scale == "none" else " (scaled)"
    return [short(name, 44) + scaled for name in problem.feature_names or ("x₁", "x₂")]


def _grid(points: Array, model: Any) -> tuple[Array, Array, Array]:
    room = np.where(np.ptp(points, axis=0) > 0, np.ptp(points, axis=0), 1.0) * (0.25 if len(points) < 20 else 0.07)
    steps = 220 if model.vectors is None or model.vectors.shape[0] < 5000 else 110
    steps = int(np.clip(np.sqrt(_MOST_DECISIONS / len(model.pairs)), 10, steps))
    x, y = np.meshgrid(*np.linspace(points.min(axis=0) - room, points.max(axis=0) + room, steps).T)
    return x, y, np.column_stack([x.ravel(), y.ravel()])


def _directions(X: Matrix, count: int) -> Array:
    """The rows' coordinates along their first principal directions, by subspace iteration."""
    mean = X.T @ np.full(X.shape[0], 1 / X.shape[0])
    axes = np.random.default_rng(0).normal(size=(X.shape[1], min(count + 4, X.shape[1])))
    for _ in range(8):
        along = X @ axes - mean @ axes
        axes = np.linalg.qr(X.T @ along - np.outer(mean, along.sum(axis=0)))[0]
    left, values, _ = np.linalg.svd(X @ axes - mean @ axes, full_matrices=False)
    return np.pad((left * values)[:, :count], ((0, 0), (0, max(count - len(values), 0))))


def _principal(problem: Any, X: Matrix, rows: Array) -> tuple[Array, str]:
    if isinstance(problem.kernel, Precomputed):
        return rows, "row"
    return _directions(X, 1)[:, 0], "first principal direction"


def _classes(ax: Any, points: Array, codes: Array, labels: list[str], alpha: float = 0.85) -> list[tuple[Any, str]]:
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


def _rings(ax: Any, points: Array, free: Array, bound: Array) -> list[tuple[Any, str]]:
    size, entries = style.dot_size(len(points)), []
    for rows, label, marker in ((free, "free support vector", "o"), (bound, "bound support vector", "s")):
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


def _regions(result: Any, ax: Any) -> Any:
    problem = result.problem
    rows = np.flatnonzero(problem.costs)
    shown = style.thinned(rows, _MOST_ROWS)
    points, codes, count = dense(problem.X[shown]), problem.codes[shown], len(problem.classes)
    x, y, grid = _grid(points, result.model)
    colours = ListedColormap([style.look(code)["color"] for code in range(count)])
    regions = result.model.codes(grid).reshape(x.shape)
    ax.pcolormesh(x, y, regions, cmap=colours, vmin=-0.5, vmax=count - 0.5, alpha=0.15, rasterized=True)
    for code in np.unique(regions):
        ax.contour(x, y, regions == code, [0.5], colors=INK, linewidths=0.6)
    entries = _classes(ax, points, codes, list(map(short, problem.classes)))
    if not entries:  # Too many for a legend, so each is named where it lies.
        for code in np.unique(codes)[:60]:
            box = {"facecolor": "white", "alpha": 0.8, "linewidth": 0, "pad": 1}
            style.literal(
                ax.text(
                    *np.median(points[codes == code], axis=0),
                    short(problem.classes[code], 12),
                    ha="center",
                    fontsize=8,
                    bbox=box,
                    zorder=5,
                )
            )
    elif result.command != "audit":
        begun = [each for each in result.tasks if each.reached]
        free = np.isin(shown, np.concatenate([each.rows[_free(each)] for each in begun]))
        entries += _rings(ax, points, free, np.isin(shown, np.concatenate([each.support for each in begun])) & ~free)
    return style.finish(
        ax, "Regions of the predicted class" + _sample_note(len(shown), len(rows)), _names(problem), entries
    )


def witness(result: Any, ax: Any = None, *, task: int | None = None) -> Any:
    """Why the data are not separable: an average of one class is also an average of the other."""
    overlapping = [number for number, each in enumerate(result.tasks) if each.separable is False]
    if not overlapping or task not in (None, *overlapping):
        raise InputError("There is no witness to draw: these data were not shown to be inseparable.")
    ax, problem = style.axes(ax), result.problem
    number, own, suffix = style.chosen_task(result, overlapping[0] if task is None else task)
    found = own.separability
    rows = np.union1d(style.thinned(own.rows, 600), found.rows)
    codes, at = (own.signs[np.searchsorted(own.rows, rows)] > 0).astype(int), np.searchsorted(rows, found.rows)
    # A linear map keeps averages, so the two still coincide in the picture.
    plain = isinstance(problem.kernel, Linear) or (len(at) == 2 and not isinstance(problem.kernel, Precomputed))
    if plain and problem.X.shape[1] <= 2:
        points, names = dense(problem.X[rows]), _names(problem)[: problem.X.shape[1]]
    else:
        features = problem.X[rows] if plain else used_columns(problem.gram.subset(rows).features().matrix)[0]
        points = _directions(features, 2)
        names = [f"{order} principal direction{' in feature space' * (not plain)}" for order in ("first", "second")]
    if points.shape[1] == 1:
        points, names = np.column_stack([points, 2.0 * codes - 1]), [names[0], "class"]
        ax.set(yticks=[], ylim=(-2, 2))
    labels = ["the rest" if code == REST else short(problem.classes[code]) for code in problem.pairs[number]]
    entries, common = _classes(ax, points, codes, labels, alpha=0.35), found.shares @ points[at] / 2
    heaviest = np.argsort(-found.shares)[:60]
    for row, share in zip(at[heaviest], found.shares[heaviest]):
        look = style.look(codes[row])
        ax.plot(*np.column_stack([points[row], common]), color=look["color"], linewidth=0.5 + 2 * share, zorder=3)
        ax.scatter(*points[row], s=40 + 90 * share, edgecolors=INK, zorder=4, **look)
        if len(at) <= 4 and (len(at) > 2 or names[1] == "class"):
            ax.annotate(
                f"{share:.2g} × row {rows[row]}",
                points[row],
                xytext=(0, 9 if points[row, 1] >= common[1] else -15),
                textcoords="offset points",
                ha="center",
                fontsize=8,
                zorder=6,
            )
    star = ax.scatter(*common, s=110, marker="*", color=INK, edgecolors="white", linewidths=0.5, zorder=5)
    ax.margins(0.12)
    meaning = f"rows {found.rows[0]} and {found.rows[1]}" if len(at) == 2 else "an average of each class"
    return style.finish(ax, "Not separable: the classes share a point" + suffix, names, [*entries, (star, meaning)])
