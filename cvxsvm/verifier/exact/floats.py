"""A float model's gap in exact arithmetic, which needs no allowance for rounding."""

from dataclasses import replace

import numpy as np
from flint import fmpq

from cvxsvm.arrays import Array
from cvxsvm.data.exact.gram import ExactLinearGram
from cvxsvm.data.exact.numbers import (
    ONE,
    ZERO,
    as_binary,
    dot,
    float_above,
    float_below,
    objects,
    read_all,
    total,
    zeros,
)
from cvxsvm.losses import Kind
from cvxsvm.verifier.certificate import Certificate
from cvxsvm.verifier.check import Check, Condition
from cvxsvm.verifier.delivery import delivered_offset, model_terms
from cvxsvm.verifier.exact.proof import lower_bound, residuals_at, upper_bound, worst_breach
from cvxsvm.verifier.exact.task import ExactTask

Point = tuple[Array, Array]  # Weights, and each group's intercept.
# These are the gap, its parts, or stand-ins for the user's own rows. The other checks have no allowance to remove.
_MEASURED_AGAIN = (
    *(Condition.GAP, Condition.STATIONARITY_W, Condition.SLACKNESS_LAMBDA, Condition.SLACKNESS_MU),
    *(Condition.SLACKNESS, Condition.CLAIMED_VALUE, Condition.KERNEL_AS_GIVEN),
)


def point_of(task: ExactTask, weights: Array, intercept: fmpq, split: fmpq) -> Point:
    return weights, objects([intercept + split, intercept - split][: len(task.totals)])


def model_point(task: ExactTask, weights: Array, intercept: float, split: float) -> Point:
    """From the floats that a Model holds for this task: w or each row's coefficient, and its intercept."""
    read, loss = task.gram.read, task.loss
    exact, offset = read_all(weights, read), read(intercept)
    if not isinstance(task.gram, ExactLinearGram):
        exact = np.append(exact, zeros(len(task) - len(exact)))
    elif loss.is_sphere:  # Its centre, and the square of its radius.
        return point_of(task, exact, (offset - dot(exact, exact)) / 2, ZERO)
    scale = loss.decision_scale(read(split))
    scale = read(scale) if isinstance(scale, float) else scale
    return point_of(task, exact / scale, offset / scale, read(split))


def of_model(task: ExactTask, certificate: Certificate) -> Certificate:
    """For the very floats that the model made from ``certificate`` will hold."""
    floats, linear = task.floats, isinstance(task.gram, ExactLinearGram)
    offset = delivered_offset(floats, certificate)
    weights, intercept = model_terms(floats.loss, certificate, offset, floats.displacement if linear else None)
    if not (np.isfinite(weights).all() and np.isfinite([intercept, certificate.split]).all()):
        return certificate
    return of_point(task, certificate, model_point(task, weights, intercept, certificate.split))


def of_run(task: ExactTask, certificate: Certificate, value: float | None) -> Certificate:
    """For a solver's own point, less any lengthening that only the allowance called for. ``value`` is its claim."""
    floats, weights = task.floats, read_all(certificate.weights, as_binary)
    intercept = as_binary(certificate.intercept)
    if isinstance(task.gram, ExactLinearGram):  # The way back from centring.
        centre = read_all(np.asarray(floats.gram.centre), as_binary)
        intercept -= dot(weights, centre) + (dot(centre, centre) / 2 if task.loss.is_sphere else 0)
        weights = weights + centre if task.loss.is_sphere else weights
    else:
        intercept -= as_binary(floats.gram.offset(certificate.weights))
    weights, intercepts = point_of(task, weights, intercept, as_binary(certificate.split))
    found = of_point(task, certificate, (weights, intercepts), value)
    if found.holds or not task.loss.has_hard_margin:
        return found
    margins = ONE - residuals_at(task, weights, intercepts)[0] * floats.signs.astype(int)
    nearest = min(margins[margins >= 1], default=ONE)
    return of_point(task, certificate, (weights / nearest, intercepts / nearest), value)


def of_point(task: ExactTask, certificate: Certificate, point: Point, value: float | None = None) -> Certificate:
    """``certificate`` with exact bounds, from ``point`` and its own multipliers. Unchanged unless those verify it."""
    floats, tol = task.floats, certificate.tol
    if not (certificate.predicts_clearly and np.isfinite(certificate.multipliers).all()):
        return certificate
    own = read_all(floats.coefficients(certificate.multipliers).reshape(task.loss.copies, -1).sum(axis=0), as_binary)
    coefficients = _feasible(task, own) if task.loss.copies == 1 else _feasible_sides(task, own)
    upper, lower = upper_bound(task, *point), lower_bound(task, coefficients)
    if upper is None or lower is None:
        return certificate
    scale = max(abs(lower), abs(upper), as_binary(certificate.scale if certificate.at_zero else 0))
    if scale == 0:
        return certificate
    gap, apart = (upper - lower) / scale, point[0] - task.gram.combine(coefficients)
    in_w = min(task.value_factor * task.gram.squared_norm(apart)[0] / 2 / scale, gap)
    measured = {
        Condition.GAP: (certificate.checks[0].statement, gap),
        Condition.STATIONARITY_W: (floats.wording.expansion, in_w),
        Condition.SLACKNESS: (", and ".join(floats.wording.slackness), gap - in_w),
    }
    if floats.hard:
        breach = worst_breach(task, *residuals_at(task, *point))
        measured[Condition.PRIMAL_FEASIBILITY] = floats.wording.feasibility, breach
    if value is not None and Condition.CLAIMED_VALUE in {check.condition for check in certificate.checks}:
        outside = max(as_binary(value) - upper, lower - as_binary(value), ZERO)
        measured[Condition.CLAIMED_VALUE] = "D ≤ the solver's value ≤ P", outside / scale
    checks = [Check(condition, text, float_above(size), tol) for condition, (text, size) in measured.items()]
    checks += [check for check in certificate.checks if check.condition not in (*_MEASURED_AGAIN, *measured)]
    found = replace(
        certificate,
        lower=float_below(lower),
        upper=float_above(upper),
        gap=float_above(gap),
        scale=float_above(scale),
        rounding=0.0,
        checks=tuple(checks),
        evaluated_exactly=True,
    )
    return found if found.holds else certificate


def _feasible(task: ExactTask, coefficients: Array) -> Array:
    """β in its box and on its sums: the heavier side shrinks, or else the rows grow in proportion to their room."""
    coefficients = task.clipped(coefficients)
    for group, excess in enumerate(task.sums(coefficients) - task.totals):
        own = task.groups == group
        to_the_end = (task.low if excess > 0 else task.high) - coefficients
        choices = (-coefficients, coefficients * excess > 0), (to_the_end, coefficients != 0), (to_the_end, own)
        for room, rows in choices if excess else ():
            if abs(most := total(room[own & rows])) >= abs(excess):
                coefficients[own & rows] -= room[own & rows] * (excess / most)
                break
    return coefficients


def coefficients_of(task: ExactTask, multipliers: Array) -> Array:
    """From the multipliers that users see. Where rows stand twice, β goes to the side that has its sign."""
    if task.loss.kind is Kind.CLASSES:
        return multipliers * task.floats.signs.astype(int)
    if task.loss.copies == 1:
        return multipliers
    above, below = np.maximum(multipliers, ZERO), np.minimum(multipliers, ZERO)
    if len(task.totals) == 2:  # A tube of no width leaves part of CνS unused. It lies on both sides, where it cancels.
        spare, room = task.totals[0] - total(above), task.high[: len(above)] - np.abs(multipliers)
        both = room * (spare / total(room)) if spare > 0 and total(room) > 0 else ZERO
        above, below = above + both, below - both
    return np.concatenate([above, below])


def _feasible_sides(task: ExactTask, multipliers: Array) -> Array:
    """For rows that stand twice. Users have only each row's sum, so that is what must give the bound."""
    above, below = task.clipped(np.concatenate([multipliers, multipliers])).reshape(2, -1)
    if len(task.totals):
        size = min(total(above), -total(below), *(task.totals[:1] if task.loss.has_totals else ()))
        above, below = (side * (size / abs(total(side))) if side.any() else side for side in (above, below))
    return coefficients_of(task, above + below)
