"""λ ≠ 0 identifies the support vectors: the three parts of that claim, on a polished point."""

import math
from dataclasses import dataclass

import numpy as np

from cvxsvm.arrays import Array
from cvxsvm.solution import Solution
from cvxsvm.task import Task
from cvxsvm.verifier.certificate import Certificate
from cvxsvm.verifier.certifying import certify_mended
from cvxsvm.verifier.check import Check, Condition

_AT_THE_KINK = 1e-6  # Residuals are first-order in the error of w, so they are never held to a tighter tolerance.
# A second optimum must differ by far more than a solver's error, while Σβ and w stay the same to near rounding.
_DIFFERENT, _BALANCED, _SAME_W = 1e-4, 1e-9, 1e-12
SUPPORT_CHECKS = Condition.SUPPORT_MARGINS, Condition.SUPPORT_NO_OTHERS, Condition.SUPPORT_ALONE


@dataclass(frozen=True, eq=False)
class Support:
    """Rows of the user's data. The comments are for the hinge."""

    free: Array  # 0 < λᵢ < Cᵢ: on the margin.
    bound: Array  # λᵢ = Cᵢ: on or inside it.
    touching: Array  # On the margin with λᵢ = 0.
    unique: bool | None = None  # Whether no other λ is optimal; None if that was not decided.


def margin_tolerance(certificate: Certificate) -> float:
    return max(certificate.tol, _AT_THE_KINK)


def on_margin(task: Task, certificate: Certificate) -> Array:
    """The rows whose β could move at no first-order cost. For the hinge, they lie at the kink of the loss."""
    return np.abs(certificate.slopes(task)) <= margin_tolerance(certificate) * certificate.unit


def classify(task: Task, certificate: Certificate, unique: bool | None = None) -> Support:
    coefficients, (low, high), rows = task.coefficients(certificate.multipliers), task.box, task.rows
    near = on_margin(task, certificate)
    if task.loss.copies > 1:  # A row that stands twice has the sum of two β, in the sum of two boxes.
        rows, places = np.unique(rows, return_inverse=True)
        coefficients, low, high, near = (np.bincount(places, each) for each in (coefficients, low, high, near))
    used, inside = coefficients != 0, (coefficients > low) & (coefficients < high)
    return Support(rows[used & inside], rows[used & ~inside], rows[~used & (near > 0)], unique)


def implications(task: Task, certificate: Certificate) -> Check:
    """βᵢ > lowᵢ ⇒ rᵢ ≥ dᵢβᵢ and βᵢ < highᵢ ⇒ rᵢ ≤ dᵢβᵢ. The other implications are these, combined or reversed."""
    coefficients, slopes = task.coefficients(certificate.multipliers), certificate.slopes(task) / certificate.unit
    low, high = task.box
    error = np.maximum(np.where(coefficients > low, -slopes, 0), np.where(coefficients < high, slopes, 0))
    tolerance = margin_tolerance(certificate)
    return Check.by_row(Condition.SUPPORT_MARGINS, task.wording.support, error, task.rows, tolerance)


def others_have_no_effect(task: Task, certificate: Certificate) -> Check:
    """The distance from w to the sum over the support vectors alone, on the scale of the gap."""
    if np.array_equal(expansion := task.coefficients(certificate.multipliers), certificate.weights):
        distance = 0.0
    else:
        distance = task.gram.measure(certificate.weights, expansion, math.inf).distance
    statement = f"f is a sum over the rows with {task.wording.symbol}ᵢ ≠ 0"
    value = task.loss.value_factor * distance / 2 / certificate.scale
    return Check(Condition.SUPPORT_NO_OTHERS, statement, value, certificate.tol)


def same_optimum_alone(task: Task, certificate: Certificate, resolved: Solution | None) -> Check:
    """``resolved`` claims to solve the problem on the support vectors alone.

    Dropping rows can only lower the optimum, so it is enough that its lower bound reaches the full problem's value.
    """
    support, lower = np.flatnonzero(certificate.multipliers), -math.inf
    if not len(support):  # Without rows, w = 0 costs nothing.
        lower = 0.0
    elif resolved is not None:
        lower = certify_mended(task.subset(support), resolved, certificate.tol).lower
    value = abs(certificate.upper - lower) / certificate.scale
    return Check(Condition.SUPPORT_ALONE, "the support vectors alone give the same optimum", value, 2 * certificate.tol)


def is_another_optimum(task: Task, certificate: Certificate, other: Array) -> bool:
    """Whether ``other`` is a clearly different λ that proves the same point optimal."""
    theirs, ours = task.coefficients(other), task.coefficients(certificate.multipliers)
    by_row = np.bincount(task.rows, theirs), np.bincount(task.rows, ours)
    if not (np.abs(by_row[0] - by_row[1]) > _DIFFERENT * np.abs(by_row).max(axis=0)).any():
        return False
    rows = np.flatnonzero(theirs != ours)
    change, moved = (theirs - ours)[rows], task.gram.subset(rows)
    drift = moved.measure(moved.combine(change), change, math.inf)
    size = float(np.abs(change).sum())
    return bool(
        task.curvatures is None
        and np.array_equal(theirs, np.clip(theirs, *task.box))
        and (np.abs(task.sums.subset(rows).of(change)) <= _BALANCED * size).all()
        and abs(change @ task.targets[rows]) <= margin_tolerance(certificate) * certificate.unit * size
        and drift.dual <= drift.dual_error + _SAME_W * certificate.scale
    )
