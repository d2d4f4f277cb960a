"""What an exact optimum says of its rows, its intercepts and separability. No threshold enters."""

import math

import numpy as np
from flint import arb, fmpq

from cvxsvm.arrays import Array
from cvxsvm.data.exact.gram import precision
from cvxsvm.data.exact.numbers import ZERO, nearest_floats, total
from cvxsvm.verifier.exact.proof import Proof, is_ray
from cvxsvm.verifier.exact.task import ExactTask
from cvxsvm.verifier.separability import Separability

Interval = tuple[fmpq | None, fmpq | None]  # None is no end.


def intercept_intervals(task: ExactTask, slopes: Array, coefficients: Array) -> list[Interval]:
    """For each group, the b that meet complementary slackness with an optimal β. ``slopes`` are those at b = 0."""
    rising, falling, intervals = task.can_rise(coefficients), task.can_fall(coefficients), []
    for group in range(len(task.totals)):
        own = task.groups == group
        if len(free := np.flatnonzero(own & rising & falling)):
            intervals.append((slopes[free[0]], slopes[free[0]]))
        else:
            intervals.append((max(slopes[own & rising], default=None), min(slopes[own & falling], default=None)))
    return intervals


def intercept_interval(task: ExactTask, proof: Proof) -> Interval:
    """All optimal b. With two groups, b is the mean of their intercepts, and without any it is 0."""
    coefficients = proof.answer.coefficients
    slopes = task.slopes(proof.residuals + task.spread(proof.answer.intercepts), coefficients)
    intervals = intercept_intervals(task, slopes, coefficients) or [(ZERO, ZERO)]
    low, high = (None if None in ends else sum(ends, ZERO) / len(ends) for ends in zip(*intervals))
    return low, high


def on_margin(task: ExactTask, proof: Proof) -> Array:
    """The rows whose β could move at no first-order cost."""
    return task.slopes(proof.residuals, proof.answer.coefficients) == 0


def separability_of(task: ExactTask, proof: Proof | None, ray: Array | None) -> Separability:
    """From a hard margin's bounds, or from a ray of its dual."""
    if ray is not None and is_ray(task, ray):
        rows, shares = shares_of(task, ray)
        return Separability(False, 0.0, 0.0, rows, nearest_floats(shares), through_origin=not len(task.totals))
    if proof is None or proof.upper is None:
        return Separability()
    widest = _margin(proof.lower) if proof.lower is not None and proof.lower > 0 else math.inf
    return Separability(True, _margin(proof.upper), widest)


def _margin(objective: fmpq) -> float:
    """1/‖w‖, where ½‖w‖² may be too large for a float."""
    with precision(0):
        return float(arb(2 * objective).rsqrt())


def shares_of(task: ExactTask, ray: Array) -> tuple[Array, Array]:
    """Rows of the user's data, and weights on them that add up to 1 in each class."""
    used = np.flatnonzero(ray)
    return task.floats.rows[used], np.abs(ray[used]) * (2 / total(np.abs(ray[used])))
