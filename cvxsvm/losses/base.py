"""What a loss must say for itself."""

from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass, replace
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np

from cvxsvm.arrays import Array
from cvxsvm.data.gram import Gram
from cvxsvm.data.labels import Kind
from cvxsvm.errors import InputError
from cvxsvm.task import Task

_LEAST_NU = 1e-15  # A smaller share of the rows' weight is lost in the rounding of their sum.


@dataclass(frozen=True, kw_only=True)
class Wording:
    """A loss's mathematics in its own terms. The defaults are those of the signed task, and are true of any loss."""

    symbol: str = "β"  # Of the multipliers that users see.
    terms: str = "Row i's residual is rᵢ = yᵢ − w·φ(xᵢ) − b, and ℓ is the loss."
    primal: str = "minimise ½‖w‖² + ΣCᵢℓ(rᵢ)"
    lagrangian: str = "L = ½‖w‖² + ΣCᵢℓ(rᵢ) + Σβᵢ(yᵢ − w·φ(xᵢ) − b − rᵢ)"
    # What minimising it gives, beyond the expansion of w and the balance.
    eliminated: str = "Its minimum over rᵢ is −½dᵢβᵢ² while βᵢ is in its box, and otherwise there is none."
    dual: str = "maximise Σyᵢβᵢ − ½Σdᵢβᵢ² − ½ΣβᵢβⱼK(xᵢ, xⱼ) subject to lowᵢ ≤ βᵢ ≤ highᵢ, Σβᵢ = 0"
    feasibility: str = "ξᵢ covers the loss, ξᵢ ≥ 0"
    box: str = "lowᵢ ≤ βᵢ ≤ highᵢ"
    balance: str = "Σβᵢ = 0"
    slack_balance: str = "|βᵢ| + μᵢ = Cᵢ, μᵢ ≥ 0"
    expansion: str = "w = Σβᵢφ(xᵢ)"
    # One statement for all rows, or one for the rows without a loss and one for the others.
    slackness: tuple[str, ...] = ("βᵢ is Cᵢ times the slope of ℓ at rᵢ",)
    support: str = "βᵢ ≠ 0 only where ℓ has a slope or a kink"
    edge: str = "kink"  # Where the free rows of a piecewise linear loss lie.
    free: str = "β is inside its box"
    bound: str | None = "β is at an end of its box"  # None if the box has no end but 0.
    at_zero: str = "A constant fits every row without loss, so w = 0."  # Why the optimum is 0, when it is.


@dataclass(frozen=True)
class Loss(ABC):
    """A convex function of the residual r = target − f, given by its dual: see Task.

    Its steepest slopes are the ends of the box in which the row's coefficient β lies. A subclass's fields are its
    options. Only ``box`` and, for CVXPY, ``expression`` are needed for a new kind of regression.
    """

    name: ClassVar[str] = "custom"
    kind: ClassVar[Kind] = Kind.NUMBERS
    takes_C: ClassVar[bool] = True
    has_margins: ClassVar[bool] = False  # Whether the targets are the labels ±1, which fixes the scale of f.
    has_hard_margin: ClassVar[bool] = False  # Whether C may be infinite.
    has_totals: ClassVar[bool] = False  # Whether some sum of β is not 0, as in every loss with a ν.
    is_sphere: ClassVar[bool] = False  # Whether f is R² − ‖φ(x) − w‖², and not linear in φ(x).
    value_factor: ClassVar[float] = 1.0  # The textbook primal's value over the signed task's.

    @abstractmethod
    def box(self, signs: Array, bounds: Array) -> tuple[Array, Array]:
        """Each row's lowest and highest β, on either side of 0. ``bounds`` is C times the row's weight."""

    def curvatures(self, bounds: Array) -> Array | None:
        """Each row's d, where the loss is r²/(2d) until its slope reaches the box. None if it is piecewise linear."""
        return None

    def expression(self, residuals: Any) -> Any:
        """Each row's loss at C = 1, in CVXPY. The built-in losses have primals of their own in ``formulations``."""
        raise InputError(f"The loss {self.name} has no expression(), so it has no primal; solve its dual.")

    def totals(self, capacity: float) -> tuple[float, ...]:
        """What Σβ must be: over all rows, or over the positive and the negative ones. ``capacity`` is ΣCᵢ."""
        return (0.0,)

    def targets(self, y: Array, signs: Array) -> Array:
        return y

    def price(self, C: float, total_cost: float) -> float:
        return C

    def in_units(self, unit: float) -> tuple[Loss, float] | None:
        """For residuals measured in ``unit``: this loss over ``unit``, as a loss and a factor on it, if it is one."""
        return None

    def wording(self, *, hard: bool) -> Wording:
        return Wording()

    def findings(self, intercept: float, split: float, norm: float) -> dict[str, float]:
        """Its ``rho``, ``epsilon`` or ``radius``, at a point with this b, split and ‖w‖."""
        return {}

    def decision_scale(self, split: float) -> float:
        """The model's f over the task's."""
        return 1.0

    def for_constraints(self) -> Loss:
        """This loss, with a model whose w and b are the very ones that the user's constraints hold for."""
        return self

    def largest_nu(self, negative: Array, positive: Array) -> float:
        """For tasks whose two classes have these total weights."""
        return 1.0

    @property
    def copies(self) -> int:
        """How often each of the user's rows stands in the task."""
        return 1

    @property
    def options(self) -> dict[str, Any]:
        return asdict(self)

    @property
    def swept(self) -> str:
        """What a path or a search varies."""
        return "C" if self.takes_C else "nu"

    @property
    def sums_to_zero(self) -> bool:
        """Whether Σβ = 0 in all, so that moving every row, or every target, changes nothing but b."""
        return sum(self.totals(1.0)) == 0

    def __str__(self) -> str:
        return ", ".join([self.name, *(f"{name} = {value}".removesuffix(".0") for name, value in self.options.items())])

    def with_nu(self, nu: float) -> Self:
        return replace(self, nu=nu)  # type: ignore[call-arg]

    def task(self, gram: Gram, y: Array, *, costs: Array, C: float, rows: Array, intercept: bool = True) -> Task:
        signs, total_cost = y if self.kind is Kind.CLASSES else np.ones(len(y)), float(costs.sum())
        if self.copies == 2:
            gram, signs = gram.twice(), np.append(signs, -signs)
            y, costs, rows = np.tile(y, 2), np.tile(costs, 2), np.tile(rows, 2)
        return Task(
            gram=gram,
            loss=self,
            y=y,
            signs=signs,
            costs=costs,
            total_cost=total_cost,
            C=C,
            rows=rows,
            intercept=intercept,
        )


def one_sided(signs: Array, bounds: Array | float) -> tuple[Array, Array]:
    """The box from 0 to signsᵢ·boundsᵢ."""
    ends = signs * bounds
    return np.minimum(ends, 0), np.maximum(ends, 0)


def check_option(loss: Loss, name: str, least: float, most: float, allowed: str) -> None:
    """Refuse an option that is out of range, and otherwise make it one of Python's own floats."""
    value = getattr(loss, name)
    if isinstance(value, bool) or not isinstance(value, Real) or not least <= float(value) <= most:
        raise InputError(f"{name} must be {allowed}, not {value!r}.")
    object.__setattr__(loss, name, float(value))


@dataclass(frozen=True)
class NuLoss(Loss):
    """Σ|β| is ν·ΣCᵢ. So at most that share of the weight has a loss, and at least that share is support vectors."""

    nu: float = 0.5
    has_totals = True

    def __post_init__(self) -> None:
        check_option(self, "nu", _LEAST_NU, 1, "a number above 0 and at most 1")

    def box(self, signs: Array, bounds: Array) -> tuple[Array, Array]:
        return one_sided(signs, bounds)

    def totals(self, capacity: float) -> tuple[float, ...]:
        return self.nu * capacity / 2, -self.nu * capacity / 2

    def in_units(self, unit: float) -> tuple[Loss, float]:
        return self, 1.0
