"""Complementary slackness as a picture: each row's multiplier against where the row lies."""

from typing import Any

import numpy as np
from matplotlib.lines import Line2D

from cvxsvm.arrays import Array
from cvxsvm.losses import Kind
from cvxsvm.report.plots import rows_drawn, style
from cvxsvm.verifier.bounds import slopes_at

_AXES = {Kind.CLASSES: "margin  y·f(x)", Kind.NUMBERS: "residual  y − f(x)", Kind.OUTLIERS: "decision value f"}
_MOST_ROWS, _CURVE_POINTS = 1500, 2000
_ROOM, _HEADROOM = 0.1, 1.2  # Beside the rows, and above the highest.
_WIDEST_LINEAR = 15  # Margins that span more go on a logarithmic axis.


def multipliers(result: Any, ax: Any = None, *, task: int | None = None) -> Any:
    """λ against the margin, or β against the residual. Complementary slackness puts every row on the grey line."""
    ax, (_, own, suffix) = style.axes(ax), style.chosen_task(result, task)
    style.certificate_of(own)
    kind, wording, bounds = own.loss.kind, own.loss.wording(hard=np.isinf(own.bounds[0])), own.bounds[own.once]
    places = {Kind.CLASSES: own.y[own.once] * own.decisions, Kind.NUMBERS: own.y[own.once] - own.decisions}.get(
        kind, own.decisions
    )
    uniform = (bounds == bounds[0]).all()
    heights = (own.certificate.multipliers if kind is Kind.CLASSES else own.coefficients) / (1.0 if uniform else bounds)

    ends = np.append(places, (0, 2) if kind is Kind.CLASSES else 0)
    room = 0.3 if kind is Kind.CLASSES else _ROOM * (np.ptp(ends) or 1.0)
    left, right = ends.min() - room, ends.max() + room
    along = np.union1d(
        np.linspace(left, right, _CURVE_POINTS), places[style.thinned(np.arange(len(places)), _MOST_ROWS)]
    )
    called_for = _allowed(own, along, bounds[0] if uniform else 1.0)
    allowed = np.clip(called_for, _HEADROOM * min(heights.min(), 0), _HEADROOM * max(heights.max(), 0))
    cut = allowed != called_for  # Where the line would leave the picture, it stops instead of running along the edge.
    cut &= np.append(cut[1:], True) & np.append(True, cut[:-1])
    line = ax.plot(
        along, np.where(cut, np.nan, allowed), color="#DDDDDD", linewidth=7, solid_joinstyle="miter", zorder=1
    )
    entries = [(line[0], "where the KKT conditions allow")]

    used, bound = heights != 0, own.at_bound
    free_name = "free" if own.loss.curvatures(bounds) is None else "support vector"
    kinds = ((~used, f"{wording.symbol} = 0"), (used & ~bound, free_name), (bound, "bound"))
    for number, (rows, label) in zip((4, 2, 5), kinds):
        if rows.any():
            shown, look = style.thinned(np.flatnonzero(rows), _MOST_ROWS), style.look(number)
            ax.scatter(places[shown], heights[shown], s=style.dot_size(len(used)) + 6, linewidths=0, zorder=2, **look)
            entries.append((Line2D([], [], linestyle="", **look), f"{label} ({rows.sum():,})"))
    if kind is Kind.CLASSES and right - left > _WIDEST_LINEAR:
        ax.set_xlim(left, right)
        ax.set_xscale("symlog", linthresh=2)
    rows_drawn.numbers(ax, np.column_stack([places, heights]), own.rows[own.once])
    title = "Complementary slackness"
    if result.command == "audit" and "multipliers" not in own.given:
        title = f"The optimal {wording.symbol} against the model's {'margins' if kind is Kind.CLASSES else 'fit'}"
    height = (
        wording.symbol if uniform else f"{wording.symbol} over the row's own {'Cᵢ' if own.loss.takes_C else 'bound'}"
    )
    return style.finish(ax, title + style.setting(result.problem) + suffix, (_AXES[kind], height), entries, 2)


def _allowed(own: Any, places: Array, bound: float) -> Array:
    """The multiplier that the loss calls for at each place, for a positive row with this Cᵢ."""
    loss, bounds, total = own.loss, np.full(len(places), bound), np.zeros(len(places))
    for sign in (1.0, -1.0)[: loss.copies]:
        if loss.kind is Kind.NUMBERS:
            residuals = places - sign * (own.epsilon or 0.0)
        else:
            residuals = (own.margin_level if loss.kind is Kind.CLASSES else 0.0) - places
        low, high = loss.box(np.full(len(places), sign), bounds)
        total += slopes_at(residuals, low, high, loss.curvatures(bounds))
    return total
