"""A bracket on the optimum, with the point that proves it."""

import math
from dataclasses import dataclass, field

from cvxsvm.arrays import Array, ReadOnly
from cvxsvm.solution import Solution
from cvxsvm.task import Task
from cvxsvm.verifier.check import Check, Condition

_ORDER_OF_MAGNITUDE = 10  # The solver's own arithmetic rounds too, and in more steps than the verifier's.
_MOST_ROUNDING = 1e-3  # Of a typical f, which is as much as other solvers' usual tolerance changes it by.


@dataclass(frozen=True, eq=False, kw_only=True)
class Bounds(ReadOnly):
    """The optimum lies in [lower, upper], if every check holds."""

    lower: float  # −inf where no bound was found.
    upper: float
    gap: float  # (upper − lower)/scale
    scale: float = field(repr=False)  # The larger bound in size, unless the optimum is 0.
    at_zero: bool = field(repr=False)  # Whether the optimum is 0 to within rounding; see ``zero``.
    maybe_zero: bool = field(repr=False)  # Whether the bounds are near 0 on both sides, but not within rounding of it.
    rounding: float  # The part of the gap that is an allowance for rounding.
    tol: float
    checks: tuple[Check, ...] = field(repr=False)

    @property
    def holds(self) -> bool:
        return all(check.holds for check in self.checks)

    @property
    def missed(self) -> set[Condition]:
        return {check.condition for check in self.checks if not check.holds}

    @property
    def failures(self) -> list[str]:
        """The names of the checks that do not hold."""
        return [check.name for check in self.checks if not check.holds]

    @property
    def bounded(self) -> bool:
        return self.lower > -math.inf

    @property
    def breaks_additions(self) -> bool:
        """Whether the point breaks a constraint that the user added."""
        return bool(self.missed & {Condition.LINEAR_CONSTRAINTS, Condition.WRITTEN_CONSTRAINTS})

    @property
    def undecidable(self) -> bool:
        """Whether a gap above the tolerance is of the order of the rounding in it, or may be relative to 0."""
        return self.tol < self.gap and (self.maybe_zero or self.gap <= self.tol + _ORDER_OF_MAGNITUDE * self.rounding)


@dataclass(frozen=True, eq=False, kw_only=True)
class Certificate(Bounds):
    """A task's bounds. The arrays are the point that proves them, in the task's own terms."""

    unit: float = field(repr=False)  # The size of a typical f, which residuals are measured against.
    weights: Array = field(repr=False)
    intercept: float
    split: float = field(repr=False)  # See Task.
    intercept_interval: tuple[float, float]
    multipliers: Array = field(repr=False)
    margins: Array = field(repr=False)
    margin_error: float = field(repr=False)  # The allowance for rounding in any one margin.
    norm: float  # ‖w‖
    clearance: float  # No row is nearer the boundary than this, rounding allowed for. Negative if one is misclassified.
    constraint_multipliers: Array | None = field(default=None, repr=False)
    evaluated_exactly: bool = field(default=False, repr=False)  # Then the bounds hold no allowance for rounding.

    @property
    def predicts_clearly(self) -> bool:
        """Whether f in float64, as a model computes it, is near the f that exact arithmetic gives for its arrays."""
        return self.margin_error <= _MOST_ROUNDING * self.unit

    @property
    def solution(self) -> Solution:
        added = self.constraint_multipliers
        return Solution(self.weights, self.intercept, self.multipliers, constraint_multipliers=added, split=self.split)

    def scores(self, task: Task) -> Array:
        """w·φ(xᵢ)."""
        return self.margins * task.signs - self.intercept

    def residuals(self, task: Task) -> Array:
        return task.residuals(self.margins, self.split)

    def slopes(self, task: Task) -> Array:
        return task.slopes(self.residuals(task), task.coefficients(self.multipliers))
