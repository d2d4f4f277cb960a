"""An answer from elsewhere against the exact optimum: each of its parts is right or wrong."""

import math
from dataclasses import dataclass

import numpy as np
from flint import fmpq

from cvxsvm.arrays import Array
from cvxsvm.data.exact.numbers import ZERO, dot, float_above, total
from cvxsvm.verifier.exact.floats import coefficients_of, model_point
from cvxsvm.verifier.exact.proof import Proof, lower_bound, relative_gap, upper_bound
from cvxsvm.verifier.exact.support import intercept_interval
from cvxsvm.verifier.exact.task import ExactTask

_TWENTY_DIGITS = fmpq(1, 10**19)  # A unit in the twentieth digit, at most.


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
    allowed, right = ZERO if optimum.rational else _TWENTY_DIGITS, {}
    if claimed.weights is not None:  # w is unique.
        right["weights"] = np.array_equal(claimed.weights, optimum.answer.weights)
    if claimed.intercept is not None:
        (low, high), b = intercept_interval(task, optimum), claimed.intercept
        room = allowed * max(abs(b), _largest(optimum.residuals), _largest(task.targets))
        right["intercept"] = (low is None or low - room <= b) and (high is None or b <= high + room)
    if claimed.multipliers is not None:
        own = coefficients_of(task, claimed.multipliers)
        # Any feasible λ whose dual value is the optimum is right.
        right["multipliers"] = (
            lower_bound(task, own) == optimum.upper if optimum.rational else _near(task, own, optimum)
        )
    if claimed.objective is not None:
        right["objective"] = relative_gap(claimed.objective, optimum.upper) <= float_above(allowed)
    return Marks(right)


def _near(task: ExactTask, own: Array, optimum: Proof) -> bool:
    """Whether β is feasible and gives the optimum's f and its Σtargetᵢβᵢ, each to 20 digits.

    The dual value would not do: its error is the square of that in β.
    """
    best = optimum.answer.coefficients
    change, room = own - best, _TWENTY_DIGITS * total(np.abs(best))
    if _largest(np.append(own - task.clipped(own), task.sums(change))) > room:
        return False
    if task.curvatures is not None:  # Then β is unique.
        return _largest(change) <= room
    same_f = _largest(task.gram.scores(change)[0]) <= room * _largest(task.gram.diagonal()[0])
    return same_f and abs(dot(task.targets, change)) <= room * _largest(task.targets)


def _largest(values: Array) -> fmpq:
    return max(np.abs(values))
