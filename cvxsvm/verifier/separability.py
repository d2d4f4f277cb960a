"""Witnesses for and against separability. A solver's "infeasible" is never evidence."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

import numpy as np

from cvxsvm.arrays import Array
from cvxsvm.data.gram import ROUNDING, LinearGram
from cvxsvm.data.matrices import take_rows, used_columns
from cvxsvm.task import Task
from cvxsvm.verifier.certificate import Certificate

# Exact elimination takes a second at about this size.
EXACT_ROWS = 40


@dataclass(frozen=True, eq=False)
class Separability:
    separable: bool | None = None
    margin: float = 0.0  # The widest margin is at least this,
    margin_limit: float = math.inf  # and at most this.
    rows: Array | None = None  # Rows of the user's data, and convex weights on them within each class.
    shares: Array | None = None
    weights: Array | None = field(default=None, repr=False)  # A separator.
    intercept: float | None = None
    exact: bool = False  # Whether the two averages are equal in rational arithmetic.

    @property
    def statement(self) -> str:
        if self.separable:
            return f"separable: a separator leaves every row at least {self.margin:.3g} from its boundary"
        if self.separable is None:
            known = math.isfinite(self.margin_limit)
            return "not decided" + (f": no margin wider than {self.margin_limit:.3g} exists" if known else "")
        assert self.rows is not None
        manner = "exactly" if self.exact else "to within rounding"
        return f"not separable: an average of each class, on {len(self.rows)} rows in all, is the same point {manner}"


def from_answer(certificate: Certificate) -> Separability:
    """An answer at any C may happen to separate the classes."""
    if not certificate.clearance > 0:
        return Separability()
    return Separability(True, certificate.clearance, weights=certificate.weights, intercept=certificate.intercept)


def check_separator(task: Task, weights: Array) -> Separability:
    """Separable, if some b puts every row on its own side by more than the rounding."""
    with np.errstate(all="ignore"):
        measures = task.gram.measure(weights, np.zeros(len(task)), -1.0)
        lowest = (measures.scores - measures.score_errors)[task.signs > 0].min()
        highest = (measures.scores + measures.score_errors)[task.signs < 0].max()
    if not lowest > highest:
        return Separability()
    margin = (lowest - highest) / 2 / math.sqrt(measures.primal + measures.primal_error)
    return Separability(True, float(margin), weights=weights, intercept=float(-(lowest + highest) / 2))


def check_overlap(task: Task, shares: Array) -> Separability:
    """Not separable, if the classes' averages under ``shares`` coincide. If δ apart, no margin exceeds δ/2."""
    rows = np.flatnonzero(shares > 0)
    part, shares = task.subset(rows), shares[rows]
    positive = part.signs > 0
    if positive.all() or not positive.any() or not np.isfinite(shares).all():
        return Separability()
    shares = shares / np.where(positive, shares[positive].sum(), shares[~positive].sum())
    twins = len(rows) == 2 and np.ptp(part.gram.identities()) == 0
    if twins or (len(rows) <= EXACT_ROWS and _coincide_exactly(part, shares)):
        return Separability(False, 0.0, 0.0, part.rows, shares, exact=True)
    signed = shares * part.signs
    measures = part.gram.measure(part.gram.combine(signed), signed, -1.0)
    limit = math.sqrt(max(measures.dual + measures.dual_error, 0.0)) / 2
    overlap = len(rows) > EXACT_ROWS and isinstance(part.gram, LinearGram) and _coincide_to_rounding(part.gram, signed)
    return Separability(False if overlap else None, 0.0, limit, part.rows, shares)


def _coincide_to_rounding(gram: LinearGram, signed: Array) -> bool:
    """Column by column, so that a small column cannot hide behind a large one."""
    X, _ = used_columns(take_rows(gram.X, np.arange(len(gram))))
    X = X - X[np.argmax(np.abs(signed))]
    return bool((np.abs(signed @ X) <= 8 * math.sqrt(len(X)) * ROUNDING * np.abs(X).max(axis=0)).all())


def _coincide_exactly(part: Task, shares: Array) -> bool:
    """Whether weights close to ``shares`` solve Σuᵢyᵢ(φᵢ, 1) = 0, u ≥ 0, u ≠ 0 in rational arithmetic."""
    vectors = part.gram.exact(np.arange(len(part)))
    if vectors is None:
        return False
    order = np.argsort(-shares)
    columns = [[int(part.signs[i]) * entry for entry in [*vectors[i], Fraction(1)]] for i in order]
    solution = _null_vector([list(equation) for equation in zip(*columns)], [Fraction(s) for s in shares[order]])
    return any(solution) and min(solution) >= 0


def _null_vector(equations: list[list[Any]], guess: list[Any]) -> list[Any]:
    """Solve a homogeneous system, with the unknowns that it leaves free taken from ``guess``."""
    pivots: dict[int, list[int]] = {}
    previous = 1
    rows = [[int(entry * scale) for entry in row] for row in equations if (scale := max(e.denominator for e in row))]
    for column in range(len(guess)):  # Bareiss's elimination, which stays in whole numbers.
        pivot = next((row for row in rows if row[column]), None)
        if pivot is not None:
            rows = [
                [(pivot[column] * own - row[column] * other) // previous for own, other in zip(row, pivot)]
                for row in rows
                if row is not pivot and any(row)
            ]
            pivots[column], previous = pivot, pivot[column]
    solution = list(guess)
    for column, pivot in reversed(pivots.items()):
        known = sum(entry * value for entry, value in zip(pivot[column + 1 :], solution[column + 1 :]))
        solution[column] = -Fraction(known) / pivot[column]
    return solution
