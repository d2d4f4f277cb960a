"""Losses without labels. Each finds a boundary that leaves at most the share ν of the rows outside."""

import math
from dataclasses import dataclass, replace

import numpy as np

from cvxsvm.arrays import Array
from cvxsvm.data.gram import Gram
from cvxsvm.data.labels import Kind
from cvxsvm.losses.base import NuLoss, Wording
from cvxsvm.task import Task

_PLANE = Wording(
    terms="Row i's decision value is fᵢ = w·φ(xᵢ) − ρ, which is negative for an outlier. The intercept b is −ρ.",
    primal="minimise ½‖w‖² − νSρ + Σsᵢξᵢ subject to w·φ(xᵢ) ≥ ρ − ξᵢ, ξᵢ ≥ 0",
    dual="maximise −½ΣβᵢβⱼK(xᵢ, xⱼ) subject to 0 ≤ βᵢ ≤ sᵢ, Σβᵢ = νS",
    lagrangian="L = ½‖w‖² − νSρ + Σsᵢξᵢ + Σβᵢ(ρ − ξᵢ − w·φ(xᵢ)) − Σμᵢξᵢ, βᵢ ≥ 0, μᵢ ≥ 0",
    eliminated="Its slope in ξᵢ is 0 where βᵢ + μᵢ = sᵢ, and as μᵢ ≥ 0, that bounds βᵢ by sᵢ.",
    feasibility="fᵢ ≥ −ξᵢ, ξᵢ ≥ 0",
    box="0 ≤ βᵢ ≤ sᵢ",
    balance="Σβᵢ = νS",
    slack_balance="βᵢ + μᵢ = sᵢ, μᵢ ≥ 0",
    slackness=("βᵢ(fᵢ + ξᵢ) = 0", "(sᵢ − βᵢ)ξᵢ = 0"),
    support="βᵢ > 0 ⇒ fᵢ ≤ 0, and βᵢ < sᵢ ⇒ fᵢ ≥ 0",
    edge="boundary",
    free="0 < β < s, on the boundary",
    bound="β = s, on or outside it",
    at_zero="The rows surround the origin, so w = 0 and nothing is an outlier; use the rbf kernel or the svdd loss.",
)
_SPHERE = replace(
    _PLANE,
    terms="The sphere has the centre a, and row i's decision value is fᵢ = R² − ‖φ(xᵢ) − a‖². Cᵢ is sᵢ/(νS).",
    primal="minimise R² + ΣCᵢξᵢ subject to ‖φ(xᵢ) − a‖² ≤ R² + ξᵢ, ξᵢ ≥ 0",
    dual="maximise ΣβᵢK(xᵢ, xᵢ) − ΣβᵢβⱼK(xᵢ, xⱼ) subject to 0 ≤ βᵢ ≤ Cᵢ, Σβᵢ = 1",
    lagrangian="L = R² + ΣCᵢξᵢ + Σβᵢ(‖φ(xᵢ) − a‖² − R² − ξᵢ) − Σμᵢξᵢ, βᵢ ≥ 0, μᵢ ≥ 0",
    eliminated="Its slope in ξᵢ is 0 where βᵢ + μᵢ = Cᵢ, and as μᵢ ≥ 0, that bounds βᵢ by Cᵢ.",
    box="0 ≤ βᵢ ≤ Cᵢ",
    balance="Σβᵢ = 1",
    slack_balance="βᵢ + μᵢ = Cᵢ, μᵢ ≥ 0",
    expansion="a = Σβᵢφ(xᵢ)",
    slackness=("βᵢ(fᵢ + ξᵢ) = 0", "(Cᵢ − βᵢ)ξᵢ = 0"),
    support="βᵢ > 0 ⇒ fᵢ ≤ 0, and βᵢ < Cᵢ ⇒ fᵢ ≥ 0",
    free="0 < β < Cᵢ, on the sphere",
    bound="β = Cᵢ, on or outside it",
    at_zero="All the rows are one point, so the radius is 0.",
)


@dataclass(frozen=True)
class OneClass(NuLoss):
    """sᵢ max(0, ρ − w·φᵢ) − νSρ: the plane that parts the rows from the origin."""

    name = "one-class"
    kind = Kind.OUTLIERS
    takes_C = False

    def totals(self, capacity: float) -> tuple[float, ...]:
        return (self.nu * capacity,)

    def wording(self, *, hard: bool) -> Wording:
        return _PLANE

    def findings(self, intercept: float, split: float, norm: float) -> dict[str, float]:
        return {"rho": 0.0 - intercept}


@dataclass(frozen=True)
class Sphere(OneClass):
    """R² + Σsᵢ max(0, ‖φᵢ − a‖² − R²)/(νS): support vector data description.

    With w = a and b = (R² − ‖a‖²)/2, that is twice the signed task whose y is Kᵢᵢ.
    """

    name = "svdd"
    is_sphere = True
    value_factor = 2.0

    def targets(self, y: Array, signs: Array) -> Array:
        return y / 2

    def price(self, C: float, total_cost: float) -> float:
        return 1 / (self.nu * total_cost)

    def wording(self, *, hard: bool) -> Wording:
        return _SPHERE

    def findings(self, intercept: float, split: float, norm: float) -> dict[str, float]:
        return {"radius": math.sqrt(max(2 * intercept + norm**2, 0.0))}

    def decision_scale(self, split: float) -> float:
        return 2.0

    def task(self, gram: Gram, y: Array, *, costs: Array, C: float, rows: Array, intercept: bool = True) -> Task:
        squared_norms = np.subtract(gram.diagonal, gram.added_to_diagonal)  # As the model will compute them.
        return super().task(gram, squared_norms, costs=costs, C=C, rows=rows, intercept=intercept)
