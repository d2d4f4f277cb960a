"""The hinge loss Cᵢ max(0, 1 − yᵢf(xᵢ)) on labels yᵢ = ±1.

Its multipliers are λᵢ = yᵢβᵢ in [0, Cᵢ], and its margins mᵢ = yᵢf(xᵢ). C = inf is the hard margin.
"""

from dataclasses import dataclass, replace

from cvxsvm.arrays import Array
from cvxsvm.data.labels import Kind
from cvxsvm.losses.base import Loss, Wording, one_sided

SOFT = Wording(
    symbol="λ",
    terms="The labels are yᵢ = ±1, and row i's margin is mᵢ = yᵢ(w·φ(xᵢ) + b).",
    primal="minimise ½‖w‖² + ΣCᵢξᵢ subject to yᵢ(w·φ(xᵢ) + b) ≥ 1 − ξᵢ, ξᵢ ≥ 0",
    dual="maximise Σλᵢ − ½ΣλᵢλⱼyᵢyⱼK(xᵢ, xⱼ) subject to 0 ≤ λᵢ ≤ Cᵢ, Σλᵢyᵢ = 0",
    lagrangian="L = ½‖w‖² + ΣCᵢξᵢ + Σλᵢ(1 − ξᵢ − yᵢ(w·φ(xᵢ) + b)) − Σμᵢξᵢ, λᵢ ≥ 0, μᵢ ≥ 0",
    eliminated="Its slope in ξᵢ is 0 where λᵢ + μᵢ = Cᵢ, and as μᵢ ≥ 0, that bounds λᵢ by Cᵢ.",
    feasibility="mᵢ ≥ 1 − ξᵢ, ξᵢ ≥ 0",
    box="0 ≤ λᵢ ≤ Cᵢ",
    balance="Σλᵢyᵢ = 0",
    slack_balance="λᵢ + μᵢ = Cᵢ, μᵢ ≥ 0",
    expansion="w = Σλᵢyᵢφ(xᵢ)",
    slackness=("λᵢ(mᵢ − 1 + ξᵢ) = 0", "(Cᵢ − λᵢ)ξᵢ = 0"),
    support="λᵢ > 0 ⇒ mᵢ ≤ 1, and λᵢ < Cᵢ ⇒ mᵢ ≥ 1",
    edge="margin",
    free="0 < λ < C, on the margin",
    bound="λ = C, on or inside it",
)
_HARD = replace(
    SOFT,
    primal="minimise ½‖w‖² subject to yᵢ(w·φ(xᵢ) + b) ≥ 1",
    dual="maximise Σλᵢ − ½ΣλᵢλⱼyᵢyⱼK(xᵢ, xⱼ) subject to λᵢ ≥ 0, Σλᵢyᵢ = 0",
    lagrangian="L = ½‖w‖² + Σλᵢ(1 − yᵢ(w·φ(xᵢ) + b)), λᵢ ≥ 0",
    eliminated="",
    feasibility="mᵢ ≥ 1",
    box="λᵢ ≥ 0",
    slackness=("λᵢ(mᵢ − 1) = 0",),
    free="λ > 0, on the margin",
    bound=None,
)


@dataclass(frozen=True)
class Hinge(Loss):
    name = "hinge"
    kind = Kind.CLASSES
    has_margins = True
    has_hard_margin = True

    def box(self, signs: Array, bounds: Array) -> tuple[Array, Array]:
        return one_sided(signs, bounds)

    def wording(self, *, hard: bool) -> Wording:
        return _HARD if hard else SOFT
