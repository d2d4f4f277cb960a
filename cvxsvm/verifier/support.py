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


@dataclass(frozen=True, eq=False)
class Support:
    """Rows of the user's data."""

    free: Array  # 0 < λᵢ < Cᵢ: on the margin.
    bound: Array  # λᵢ = Cᵢ: on or inside it.
    touching: Array  # On the margin with λᵢ = 0.
    unique: bool | None = None  # Whether no other λ is optimal; None if that was not decided.


def margin_tolerance(certificate: Certificate) -> float:
    return max(certificate.tol, 1e-6)


def on_margin(certificate: Certificate) -> Array:
    return np.abs(certificate.margins - 1) <= margin_tolerance(certificate)


def classify(task: Task, certificate: Certificate, unique: bool | None = None) -> Support:
    multipliers = certificate.multipliers
    touching = on_margin(certificate) & (multipliers == 0)
    return Support(
        task.rows[task.free(multipliers)], task.rows[multipliers >= task.bounds], task.rows[touching], unique
    )


def implications(task: Task, certificate: Certificate) -> Check:
    """λᵢ > 0 ⇒ mᵢ ≤ 1 and λᵢ < Cᵢ ⇒ mᵢ ≥ 1. The other implications are these two, combined or reversed."""
    multipliers, excess = certificate.multipliers, certificate.margins - 1
    error = np.maximum(np.where(multipliers > 0, excess, 0), np.where(multipliers < task.bounds, -excess, 0))
    statement = "λᵢ > 0 ⇒ mᵢ ≤ 1, and λᵢ < Cᵢ ⇒ mᵢ ≥ 1"
    return Check.by_row(Condition.SUPPORT_MARGINS, statement, error, task.rows, margin_tolerance(certificate))


def others_have_no_effect(task: Task, certificate: Certificate) -> Check:
    """The distance from w to the sum over the support vectors alone, on the scale of the gap."""
    support = certificate.multipliers != 0
    if np.array_equal(expansion := certificate.multipliers * task.signs, certificate.weights):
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
    different = np.abs(other - certificate.multipliers) > 1e-4 * np.maximum(other, certificate.multipliers)
    if not different.any():
        return False
    rows = np.flatnonzero(other != certificate.multipliers)
    change = ((other - certificate.multipliers) * task.signs)[rows]
    moved = task.gram.subset(rows)
    drift = moved.measure(moved.combine(change), change, math.inf)
    size = float(np.abs(change).sum())
    return bool(
        ((other >= 0) & (other <= task.bounds)).all()
        and abs(change.sum()) <= 1e-9 * size
        and abs(change @ task.signs[rows]) <= margin_tolerance(certificate) * size
        and drift.dual <= drift.dual_error + 1e-12 * certificate.upper
    )
