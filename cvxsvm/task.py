"""A two-class problem: all that formulations, solvers and the verifier ever see."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from cvxsvm.arrays import Array
from cvxsvm.constraints import LinearConstraints
from cvxsvm.data.gram import Gram


class Additions(Protocol):
    """The user's constraints and penalty as they wrote them."""

    linear: bool  # Whether the task's ``constraints`` say all that they do.
    uses_slacks: bool

    def attach(self, features: Any, w: Any, b: Any, slacks: Any) -> tuple[list[Any], Any]:
        """The CVXPY constraints and penalty for a formulation with these variables."""

    def auxiliary_values(self) -> tuple[Array, ...]:
        """What the last solve left in the variables that the user made."""

    def evaluate(
        self, *, weights: Array, intercept: float, decisions: Array, slacks: Array, auxiliary: tuple[Array, ...]
    ) -> tuple[float, float]:
        """The penalty at a point, and the worst breach of a constraint relative to the size of its terms."""


@dataclass(frozen=True, eq=False)
class Task:
    """Minimise ½‖w‖² + Σ Cᵢ max(0, 1 − yᵢ(w·φᵢ + b)), with Cᵢ = C·costsᵢ. C = inf is the hard margin."""

    gram: Gram
    signs: Array  # yᵢ = ±1
    costs: Array  # Positive: a row of weight 0 is in no task.
    C: float
    rows: Array  # Where each row stands in the user's data.
    constraints: LinearConstraints | None = None
    additions: Additions | None = None

    def __len__(self) -> int:
        return len(self.signs)

    @property
    def hard(self) -> bool:
        return self.C == math.inf

    @property
    def plain(self) -> bool:
        """Whether the user added nothing."""
        return self.constraints is None and self.additions is None

    @cached_property
    def bounds(self) -> Array:
        """Cᵢ, the upper bound on each multiplier."""
        return self.C * self.costs

    def at(self, C: float) -> Task:
        return replace(self, C=C)

    def without_additions(self) -> Task:
        return replace(self, constraints=None, additions=None)

    def subset(self, rows: Array) -> Task:
        return replace(
            self, gram=self.gram.subset(rows), signs=self.signs[rows], costs=self.costs[rows], rows=self.rows[rows]
        )

    def twins(self) -> Array:
        """A number for each row, equal where both the point and the label are."""
        return 2 * self.gram.identities() + (self.signs > 0)

    def free(self, multipliers: Array) -> Array:
        """The rows with 0 < λᵢ < Cᵢ."""
        return np.flatnonzero((multipliers > 0) & (multipliers < self.bounds))
