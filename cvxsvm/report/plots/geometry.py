"""The data and the boundary: between classes, or around the inliers."""

from typing import Any

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.lines import Line2D

from cvxsvm.arrays import Array
from cvxsvm.data.kernels import Precomputed
from cvxsvm.data.matrices import dense
from cvxsvm.losses import Kind
from cvxsvm.multiclass import REST
from cvxsvm.report.page import vector
from cvxsvm.report.plots import rows_drawn, style
from cvxsvm.report.plots.style import INK, short
from cvxsvm.report.plots.tube import tube

_MOST_DECISIONS = 20_000_000  # On the grid, over all tasks: about a second's work.
_FLAT_F = 1e-6  # Of a typical f. Contours of less would show only rounding.
_LONGEST_ARROW = 0.3  # Of the rows' extent, where the margin is wider than the picture.
_ALIKE_SPANS, _WIDTH_OVER_HEIGHT = 2.5, 1.4
_WIDEST_LINEAR = 15  # Larger margins go on a logarithmic axis.


def boundary(result: Any, ax: Any = None, *, task: int | None = None) -> Any:
    """The boundary and any margins, with free and bound support vectors marked. For a regression, its ``tube``.

    With more than two features no flat picture of the boundary is true, so f is drawn against a principal direction.
    """
    problem = result.problem
    if problem.loss.kind is Kind.NUMBERS:
        return tube(result, ax)
    ax, flat = style.axes(ax), problem.X.shape[1] <= 2 and not isinstance(problem.kernel, Precomputed)
    if flat and problem.X.shape[1] == 2 and len(result.tasks) > 1 and task is None:
        return _regions(result, ax)
    number, own, suffix = style.chosen_task(result, task)
    certificate, classes = style.certificate_of(own), problem.loss.kind is Kind.CLASSES
    shown, margin = rows_drawn.chosen(own), own.margin_level if classes else 0.0
    levels = {-margin: "--", margin: "--", 0.0: "-"}
    X, decisions, names = problem.X[own.rows[shown]], own.decisions[shown], rows_drawn.axis_names(problem)
    plane = flat and X.shape[1] == 2
    if plane:
        points, title = dense(X), "Boundary and margins" if classes else "Boundary of the inliers"
        _contours(ax, points, result.model, number, levels, _FLAT_F * certificate.unit)
    else:
        along, name = (dense(X)[:, 0], names[0]) if flat else rows_drawn.principal(problem, X, own.rows[shown])
        points, names = np.column_stack([along, decisions]), [name, "decision value f"]
        title = "Decision function" if flat else f"Decision values: a view of {X.shape[1]:,} features"
        for level, line in levels.items():
            ax.axhline(level, color=INK, linestyle=line, linewidth=1, zorder=3)
        if flat:
            line_x = np.linspace(along.min(), along.max(), 300)
            ax.plot(line_x, result.model.decisions(line_x[:, None])[:, number], color=style.FAINT, zorder=1)
        if classes and np.abs(decisions).max() > _WIDEST_LINEAR:
            ax.set_yscale("symlog", linthresh=2)
    labels = ["the rest" if code == REST else short(problem.classes[code]) for code in problem.pairs[number]]
    positive = own.signs[shown] > 0 if classes else decisions >= 0
    entries = rows_drawn.dots(ax, points, positive.astype(int), labels if classes else ["outlier", "inlier"])
    if result.command != "audit":
        entries += rows_drawn.support_rings(ax, points, own, shown)
    rows_drawn.numbers(ax, points, own.rows[shown])
    if classes and len(own.rows) <= rows_drawn.FEW_ROWS:
        shortfalls = own.signs * np.maximum(margin - own.signs * decisions, 0)  # In f.
        if not plane:
            entries += rows_drawn.slacks(ax, points, points + np.outer(shortfalls, (0, 1)))
        elif problem.linear and own.margin < np.inf:
            entries += _normal_and_slacks(ax, points, result.model.weights[number], decisions, shortfalls)
    entries.append((Line2D([], [], color=INK), "boundary, f = 0"))
    if classes:
        entries.append((Line2D([], [], color=INK, linestyle="--"), f"margins, f = ±{margin:.3g}"))
    title += style.setting(problem)
    return style.finish(ax, title + rows_drawn.sample_note(len(shown), len(own.rows)) + suffix, names, entries)


def _normal_and_slacks(ax: Any, points: Array, w: Array, decisions: Array, shortfalls: Array) -> list[tuple[Any, str]]:
    """An arrow along w from the boundary to the positive margin, and each slack along w too."""
    step, limits = w / (w @ w), ax.axis()  # It raises f by 1.
    foot = points.mean(axis=0) - decisions.mean() * step
    arrow = {"arrowstyle": "-|>", "color": style.COLOURS[2], "linewidth": 2, "shrinkA": 0, "shrinkB": 0}
    length = min(1.0, _LONGEST_ARROW * np.ptp(points, axis=0).max() / np.linalg.norm(step))
    ax.annotate("", foot + length * step, foot, arrowprops=arrow, zorder=5)
    entries = rows_drawn.slacks(ax, points, points + np.outer(shortfalls, step))
    ax.axis(limits)
    return [
        *entries,
        (Line2D([], [], color=style.COLOURS[2], linewidth=2), f"direction of w = {vector(w.round(9), 2, 3)}"),
    ]


def _contours(ax: Any, points: Array, model: Any, number: int, levels: dict[float, str], least_range: float) -> None:
    x, y, grid = _grid(points, model)
    values = model.decisions(grid)[:, number].reshape(x.shape)
    ax.contourf(x, y, values, [-np.inf, 0, np.inf], colors=style.COLOURS[:2], alpha=0.1)
    for level, line in levels.items():
        if values.min() < level < values.max() and np.ptp(values) > least_range:
            ax.contour(x, y, values, [level], colors=INK, linestyles=line, linewidths=1 + (level == 0) / 2)
    if 1 / _ALIKE_SPANS < np.ptp(x) / np.ptp(y) < _ALIKE_SPANS:  # Right angles should look right.
        ax.set_aspect("equal")


def _grid(points: Array, model: Any) -> tuple[Array, Array, Array]:
    room = np.where(np.ptp(points, axis=0) > 0, np.ptp(points, axis=0), 1.0) * (
        0.2 if len(points) <= rows_drawn.FEW_ROWS else 0.07
    )
    spans = np.ptp(points, axis=0) + 2 * room
    if spans.max() < _ALIKE_SPANS * spans.min():  # Then both axes get one scale, and should still fill the picture.
        room += (np.array([_WIDTH_OVER_HEIGHT, 1]) * max(spans[0] / _WIDTH_OVER_HEIGHT, spans[1]) - spans) / 2
    steps = 220 if model.vectors is None or model.vectors.shape[0] < 5000 else 110
    steps = int(np.clip(np.sqrt(_MOST_DECISIONS / len(model.pairs)), 10, steps))
    x, y = np.meshgrid(*np.linspace(points.min(axis=0) - room, points.max(axis=0) + room, steps).T)
    return x, y, np.column_stack([x.ravel(), y.ravel()])


def _regions(result: Any, ax: Any) -> Any:
    problem = result.problem
    rows = np.flatnonzero(problem.costs)
    shown = style.thinned(rows, rows_drawn.MOST_ROWS)
    points, codes, count = dense(problem.X[shown]), problem.codes[shown], len(problem.classes)
    x, y, grid = _grid(points, result.model)
    colours = ListedColormap([style.look(code)["color"] for code in range(count)])
    regions = result.model.codes(grid).reshape(x.shape)
    ax.pcolormesh(x, y, regions, cmap=colours, vmin=-0.5, vmax=count - 0.5, alpha=0.15, rasterized=True)
    for code in np.unique(regions):
        ax.contour(x, y, regions == code, [0.5], colors=INK, linewidths=0.6)
    entries = rows_drawn.dots(ax, points, codes, list(map(short, problem.classes)))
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
        free = np.isin(shown, np.concatenate([each.rows[rows_drawn.free_rows(each)] for each in begun]))
        entries += rows_drawn.rings(
            ax, points, free, np.isin(shown, np.concatenate([each.support for each in begun])) & ~free
        )
    return style.finish(
        ax,
        "Regions of the predicted class" + style.setting(problem) + rows_drawn.sample_note(len(shown), len(rows)),
        rows_drawn.axis_names(problem),
        entries,
    )
