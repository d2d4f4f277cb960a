"""What a solver returns. All of it is a claim until the verifier has checked it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cvxsvm.arrays import Array, ReadOnly


@dataclass(frozen=True, eq=False)
class Solution:
    """Arrays in a task's own terms: f(x) = w·φ(x) + b on its centred rows, and λᵢ ≥ 0 for the margin of row i."""

    weights: Array  # w, or α under a kernel; see Gram.
    intercept: float
    multipliers: Array | None  # λ. The hinge problem has none.
    value: float | None = None  # On the scale of the textbook primal, which for the hinge is ½‖w‖² + ΣCᵢξᵢ.
    slacks: Array | None = None  # ξ
    slack_multipliers: Array | None = None  # μ, for ξ ≥ 0.
    constraint_multipliers: Array | None = None  # ν, for the user's linear constraints.
    auxiliary: tuple[Array, ...] = ()  # The values of any variables that the user's additions brought with them.
    split: float = 0.0  # ε where that is a variable, and −ρ for a ν-SVM; see Task.

    def but(self, **changes: Any) -> Solution:
        return replace(self, **changes)


@dataclass(frozen=True, eq=False)
class Reading(ReadOnly):
    """One of the user's constraints at a point, as g ≤ 0 or g = 0."""

    excess: Array  # g
    multiplier: Array
    equal: bool

    @property
    def breach(self) -> Array:
        return np.abs(self.excess) if self.equal else np.maximum(self.excess, 0.0)

    @property
    def product(self) -> float:
        """Its complementary slackness, which is its part in the duality gap."""
        return float(np.abs(self.multiplier * np.where(self.excess == -np.inf, 0.0, self.excess)).sum())


@dataclass(frozen=True, eq=False)
class Price(ReadOnly):
    """What one of the user's constraints costs: loosening it by δ improves the optimum by about δ·multiplier."""

    constraint: str
    multiplier: Array
    # Its largest breach and its complementary slackness. Linear additions are checked together, and have neither.
    breach: float | None = None
    product: float | None = None
