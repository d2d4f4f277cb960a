"""The signed task: all that formulations, rewrites, solvers and the verifier ever see.

With coefficients β, w = Σβᵢφᵢ and residuals rᵢ = targetᵢ − w·φᵢ − b, every loss is the pair

    minimise  ½‖w‖² + Σℓᵢ(rᵢ) + total·b       where ℓᵢ(r) is the largest βr − ½dᵢβ² with lowᵢ ≤ β ≤ highᵢ
    maximise  Σ targetᵢβᵢ − ½Σdᵢβᵢ² − ½‖Σβᵢφᵢ‖²    subject to  lowᵢ ≤ βᵢ ≤ highᵢ,  Σβᵢ = total

At the optimum each βᵢ attains its ℓᵢ(rᵢ). Where the positive and the negative rows have a sum each, they have the
intercepts b + split and b − split.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol, Self

import numpy as np

from cvxsvm.arrays import Array
from cvxsvm.constraints import LinearConstraints
from cvxsvm.data.gram import Gram, LinearGram
from cvxsvm.solution import Price, Solution
from cvxsvm.sums import Sums

if TYPE_CHECKING:
    from cvxsvm.losses import Loss, Wording

_NOWHERE = np.zeros(1)
_DUST = 1e-12  # Of the steepest slope of any row's loss. A linear solve loses that much.


class Additions(Protocol):
    """The user's constraints and penalty as they wrote them."""

    linear: bool  # Whether the task's ``constraints`` say all that they do.
    uses_slacks: bool

    def attach(self, features: Any, w: Any, b: Any, slacks: Any) -> tuple[list[Any], Any]:
        """The CVXPY constraints and penalty for a formulation with these variables."""

    def prices(self, multipliers: Array | None, factor: float = 1.0) -> tuple[Price, ...]:
        """From the linear constraints' ν, or else from what the last solve left in them, times ``factor``."""

    def auxiliary_values(self) -> tuple[Array, ...]:
        """What the last solve left in the variables that the user made."""

    def evaluate(
        self, *, weights: Array, intercept: float, decisions: Array, slacks: Array, auxiliary: tuple[Array, ...]
    ) -> tuple[float, float]:
        """The penalty at a point, and the worst breach of a constraint relative to the size of its terms."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Task:
    """Users know signsᵢ·βᵢ as row i's multiplier and signsᵢ·f(xᵢ) as its margin, and results are in those terms.

    Under a loss with a tube, each of the user's rows stands twice: once with each sign.
    """

    gram: Gram
    loss: Loss
    y: Array  # Labels ±1, or numbers.
    signs: Array
    costs: Array  # Each row's weight. It is positive, except for rows that a fold only tests.
    total_cost: float  # Of the user's rows, which ν is a share of. It stays the same when rows are set aside.
    C: float  # inf is the hard margin.
    rows: Array  # Where each row stands in the user's data.
    intercept: bool = True
    l1: bool = False  # Whether ‖w‖₁ stands in place of ½‖w‖².
    constraints: LinearConstraints | None = None
    sign_count: int = 0  # How many of those, from the first on, are signs on weights.
    additions: Additions | None = None
    zero_scale: float = 0.0  # What gaps are measured against, once the verifier has found the optimum to be 0.

    def __len__(self) -> int:
        return len(self.y)

    @property
    def row_count(self) -> int:
        """Of the user's rows."""
        return len(self) if self.loss.copies == 1 else len(np.unique(self.rows))

    @property
    def hard(self) -> bool:
        return self.C == math.inf

    @property
    def plain(self) -> bool:
        """Whether the user added nothing."""
        return self.constraints is None and self.additions is None

    @property
    def linearly_constrained(self) -> bool:
        """Whether ``constraints`` hold all that the user added, if they added anything."""
        return self.additions is None or self.additions.linear

    @property
    def wording(self) -> Wording:
        return self.loss.wording(hard=self.hard)

    @cached_property
    def targets(self) -> Array:
        return self.loss.targets(self.y, self.signs)

    @property
    def price(self) -> float:
        """Of a unit of loss on a row of weight 1. It is C, where the loss has one."""
        return self.loss.price(self.C, self.total_cost)

    @cached_property
    def bounds(self) -> Array:
        """Cᵢ, which each row's loss is proportional to."""
        return self.price * self.costs

    @cached_property
    def box(self) -> tuple[Array, Array]:
        """The lowest and the highest β of each row."""
        return self.loss.box(self.signs, self.bounds)

    @cached_property
    def curvatures(self) -> Array | None:
        """dᵢ, or None for a piecewise linear loss."""
        return self.loss.curvatures(self.bounds)

    @cached_property
    def sums(self) -> Sums:
        totals = self.loss.totals(self.price * self.total_cost) if self.intercept else ()
        groups = (self.signs < 0).astype(np.intp) if len(totals) == 2 else np.zeros(len(self), np.intp)
        return Sums(np.array(totals, dtype=float), groups)

    def summed(self, values: Array) -> Any:
        """Over the rows."""
        return values.sum()

    def dot(self, left: Array, right: Array) -> Any:
        return left @ right

    def intercepts(self, intercept: float, split: float) -> Array:
        """The intercept of each group."""
        return np.array((intercept + split, intercept - split)[: len(self.sums)])

    def balanced(self, coefficients: Array) -> Array:
        """A method's β, made feasible. Beyond the hinge, rounding can leave it just off 0 or an end of its box."""
        if self.curvatures is not None or not self.loss.has_margins:
            dust = _DUST * float(np.max(np.abs(coefficients) / self.bounds)) * self.bounds
            for corner in (*self.box, 0.0):
                coefficients = np.where(np.abs(coefficients - corner) <= dust, corner, coefficients)
        return self.sums.balanced(coefficients, *self.box)

    def coefficients(self, multipliers: Array) -> Array:
        return self.signs * multipliers

    def multipliers(self, coefficients: Array) -> Array:
        return self.signs * coefficients + 0.0  # Never −0.

    def residuals(self, margins: Array, split: float) -> Array:
        return self.targets - self.signs * (margins + split if split else margins)

    def slopes(self, residuals: Array, coefficients: Array) -> Array:
        """rᵢ − dᵢβᵢ, the dual's gradient. At the optimum it is 0 wherever βᵢ is inside its box."""
        return residuals if self.curvatures is None else residuals - self.curvatures * coefficients

    def users_intercept(self, weights: Array, intercept: float) -> float:
        """The way back from centring: b for the rows as the user gave them."""
        return intercept - self.gram.offset(weights) - float(self.displacement @ self.displacement) / 2

    def centred(self, solution: Solution) -> Solution:
        """The way there: a solution for the rows as the user gave them, in this task's terms."""
        weights = solution.weights - self.displacement
        return solution.but(weights=weights, intercept=solution.intercept - self.users_intercept(weights, 0.0))

    @property
    def displacement(self) -> Array:
        """The user's w minus ours. Centring leaves a plane's w the same, but moves the centre of a sphere."""
        return self.gram.centre if self.loss.is_sphere and isinstance(self.gram, LinearGram) else _NOWHERE

    def at(self, value: float) -> Self:
        """At another C, or at another ν if the loss has no C."""
        return replace(self, C=value) if self.loss.takes_C else replace(self, loss=self.loss.with_nu(value))

    def weighted(self, costs: Array) -> Task:
        """As if the user had given these weights."""
        return replace(self, costs=costs, total_cost=float(costs.sum()) / self.loss.copies)

    def posed_as(self, other: Task) -> Task:
        """These rows, with the C, the ν and the total weight of ``other``."""
        return replace(self, C=other.C, loss=other.loss, total_cost=other.total_cost)

    def without_additions(self) -> Task:
        """The task that the native engine can take, which has ½‖w‖²."""
        return replace(self, constraints=None, sign_count=0, additions=None, l1=False)

    def subset(self, rows: Array) -> Task:
        own = {name: getattr(self, name)[rows] for name in ("y", "signs", "costs", "rows")}
        return replace(self, gram=self.gram.subset(rows), **own)

    def twins(self) -> Array:
        """A number for each row, equal where the point, the target and the shape of the box all are."""
        keys = 2 * self.gram.identities() + (self.signs > 0)
        if self.loss.has_margins:  # y is the sign.
            return keys
        return keys * len(self) + np.unique(self.y, return_inverse=True)[1]

    def free(self, multipliers: Array) -> Array:
        """The rows whose coefficient is strictly inside its box."""
        (low, high), coefficients = self.box, self.coefficients(multipliers)
        return np.flatnonzero((coefficients > low) & (coefficients < high))
