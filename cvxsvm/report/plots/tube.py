"""A regression's fit, and the tube around it."""

from typing import Any

import numpy as np

from cvxsvm.data.kernels import Precomputed
from cvxsvm.data.matrices import dense
from cvxsvm.errors import InputError
from cvxsvm.losses import Kind
from cvxsvm.report.plots import rows_drawn, style
from cvxsvm.report.plots.style import INK, short

_CURVE_POINTS, _ROOM = 400, 0.04


def tube(result: Any, ax: Any = None) -> Any:
    """With one feature, y and f against it. With more, y against f, in which the tube is a straight band."""
    problem, own = result.problem, result.tasks[0]
    if problem.loss.kind is not Kind.NUMBERS:
        raise InputError(f"Only a regression has a tube; for the {problem.loss.name} loss, draw its boundary.")
    style.certificate_of(own)
    ax, shown, target = style.axes(ax), rows_drawn.chosen(own), short(problem.preparation.target or "y", 44)
    flat = problem.X.shape[1] == 1 and not isinstance(problem.kernel, Precomputed)
    along = dense(problem.X[own.rows[shown]])[:, 0] if flat else own.decisions[shown]
    room = _ROOM * (np.ptp(along) or abs(along[0]) or 1.0)
    line_x = np.linspace(along.min() - room, along.max() + room, _CURVE_POINTS)
    fit = result.model.decisions(line_x[:, None])[:, 0] if flat else line_x

    points = np.column_stack([along, own.y[shown]])
    entries = rows_drawn.dots(ax, points, np.zeros(len(shown), int), ["training row"])
    if result.command != "audit":
        entries += rows_drawn.support_rings(ax, points, own, shown)
    entries.append((ax.plot(line_x, fit, color=INK, linewidth=1.5, zorder=5)[0], "fit f" if flat else "y = f"))
    if own.epsilon:
        band = ax.fill_between(line_x, fit - own.epsilon, fit + own.epsilon, color=style.COLOURS[1], alpha=0.25, lw=0)
        entries.append((band, f"tube, ε = {own.epsilon:.3g}"))
    rows_drawn.numbers(ax, points, own.rows[shown])
    reach = np.clip(points[:, 1] - own.decisions[shown], -(own.epsilon or 0), own.epsilon or 0)
    entries += rows_drawn.slacks(ax, points, np.column_stack([along, own.decisions[shown] + reach]))
    title = "The fit and its tube" if own.epsilon else "The fit"
    title += "" if flat else f": a view of {problem.X.shape[1]:,} features"
    names = rows_drawn.axis_names(problem)[0] if flat else "prediction f", target
    return style.finish(
        ax, title + style.setting(problem) + rows_drawn.sample_note(len(shown), len(own.decisions)), names, entries
    )
