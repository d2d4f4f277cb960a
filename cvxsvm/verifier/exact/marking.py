"""An answer from elsewhere against the exact optimum: each of its parts is right or wrong."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from flint import fmpq

from cvxsvm.arrays import Array
from cvxsvm.data.exact.numbers import ZERO, as_binary, total
from cvxsvm.losses import Kind
from cvxsvm.verifier.exact.floats import model_point
from cvxsvm.verifier.exact.proof import ENCLOSED, Proof, lower_bound, relative_gap, upper_bound
from cvxsvm.verifier.exact.support import intercept_interval
from cvxsvm.verifier.exact.task import ExactTask


@dataclass(frozen=True, eq=False)
class Typed:
    """Plain numbers, on the textbook's scale. The multipliers are for the task's rows, once each."""

    weights: Array | None = None
    intercept: fmpq | None = None
    multipliers: Array | None = None
    objective: fmpq | None = None


@dataclass(frozen=True, eq=False)
class Fitted:
    """The floats of a model, as for ``model_point``."""

    weights: Array
    intercept: float
    split: float
    tol: float


@dataclass(frozen=True)
class Marks:
    right: dict[str, bool]  # For each part that was given.
    excess: float | None = None  # Of a fitted model's objective over the optimum, relative to their size.

    @property
    def holds(self) -> bool:
        return all(self.right.values())


def marks_of(task: ExactTask, optimum: Proof, claimed: Typed | Fitted) -> Marks:
    """Typed numbers must be exact. A fitted model holds floats, so its exact excess is held to the tolerance."""
    if isinstance(claimed, Fitted):
        objective = upper_bound(task, *model_point(task, claimed.weights, claimed.intercept, claimed.split))
        excess = math.inf if claimed.intercept and not len(task.totals) else relative_gap(optimum.lower, objective)
        return Marks({"model": excess <= claimed.tol}, excess)
    allowed, right = 0.0 if optimum.rational else 2 * ENCLOSED, {}
    if claimed.weights is not None:  # w is unique.
        right["weights"] = np.array_equal(claimed.weights, optimum.answer.weights)
    if claimed.intercept is not None:
        (low, high), b = intercept_interval(task, optimum), claimed.intercept
        room = as_binary(allowed) * max(abs(b), np.abs(optimum.residuals).max(), np.abs(task.targets).max())
        right["intercept"] = (low is None or low - room <= b) and (high is None or b <= high + room)
    if claimed.multipliers is not None:  # Any feasible λ whose dual value is the optimum.
        value = lower_bound(task, _coefficients(task, claimed.multipliers))
        right["multipliers"] = relative_gap(value, optimum.upper) <= allowed
    if claimed.objective is not None:
        right["objective"] = relative_gap(claimed.objective, optimum.upper) <= allowed
    return Marks(right)


def _coefficients(task: ExactTask, multipliers: Array) -> Array:
    """β on the task's rows. Where they stand twice, it goes to the side that has its sign."""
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
