"""The other losses on labels ±1: the squared hinge, and the hinge with a free margin ρ."""

from dataclasses import dataclass, replace

import numpy as np

from cvxsvm.arrays import Array
from cvxsvm.data.labels import Kind
from cvxsvm.losses.base import Loss, NuLoss, Wording, one_sided
from cvxsvm.losses.hinge import SOFT

_SQUARED = replace(
    SOFT,
    primal="minimise ½‖w‖² + ΣCᵢξᵢ² subject to yᵢ(w·φ(xᵢ) + b) ≥ 1 − ξᵢ",
    dual="maximise Σλᵢ − Σλᵢ²/(4Cᵢ) − ½ΣλᵢλⱼyᵢyⱼK(xᵢ, xⱼ) subject to λᵢ ≥ 0, Σλᵢyᵢ = 0",
    lagrangian="L = ½‖w‖² + ΣCᵢξᵢ² + Σλᵢ(1 − ξᵢ − yᵢ(w·φ(xᵢ) + b)), λᵢ ≥ 0",
    eliminated="Its slope in ξᵢ is 0 where ξᵢ = λᵢ/(2Cᵢ).",
    feasibility="mᵢ ≥ 1 − ξᵢ",
    box="λᵢ ≥ 0",
    slackness=("λᵢ = 2Cᵢ max(0, 1 − mᵢ)",),
    support="λᵢ > 0 just where mᵢ < 1",
    free="λ > 0, inside the margin",
    bound=None,
)
_NU = replace(
    SOFT,
    primal="minimise ½‖w‖² − νSρ + Σsᵢξᵢ subject to yᵢ(w·φ(xᵢ) + b) ≥ ρ − ξᵢ, ξᵢ ≥ 0",
    dual="maximise −½ΣλᵢλⱼyᵢyⱼK(xᵢ, xⱼ) subject to 0 ≤ λᵢ ≤ sᵢ, Σλᵢyᵢ = 0, Σλᵢ = νS",
    lagrangian="L = ½‖w‖² − νSρ + Σsᵢξᵢ + Σλᵢ(ρ − ξᵢ − yᵢ(w·φ(xᵢ) + b)) − Σμᵢξᵢ, λᵢ ≥ 0, μᵢ ≥ 0",
    eliminated="The sum of λ comes from its slope in ρ. That in ξᵢ is 0 where λᵢ + μᵢ = sᵢ, which bounds λᵢ by sᵢ.",
    feasibility="mᵢ ≥ ρ − ξᵢ, ξᵢ ≥ 0",
    box="0 ≤ λᵢ ≤ sᵢ",
    balance="Σλᵢ = νS, Σλᵢyᵢ = 0",
    slack_balance="λᵢ + μᵢ = sᵢ, μᵢ ≥ 0",
    slackness=("λᵢ(mᵢ − ρ + ξᵢ) = 0", "(sᵢ − λᵢ)ξᵢ = 0"),
    support="λᵢ > 0 ⇒ mᵢ ≤ ρ, and λᵢ < sᵢ ⇒ mᵢ ≥ ρ",
    free="0 < λ < s, on the margin",
    bound="λ = s, on or inside it",
    at_zero="ν is too small for how far the classes overlap, so w = 0 and ρ = 0.",
)


@dataclass(frozen=True)
class SquaredHinge(Loss):
    """Cᵢ max(0, 1 − yᵢf(xᵢ))²."""

    name = "squared-hinge"
    kind = Kind.CLASSES
    has_margins = True

    def box(self, signs: Array, bounds: Array) -> tuple[Array, Array]:
        return one_sided(signs, np.inf)

    def curvatures(self, bounds: Array) -> Array:
        return 1 / (2 * bounds)

    def wording(self, *, hard: bool) -> Wording:
        return _SQUARED


@dataclass(frozen=True)
class NuHinge(NuLoss):
    """sᵢ max(0, ρ − yᵢf(xᵢ)) − νSρ. As in LIBSVM, its model divides f by ρ, so that the margins lie at ±1."""

    name = "nu-hinge"
    kind = Kind.CLASSES
    takes_C = False

    def targets(self, y: Array, signs: Array) -> Array:
        return np.zeros(len(y))

    def wording(self, *, hard: bool) -> Wording:
        return _NU

    def findings(self, intercept: float, split: float, norm: float) -> dict[str, float]:
        return {"rho": 0.0 - split}

    def decision_scale(self, split: float) -> float:
        return -1 / split if split < 0 else 1.0

    def for_constraints(self) -> Loss:
        return _UndividedNuHinge(self.nu)

    def largest_nu(self, negative: Array, positive: Array) -> float:
        return float(np.min(2 * np.minimum(negative, positive) / (negative + positive)))


@dataclass(frozen=True)
class _UndividedNuHinge(NuHinge):
    """Its margins lie at ±ρ, since dividing by ρ would break a constraint such as w ≤ 1."""

    def decision_scale(self, split: float) -> float:
        return 1.0
