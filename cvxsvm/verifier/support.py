"""λ ≠ 0 identifies the support vectors: the three parts of that claim, on a polished point."""

from __future__ import annotations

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


@dataclass(frozen=True, eq=False)
class Support:
    """Rows of the user's data."""

    free: Array  # 0 < λᵢ < Cᵢ: on the margin.
    bound: Array  # λᵢ = Cᵢ: on or inside it.
    touching: Array  # On the margin with λᵢ = 0.
    unique: bool | None = None  # Whether no other λ is optimal; None if that was not decided.


def margin_tolerance(certificate: Certificate) -> float:
    return max(certificate.tol, _AT_THE_KINK)


def on_margin(task: Task, certificate: Certificate) -> Array:
    """Which rows lie at the kink of their loss."""
    return np.abs(task.residuals(certificate.margins)) <= margin_tolerance(certificate)


def classify(task: Task, certificate: Certificate, unique: bool | None = None) -> Support:
    multipliers, (low, high) = certificate.multipliers, task.box
    coefficients = task.coefficients(multipliers)
    bound = (coefficients != 0) & ((coefficients <= low) | (coefficients >= high))
    touching = on_margin(task, certificate) & (coefficients == 0)
    return Support(task.rows[task.free(multipliers)], task.rows[bound], task.rows[touching], unique)


def implications(task: Task, certificate: Certificate) -> Check:
    """βᵢ > lowᵢ ⇒ rᵢ ≥ 0 and βᵢ < highᵢ ⇒ rᵢ ≤ 0. The other implications are these two, combined or reversed."""
    coefficients, residuals = task.coefficients(certificate.multipliers), task.residuals(certificate.margins)
    low, high = task.box
    error = np.maximum(np.where(coefficients > low, -residuals, 0), np.where(coefficients < high, residuals, 0))
    tolerance = margin_tolerance(certificate)
    return Check.by_row(Condition.SUPPORT_MARGINS, task.wording.support, error, task.rows, tolerance)


def others_have_no_effect(task: Task, certificate: Certificate) -> Check:
    """The distance from w to the sum over the support vectors alone, on the scale of the gap."""
    support = certificate.multipliers != 0
    if np.array_equal(expansion := task.coefficients(certificate.multipliers), certificate.weights):
        distance = 0.0
    else:
        distance = task.gram.measure(certificate.weights, np.where(support, expansion, 0.0), math.inf).distance
    statement = "f is a sum over the rows with λᵢ ≠ 0"
    return Check(Condition.SUPPORT_NO_OTHERS, statement, distance / 2 / certificate.upper, certificate.tol)


def same_optimum_alone(task: Task, certificate: Certificate, resolved: Solution | None) -> Check:
    """``resolved`` claims to solve the problem on the support vectors alone.

    Dropping rows can only lower the optimum, so it is enough that its lower bound reaches the full problem's value.
    """
    value = math.inf
    if resolved is not None:
        alone = certify_mended(task.subset(np.flatnonzero(certificate.multipliers)), resolved, certificate.tol)
        value = abs(certificate.upper - alone.lower) / certificate.upper
    return Check(Condition.SUPPORT_ALONE, "the support vectors alone give the same optimum", value, 2 * certificate.tol)


def is_another_optimum(task: Task, certificate: Certificate, other: Array) -> bool:
    """Whether ``other`` is a clearly different λ that proves the same point optimal."""
    different = np.abs(other - certificate.multipliers) > _DIFFERENT * np.maximum(
        np.abs(other), np.abs(certificate.multipliers)
    )
    if not different.any():
        return False
    rows = np.flatnonzero(other != certificate.multipliers)
    change = task.coefficients(other - certificate.multipliers)[rows]
    moved = task.gram.subset(rows)
    drift = moved.measure(moved.combine(change), change, math.inf)
    size = float(np.abs(change).sum())
    return bool(
        np.array_equal(task.coefficients(other), np.clip(task.coefficients(other), *task.box))
        and abs(change.sum()) <= _BALANCED * size
        and abs(change @ task.targets[rows]) <= margin_tolerance(certificate) * size
        and drift.dual <= drift.dual_error + _SAME_W * certificate.upper
    )
