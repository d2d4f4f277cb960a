"""Losses on the error y − f(x).

A loss with a tube has a row for each side of it: one with β ≥ 0 for y − f > ε, and one with β ≤ 0 for f − y > ε.
Users see their sum.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from cvxsvm.arrays import Array
from cvxsvm.data.labels import LARGEST_TARGET
from cvxsvm.losses.base import Loss, NuLoss, Wording, check_option, one_sided

_QUADRATIC = "½ΣβᵢβⱼK(xᵢ, xⱼ)"
_PRICED = "Σβᵢ(yᵢ − w·φ(xᵢ) − b) − Σ|βᵢ|(ε + ξᵢ)"
_SIDES = "βᵢ is the multiplier of the tube's upper side minus that of its lower side, of which at most one counts."
_TUBE = Wording(
    terms="Row i's residual is rᵢ = yᵢ − w·φ(xᵢ) − b, and the tube is where |r| ≤ ε.",
    primal="minimise ½‖w‖² + ΣCᵢξᵢ subject to |yᵢ − w·φ(xᵢ) − b| ≤ ε + ξᵢ, ξᵢ ≥ 0",
    dual=f"maximise Σyᵢβᵢ − εΣ|βᵢ| − {_QUADRATIC} subject to |βᵢ| ≤ Cᵢ, Σβᵢ = 0",
    lagrangian=f"L = ½‖w‖² + ΣCᵢξᵢ + {_PRICED} − Σμᵢξᵢ, μᵢ ≥ 0",
    eliminated=f"{_SIDES} Its slope in ξᵢ is 0 where |βᵢ| + μᵢ = Cᵢ, which bounds |βᵢ| by Cᵢ.",
    feasibility="|rᵢ| ≤ ε + ξᵢ, ξᵢ ≥ 0",
    box="|βᵢ| ≤ Cᵢ",
    slackness=("βᵢ(ε + ξᵢ − |rᵢ|) = 0", "(Cᵢ − |βᵢ|)ξᵢ = 0"),
    support="βᵢ ≠ 0 ⇒ |rᵢ| ≥ ε, and |βᵢ| < Cᵢ ⇒ |rᵢ| ≤ ε",
    edge="tube's edge",
    free="0 < |β| < C, on the tube's edge",
    bound="|β| = C, on or outside it",
    at_zero="The tube holds every row, so w = 0 and there are no support vectors; a smaller epsilon would fit more.",
)
_SQUARED_TUBE = replace(
    _TUBE,
    primal="minimise ½‖w‖² + ΣCᵢξᵢ² subject to |yᵢ − w·φ(xᵢ) − b| ≤ ε + ξᵢ",
    dual=f"maximise Σyᵢβᵢ − εΣ|βᵢ| − Σβᵢ²/(4Cᵢ) − {_QUADRATIC} subject to Σβᵢ = 0",
    lagrangian=f"L = ½‖w‖² + ΣCᵢξᵢ² + {_PRICED}",
    eliminated=f"{_SIDES} Its slope in ξᵢ is 0 where ξᵢ = |βᵢ|/(2Cᵢ).",
    feasibility="|rᵢ| ≤ ε + ξᵢ",
    box="each side's multiplier is at least 0",
    slackness=("|βᵢ| = 2Cᵢ max(0, |rᵢ| − ε)",),
    support="βᵢ ≠ 0 just where |rᵢ| > ε",
    free="β ≠ 0, outside the tube",
    bound=None,
)
_NU_TUBE = replace(
    _TUBE,
    primal="minimise ½‖w‖² + CνSε + ΣCᵢξᵢ subject to |yᵢ − w·φ(xᵢ) − b| ≤ ε + ξᵢ, ξᵢ ≥ 0",
    dual=f"maximise Σyᵢβᵢ − {_QUADRATIC} subject to |βᵢ| ≤ Cᵢ, Σβᵢ = 0, Σ|βᵢ| ≤ CνS",
    lagrangian=f"L = ½‖w‖² + CνSε + ΣCᵢξᵢ + {_PRICED} − Σμᵢξᵢ, μᵢ ≥ 0",
    balance="Σ|βᵢ| = CνS if ε > 0, Σβᵢ = 0",
    at_zero=Wording.at_zero,
)
_SQUARED = Wording(
    terms="Row i's residual is rᵢ = yᵢ − w·φ(xᵢ) − b.",
    primal="minimise ½‖w‖² + ΣCᵢrᵢ² subject to yᵢ − w·φ(xᵢ) − b = rᵢ",
    dual=f"maximise Σyᵢβᵢ − Σβᵢ²/(4Cᵢ) − {_QUADRATIC} subject to Σβᵢ = 0",
    lagrangian="L = ½‖w‖² + ΣCᵢrᵢ² + Σβᵢ(yᵢ − w·φ(xᵢ) − b − rᵢ)",
    eliminated="Its slope in rᵢ is 0 where rᵢ = βᵢ/(2Cᵢ).",
    box="βᵢ is a number",
    slackness=("βᵢ = 2Cᵢrᵢ",),
    support="βᵢ ≠ 0 just where rᵢ ≠ 0",
    edge="fit",
    free="β ≠ 0, off the fit",
    bound=None,
)
_QUANTILE = replace(
    _SQUARED,
    primal="minimise ½‖w‖² + ΣCᵢ max(τrᵢ, (τ − 1)rᵢ) subject to yᵢ − w·φ(xᵢ) − b = rᵢ",
    dual=f"maximise Σyᵢβᵢ − {_QUADRATIC} subject to (τ − 1)Cᵢ ≤ βᵢ ≤ τCᵢ, Σβᵢ = 0",
    lagrangian="L = ½‖w‖² + ΣCᵢ max(τrᵢ, (τ − 1)rᵢ) + Σβᵢ(yᵢ − w·φ(xᵢ) − b − rᵢ)",
    eliminated="Its minimum over rᵢ is 0 while (τ − 1)Cᵢ ≤ βᵢ ≤ τCᵢ, and otherwise there is none.",
    box="(τ − 1)Cᵢ ≤ βᵢ ≤ τCᵢ",
    slackness=("βᵢ = τCᵢ where rᵢ > 0, and (τ − 1)Cᵢ where rᵢ < 0",),
    support="βᵢ > (τ − 1)Cᵢ ⇒ rᵢ ≥ 0, and βᵢ < τCᵢ ⇒ rᵢ ≤ 0",
    free="(τ − 1)C < β < τC, on the fit",
    bound="β = τC above it, or (τ − 1)C below",
)


@dataclass(frozen=True)
class Epsilon(Loss):
    """Cᵢ max(0, |yᵢ − f(xᵢ)| − ε)."""

    epsilon: float = 0.1
    name = "epsilon"

    def __post_init__(self) -> None:
        check_option(self, "epsilon", 0, LARGEST_TARGET, f"a number from 0 to {LARGEST_TARGET:g}")

    @property
    def copies(self) -> int:
        """A tube of no width has one edge. As two, they would share each row's β in any way, which stalls solvers."""
        return 2 if self.epsilon else 1

    def box(self, signs: Array, bounds: Array) -> tuple[Array, Array]:
        return one_sided(signs, bounds) if self.epsilon else (-bounds, bounds)

    def targets(self, y: Array, signs: Array) -> Array:
        return y - signs * self.epsilon

    def in_units(self, unit: float) -> tuple[Loss, float]:
        return replace(self, epsilon=self.epsilon and min(max(self.epsilon / unit, math.ulp(0)), LARGEST_TARGET)), 1.0

    def wording(self, *, hard: bool) -> Wording:
        return _TUBE

    def findings(self, intercept: float, split: float, norm: float) -> dict[str, float]:
        return {"epsilon": self.epsilon}


@dataclass(frozen=True)
class SquaredEpsilon(Epsilon):
    """Cᵢ max(0, |yᵢ − f(xᵢ)| − ε)²."""

    name = "squared-epsilon"

    def box(self, signs: Array, bounds: Array) -> tuple[Array, Array]:
        return super().box(signs, np.full(len(signs), np.inf))

    def curvatures(self, bounds: Array) -> Array:
        return 1 / (2 * bounds)

    def in_units(self, unit: float) -> tuple[Loss, float]:
        return super().in_units(unit)[0], unit

    def wording(self, *, hard: bool) -> Wording:
        return _SQUARED_TUBE


@dataclass(frozen=True)
class NuEpsilon(NuLoss):
    """Cᵢ max(0, |yᵢ − f(xᵢ)| − ε) + CνSε, where ε is a variable."""

    name = "nu-epsilon"

    @property
    def copies(self) -> int:
        return 2

    def wording(self, *, hard: bool) -> Wording:
        return _NU_TUBE

    def findings(self, intercept: float, split: float, norm: float) -> dict[str, float]:
        return {"epsilon": max(split, 0.0)}  # Only rounding makes it negative.


@dataclass(frozen=True)
class Squared(Loss):
    """Cᵢ(yᵢ − f(xᵢ))², which is ridge regression."""

    name = "squared"

    def box(self, signs: Array, bounds: Array) -> tuple[Array, Array]:
        return np.full(len(signs), -np.inf), np.full(len(signs), np.inf)

    def curvatures(self, bounds: Array) -> Array:
        return 1 / (2 * bounds)

    def in_units(self, unit: float) -> tuple[Loss, float]:
        return self, unit

    def wording(self, *, hard: bool) -> Wording:
        return _SQUARED


@dataclass(frozen=True)
class Quantile(Loss):
    """Cᵢ max(τr, (τ − 1)r) for r = yᵢ − f(xᵢ), which leaves the share τ of the rows below f."""

    quantile: float = 0.5
    name = "quantile"

    def __post_init__(self) -> None:
        ends = math.nextafter(0, 1), math.nextafter(1, 0)
        check_option(self, "quantile", *ends, "a number above 0 and below 1")

    def box(self, signs: Array, bounds: Array) -> tuple[Array, Array]:
        return (self.quantile - 1) * bounds, self.quantile * bounds

    def in_units(self, unit: float) -> tuple[Loss, float]:
        return self, 1.0

    def wording(self, *, hard: bool) -> Wording:
        return _QUANTILE
