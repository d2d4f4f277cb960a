"""From arrays and the data to a certificate. A solver may return anything, and NaN fails every check."""

import math
from collections.abc import Sequence

import numpy as np

from cvxsvm.arrays import Array
from cvxsvm.solution import Solution
from cvxsvm.task import Task
from cvxsvm.verifier import additions, constraints, kkt, zero
from cvxsvm.verifier.bounds import gap_scale, least_optimum, relative_gap
from cvxsvm.verifier.certificate import Certificate
from cvxsvm.verifier.check import Check, Condition
from cvxsvm.verifier.delivery import as_delivered
from cvxsvm.verifier.point import Point

# These judge arrays that a solver returns for the rows that it saw, and that the other rows do not have.
_OF_THE_SOLVERS_ROWS = (Condition.PRIMAL_FEASIBILITY, Condition.STATIONARITY_XI)
_SIGN_UNKNOWN = 1 / 2  # With a smaller relative gap, the bounds keep the optimum away from 0.


@np.errstate(all="ignore")
def certify(task: Task, solution: Solution, tol: float) -> Certificate:
    """Recompute everything from the data, for exactly these w and b. See ``Point.completed`` for those left open."""
    point = Point.of(task, solution, tol).completed()
    solution = solution.but(intercept=point.intercept)
    upper = point.upper
    if task.hard and task.plain:  # Margins that round to just below 1 still bound the optimum, once divided out.
        upper = point.stretched().upper
    return as_delivered(task, judged(point, solution, upper=upper))


@np.errstate(all="ignore")
def certify_mended(
    task: Task,
    solution: Solution,
    tol: float,
    *,
    intercept: str = "given",
    reduced: Certificate | None = None,
    scores: Array | None = None,
) -> Certificate:
    """Undo a solver's last digits of error, and certify the result. Use the certificate's arrays from then on.

    ``intercept`` is as for ``Point.with_intercept``. ``reduced`` certifies the same answer on a reduced task.
    """
    point = Point.of(task, solution.but(weights=constraints.within_bounds(task, solution.weights, tol)), tol, scores)
    point = point.with_intercept(intercept)
    if intercept == "middle":
        point = point.flattened()
    mended = point.stretched() if task.linearly_constrained else point
    carried = [check for check in reduced.checks if check.condition in _OF_THE_SOLVERS_ROWS] if reduced else []
    own_residuals = point.residuals if intercept == "given" else mended.residuals
    return judged(mended, solution, upper=mended.upper, own_residuals=own_residuals, carried=carried, unstretched=point)


def certify_together(tasks: Sequence[Task], solutions: Sequence[Solution], tol: float) -> list[Certificate]:
    """``certify_mended`` for one plain task at several C, each with its middle b, in one pass over the data."""
    scores: Sequence[Array | None] = [None]
    if len(tasks) > 1:
        scores = list(tasks[0].gram.scores(np.column_stack([each.weights for each in solutions])).T.copy())
    return [
        certify_mended(task, solution, tol, intercept="middle", scores=own)
        for task, solution, own in zip(tasks, solutions, scores)
    ]


def judged(
    point: Point,
    solution: Solution,
    *,
    upper: float,
    own_residuals: Array | None = None,
    carried: Sequence[Check] = (),
    unstretched: Point | None = None,
) -> Certificate:
    """``own_residuals`` are the solver's own, where ``point`` is a mended one."""
    task, tol = point.task, point.tol
    residuals = point.residuals if own_residuals is None else own_residuals
    feasibility = kkt.primal_feasibility(task, solution, residuals, point.unit, tol)
    if task.constraints is not None:
        feasibility.append(constraints.feasibility(task, point.weights, *point.excesses, tol))
    if task.additions is not None:
        objective, as_written = additions.evaluate(point, solution)
        feasibility.append(as_written)
        if not task.additions.linear:
            return certificate_of(point, -math.inf, objective, feasibility)  # The bound is in ``conic.tasks``.

    scale = scale_of(point, point.lower, upper)
    checks = [
        *feasibility,
        *kkt.dual_feasibility(task, solution, scale / point.unit, tol),
        *_in_w(point, scale),
        *kkt.slackness(task, point.coefficients, point.residuals, scale, tol),
    ]
    if point.terms.multipliers is not None:
        checks.append(constraints.slackness(point.terms.multipliers, point.excesses[0], scale, tol))
    if solution.value is not None:
        error = np.max([solution.value - upper, point.lower - solution.value, 0.0]) / scale
        checks.append(Check(Condition.CLAIMED_VALUE, "D ≤ the solver's value ≤ P", float(error), tol))
    made = {check.condition for check in checks}
    checks += [check for check in carried if check.condition not in made]

    gap, rounding = relative_gap(point.lower, upper, point.zero_scale), 0.0
    if gap > tol:
        # A stretch that only the allowance called for is part of the rounding, and no fault of the solver's.
        bare = min(
            each.gap_without_rounding(stretch=bool(unstretched) or task.hard) for each in {point, unstretched or point}
        )
        rounding = gap - bare
    return certificate_of(point, point.lower, upper, checks, rounding)


def _in_w(point: Point, scale: float) -> list[Check]:
    if point.task.l1:
        return kkt.sparse_stationarity(point.task, point.weights, point.dual_vector, scale, point.tol)
    return [kkt.stationarity(point.task, point.measures.distance, scale, point.tol)]


def scale_of(point: Point, lower: float, upper: float) -> float:
    """What the parts of the gap are measured against: the gap's own scale, or if it has none, Σ|β| margins."""
    scale = gap_scale(lower if math.isfinite(lower) else 0.0, upper, point.zero_scale)
    return scale if scale > 0 else float(np.abs(point.coefficients).sum()) * point.unit or 1.0


def certificate_of(
    point: Point, lower: float, upper: float, checks: Sequence[Check], rounding: float = 0.0
) -> Certificate:
    gap, bounded = relative_gap(lower, upper, point.zero_scale), lower != -math.inf
    known = bounded and point.task.linearly_constrained  # Whether its b is best.
    statement = "P − D = 0" if point.zero_scale else "(P − D)/P = 0" if upper > 0 else "(P − D)/|D| = 0"
    return Certificate(
        lower=least_optimum(point.task) if math.isnan(lower) else lower,
        upper=float(upper) if math.isfinite(upper) else math.inf,
        gap=gap,
        scale=scale_of(point, lower, upper),
        at_zero=point.zero_scale > 0,
        maybe_zero=gap > _SIGN_UNKNOWN and known and zero.is_possible(point, upper),
        unit=point.unit,
        rounding=rounding if 0 < rounding < math.inf else 0.0,
        tol=point.tol,
        checks=(Check(Condition.GAP, statement if bounded else "a lower bound is known", gap, point.tol), *checks),
        weights=point.weights,
        intercept=point.intercept,
        split=point.split,
        intercept_interval=point.interval if known else (point.intercept, point.intercept),
        multipliers=point.multipliers,
        margins=point.margins,
        margin_error=float(point.errors.max()),
        norm=math.sqrt(max(point.measures.primal, 0.0)),
        clearance=float(point.least_margins.min() / np.sqrt(point.largest_squared_norm)),
        constraint_multipliers=point.terms.multipliers,
    )
