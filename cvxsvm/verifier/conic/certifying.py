"""From a point and its multipliers to a certificate for any convex problem.

The lower bound rests on the conic form. The objective and the constraints are evaluated as the user wrote them.
"""

import math
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from cvxsvm.arrays import Array
from cvxsvm.conic import ConicForm
from cvxsvm.data.gram import ROUNDING
from cvxsvm.solution import Reading
from cvxsvm.verifier.bounds import gap_scale
from cvxsvm.verifier.certificate import Bounds
from cvxsvm.verifier.check import LEAST_BREACH, Check, Condition
from cvxsvm.verifier.conic.duality import DualPoint

_ZERO = 100 * ROUNDING  # Of the objective's size. An optimum below it cannot be told from 0.
_FARTHER = 1000  # Times a point that is not optimal: how large the optimal x is allowed to be.
_PROBES, _PROBE_STEP = 2, 1e-3  # One random step may happen to leave a constraint the same, but hardly two.


class Stated(Protocol):
    """A problem as the user wrote it."""

    form: ConicForm
    sign: float  # −1 if it maximises. The form and ``read`` are for the objective times this.
    least: float  # What the signs of its parts show the optimum to be at least.

    def read(self, x: Array, y: Array) -> tuple[float, list[Reading]]:
        """The objective and each constraint at a point of the form."""


@dataclass(frozen=True, eq=False, kw_only=True)
class ConicCertificate(Bounds):
    """The bounds are in the user's sense, so those of a maximum have the point's value below."""

    objective: float  # At the point.
    price: float  # Of the constraints that it misses, at their multipliers. It is part of the point's bound.
    x: Array = field(repr=False)
    y: Array = field(repr=False)


@np.errstate(all="ignore")
def certify(
    stated: Stated, x: Array, dual: DualPoint, tol: float, *, claimed_y: Array, claimed_value: float
) -> ConicCertificate:
    """``dual`` is the solver's ``claimed_y`` made feasible. It is measured here, whoever made it."""
    form, dual = stated.form, DualPoint.of(stated.form, dual.x, dual.y)
    lower, allowance = dual.bound(x)
    lower = max(lower, stated.least)
    objective, readings = stated.read(x, dual.y)
    price = sum(float(np.abs(each.multiplier * each.breach).sum()) for each in readings)
    upper = objective + price if math.isfinite(objective + price) else math.inf
    size = _size_near_zero(stated, x, dual.y, lower, upper)
    at_zero = lower == upper == 0 or abs(lower) + abs(upper) <= _ZERO * size
    scale = (size if at_zero else gap_scale(lower if lower > -math.inf else 0.0, upper, 0.0)) or 1.0
    if not at_zero and not abs(upper - lower) <= tol * scale:  # Then the point says less of the optimal x's size.
        lower = max(lower - _FARTHER * allowance, stated.least)
    gap = abs(upper - lower) / scale if math.isfinite(upper - lower) else math.inf
    maybe_zero = not at_zero and abs(lower) + abs(upper) <= tol * size

    row_sizes = form.A_sizes @ np.abs(x) + np.abs(form.b)
    moved = np.abs(dual.y - claimed_y) @ row_sizes / (np.abs(dual.y) @ row_sizes + scale)
    products = sum(each.product for each in readings) / scale
    error = np.max([claimed_value - upper, lower - claimed_value, 0.0]) / scale
    checks = (
        Check(Condition.GAP, "P − D = 0" if at_zero else "(P − D)/|P| = 0", gap, tol),
        _feasibility(stated, x, dual, readings, scale, tol),
        Check(Condition.DUAL_FEASIBILITY, "the multipliers are feasible for the dual", float(moved), tol),
        Check(Condition.SLACKNESS, "each multiplier times its constraint's slack is 0", products, tol),
        Check(Condition.CLAIMED_VALUE, "the solver's value lies between the bounds", float(error), tol),
    )
    return ConicCertificate(
        lower=lower if stated.sign > 0 else -upper,
        upper=upper if stated.sign > 0 else -lower,
        gap=gap,
        scale=scale,
        at_zero=at_zero,
        maybe_zero=maybe_zero,
        rounding=allowance / scale,
        tol=tol,
        checks=checks,
        objective=stated.sign * objective,
        price=price,
        x=x.copy(),
        y=dual.y,
    )


def _size_near_zero(stated: Stated, x: Array, y: Array, lower: float, upper: float) -> float:
    """What an objective is measured against where the bounds enclose 0, so that no relative gap can be small.

    It is the change when x is doubled, or the least that any one variable adds while it moves a constraint.
    """
    if not -math.inf < lower <= 0 or upper == math.inf or abs(upper - lower) < abs(lower) / 2:
        return 0.0
    form, doubled = stated.form, abs(stated.read(2 * x, y)[0] - upper)
    level = float(np.median(np.abs(form.b[form.b != 0]))) if form.b.any() else 1.0
    slopes = form.A_sizes.max(axis=0).toarray() if len(form.b) else np.zeros(len(x))
    units = level / np.where(slopes > 0, slopes, 1.0)
    terms = np.abs(form.c) * units + form.P.diagonal() * units**2
    return max(doubled if math.isfinite(doubled) else 0.0, float(terms[terms > 0].min()) if terms.any() else 0.0)


def _feasibility(stated: Stated, x: Array, dual: DualPoint, readings: list[Reading], scale: float, tol: float) -> Check:
    """Each breach, over the change in its constraint when the variables change by their own size.

    So a constraint is judged alike in any units. A variable at 0 takes the size at which it would sway the objective.
    """
    worst = 0.0
    if any(each.breach.any() for each in readings):
        units, random = np.abs(x) + np.fmin(scale / dual.sizes, 1.0), np.random.default_rng(0)
        steps = _PROBE_STEP * units * random.normal(size=(_PROBES, len(x)))
        for each, *probed in zip(readings, *(stated.read(x + step, dual.y)[1] for step in steps)):
            changes = np.nan_to_num([np.abs(other.excess - each.excess) for other in probed], posinf=0.0)
            shares = np.where(each.breach == 0, 0.0, _PROBE_STEP * each.breach / changes.max(axis=0))
            worst = float(np.max(shares, initial=worst))
    return Check(Condition.WRITTEN_CONSTRAINTS, "each holds at this point", worst, max(tol, LEAST_BREACH))
