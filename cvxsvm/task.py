"""The signed task: all that formulations, rewrites, solvers and the verifier ever see.

With coefficients β, w = Σβᵢφᵢ and residuals rᵢ = targetᵢ − w·φᵢ − b, it is the pair

    minimise  ½‖w‖² + Σ max(highᵢrᵢ, lowᵢrᵢ)
    maximise  Σ targetᵢβᵢ − ½‖Σβᵢφᵢ‖²    subject to  lowᵢ ≤ βᵢ ≤ highᵢ,  Σβᵢ = 0

At the optimum βᵢ = highᵢ wherever rᵢ > 0, and βᵢ = lowᵢ wherever rᵢ < 0.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from cvxsvm.arrays import Array
from cvxsvm.constraints import LinearConstraints
from cvxsvm.data.gram import ROUNDING, Gram

if TYPE_CHECKING:
    from cvxsvm.losses import Loss, Wording

_BALANCING_ROUNDS = 3  # The first leaves only rounding, and the others take up that.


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


@dataclass(frozen=True, eq=False, kw_only=True)
class Task:
    """Users know signsᵢ·βᵢ as row i's multiplier and signsᵢ·f(xᵢ) as its margin, and results are in those terms."""

    gram: Gram
    loss: Loss
    targets: Array
    signs: Array
    costs: Array  # Each row's weight. It is positive, except for rows that a fold only tests.
    C: float  # inf is the hard margin.
    rows: Array  # Where each row stands in the user's data.
    constraints: LinearConstraints | None = None
    additions: Additions | None = None

    def __len__(self) -> int:
        return len(self.targets)

    @property
    def hard(self) -> bool:
        return self.C == math.inf

    @property
    def plain(self) -> bool:
        """Whether the user added nothing."""
        return self.constraints is None and self.additions is None

    @property
    def wording(self) -> Wording:
        return self.loss.wording(hard=self.hard)

    @cached_property
    def bounds(self) -> Array:
        """Cᵢ, which the size of each row's box is proportional to."""
        return self.C * self.costs

    @cached_property
    def box(self) -> tuple[Array, Array]:
        """The lowest and the highest β of each row."""
        return self.loss.box(self.signs, self.bounds)

    def coefficients(self, multipliers: Array) -> Array:
        return self.signs * multipliers

    def multipliers(self, coefficients: Array) -> Array:
        return self.signs * coefficients + 0.0  # Never −0.

    def residuals(self, margins: Array) -> Array:
        return self.targets - self.signs * margins

    def users_intercept(self, weights: Array, intercept: float) -> float:
        """The way back from centring: b for the rows as the user gave them."""
        return intercept - self.gram.offset(weights)

    def at(self, C: float) -> Task:
        return replace(self, C=C)

    def without_additions(self) -> Task:
        return replace(self, constraints=None, additions=None)

    def subset(self, rows: Array) -> Task:
        own = {name: getattr(self, name)[rows] for name in ("targets", "signs", "costs", "rows")}
        return replace(self, gram=self.gram.subset(rows), **own)

    def twins(self) -> Array:
        """A number for each row, equal where the point, the target and the shape of the box all are."""
        keys = 2 * self.gram.identities() + (self.signs > 0)
        if self.loss.has_margins:  # The target is the sign.
            return keys
        return keys * len(self) + np.unique(self.targets, return_inverse=True)[1]

    def free(self, multipliers: Array) -> Array:
        """The rows whose coefficient is strictly inside its box."""
        (low, high), coefficients = self.box, self.coefficients(multipliers)
        return np.flatnonzero((coefficients > low) & (coefficients < high))


def balanced(coefficients: Array, low: Array, high: Array, total: float = 0.0) -> Array:
    """β moved into its box and onto Σβ = total. If the free rows can absorb the move, the others stay exact."""
    moved = np.clip(coefficients, low, high)
    for _ in range(_BALANCING_ROUNDS):
        imbalance = float(moved.sum()) - total
        if abs(imbalance) <= ROUNDING / 4 * np.abs(moved).sum():
            break
        room = np.minimum(moved - low, high - moved)
        if room.sum() < 2 * abs(imbalance):  # Shrink the heavier side, which at least keeps the zeros.
            room = np.where(moved * imbalance > 0, np.abs(moved), 0.0)
        if room.sum() < abs(imbalance) / 2:
            room = np.minimum(moved - low if imbalance > 0 else high - moved, abs(imbalance))
        if not room.any():
            break
        moved = np.clip(moved - room * (imbalance / room.sum()), low, high)
    return moved
