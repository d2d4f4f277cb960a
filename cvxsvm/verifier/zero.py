"""An optimum of 0, which no gap can be relative to.

It arises when a constant f has no loss, or when a loss with a ν is best served by w = 0. The verifier takes the optimum
for 0 only at such a point, with both bounds 0 to within rounding. Gaps are then relative to the size of the problem.
"""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from cvxsvm.task import Task
from cvxsvm.verifier.bounds import shortfalls, total_loss
from cvxsvm.verifier.certificate import Certificate

if TYPE_CHECKING:
    from cvxsvm.verifier.point import Point

_ROUNDINGS = 100  # A solver's own arithmetic rounds too, and in many more steps than the verifier's.


def dual_vector_vanishes(point: Point) -> bool:
    return point.measures.dual <= _ROUNDINGS * point.measures.dual_error


def scale_at(point: Point) -> float:
    """The size of the problem if ``point`` shows that its optimum is 0, and otherwise 0."""
    task = point.task
    if task.loss.has_margins or not task.linearly_constrained:
        return 0.0
    if point.weights.any() and not (task.loss.has_totals and _within_rounding(point) and _one_point(task)):
        return 0.0
    if not _within_rounding(point) or (shortfalls(task, point.residuals) > _ROUNDINGS * point.errors).any():
        return 0.0
    return _size(point)


def is_possible(point: Point, upper: float) -> bool:
    """Whether added constraints leave bounds so near 0 that a solver cannot be blamed for their relative gap."""
    task = point.task
    if task.loss.has_margins or task.plain or point.zero_scale:
        return False
    return abs(upper) + abs(point.lower) <= point.tol * _size(point)


def _size(point: Point) -> float:
    """The objective if every row were wrong by the largest target, and if nothing cancelled in Σβᵢφᵢ."""
    task = point.task
    wrong = float(total_loss(task, np.zeros(len(task)), float(np.abs(task.targets).max())))
    uncancelled = float(np.abs(point.coefficients) @ np.sqrt(np.abs(task.gram.diagonal))) ** 2 / 2
    return wrong + uncancelled or 1.0


def _within_rounding(point: Point) -> bool:
    lower, upper = point.bounds_without_rounding(1.0)
    return abs(point.upper) <= _ROUNDINGS * (point.upper - upper) and -point.lower <= _ROUNDINGS * (lower - point.lower)


def _one_point(task: Task) -> bool:
    """Then a sphere of radius 0 holds every row, although its centre w is not 0."""
    return bool(np.ptp(task.gram.identities()) == 0)


def informed(task: Task, certificate: Certificate) -> Task:
    """``task``, on which other answers are judged by the same scale if ``certificate`` shows its optimum to be 0."""
    return replace(task, zero_scale=certificate.scale) if certificate.at_zero else task
