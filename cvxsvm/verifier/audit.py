"""The certificate of an answer from elsewhere: its arrays exactly as they were given, against our optimum."""

import math
from dataclasses import replace

import numpy as np

from cvxsvm.arrays import Matrix
from cvxsvm.data.gram import Measures
from cvxsvm.model import Model
from cvxsvm.solution import Solution
from cvxsvm.task import Task
from cvxsvm.verifier import kkt, zero
from cvxsvm.verifier.bounds import relative_gap
from cvxsvm.verifier.certificate import Certificate
from cvxsvm.verifier.certifying import certificate_of, scale_of
from cvxsvm.verifier.check import Check, Condition
from cvxsvm.verifier.delivery import as_delivered
from cvxsvm.verifier.point import Point


@np.errstate(all="ignore")
def certify_foreign(
    task: Task, answer: Solution, optimum: Certificate, tol: float, predictor: tuple[Model, Matrix] | None = None
) -> Certificate:
    """The gap is the answer's excess over ``optimum``. Nothing of the answer is mended.

    If it has no λ, the optimum's shows which rows are wrong. If its intercept or split is NaN, it gets the best for its
    w. ``predictor`` is the answer as a one-task model, whose support vectors a file may have rounded, and the task's
    rows once each.
    """
    task, own_multipliers = zero.informed(task, optimum), answer.multipliers is not None
    point = Point.of(task, answer if own_multipliers else answer.but(multipliers=optimum.multipliers), tol)
    if predictor is not None:
        point = replace(point, measures=_as_predicted(task, point, *predictor))
    point = point.completed()

    checks = kkt.primal_feasibility(task, answer.but(intercept=point.intercept), point.residuals, point.unit, tol)
    upper, unwidened = point.upper, point.bounds_without_rounding(1.0)[1]
    if task.hard:  # A student's 0.3333333 leaves margins just short of 1, which the check above allows.
        feasible = all(check.holds for check in checks)
        upper, unwidened = (point.largest_squared_norm / 2, point.measures.primal / 2) if feasible else (math.inf,) * 2
    scale = scale_of(point, optimum.lower, upper)
    if answer.multipliers is not None:
        checks += kkt.dual_feasibility(task, answer, scale / point.unit, tol)
        point = replace(point, coefficients=task.coefficients(answer.multipliers))
    checks.append(kkt.stationarity(task, point.measures.distance, scale, tol))
    checks += kkt.slackness(task, point.coefficients, point.residuals, scale, tol)

    if answer.value is not None:
        error = abs(answer.value - optimum.upper) / optimum.scale
        checks.append(Check(Condition.CLAIMED_VALUE, "the stated objective is the optimum", error, tol))

    rounding = relative_gap(optimum.lower, upper, task.zero_scale) - relative_gap(
        optimum.lower, unwidened, task.zero_scale
    )
    # Under a mended kernel, a model that was fitted to the kernel as given differs by the mending alone.
    rounding += sum(check.value for check in optimum.checks if check.condition is Condition.KERNEL_AS_GIVEN)
    certificate = certificate_of(point, optimum.lower, upper, checks, rounding)
    return certificate if predictor is not None else as_delivered(task, certificate)


def _as_predicted(task: Task, point: Point, predictor: Model, rows: Matrix) -> Measures:
    assert predictor.vectors is not None and predictor.coefficients is not None
    scores = np.tile(predictor.scores(rows)[:, 0], task.loss.copies) - task.gram.offset(point.weights)
    squared_norm = float((predictor.coefficients @ predictor.scores(predictor.vectors)).sum())
    # Far from the origin both are sums that nearly cancel. Where they show no real difference, ours have more digits.
    measures = point.measures
    if (np.abs(scores - measures.scores) <= measures.score_errors).all():
        return measures
    return replace(measures, scores=scores, primal=squared_norm)
