"""The hinge loss Cᵢ max(0, 1 − yᵢf(xᵢ)) on labels yᵢ = ±1.

Its multipliers are λᵢ = yᵢβᵢ in [0, Cᵢ], and its margins mᵢ = yᵢf(xᵢ). C = inf is the hard margin.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from cvxsvm.arrays import Array
from cvxsvm.losses.base import Loss, Wording

_SOFT = Wording(
    feasibility="mᵢ ≥ 1",
    slacks="mᵢ ≥ 1 − ξᵢ, ξᵢ ≥ 0",
    box="0 ≤ λᵢ ≤ Cᵢ",
    balance="Σλᵢyᵢ",
    expansion="w = Σλᵢyᵢφ(xᵢ)",
    slackness_at_zero="λᵢ(mᵢ − 1 + ξᵢ) = 0",
    slackness_at_bound="(Cᵢ − λᵢ)ξᵢ = 0",
    support="λᵢ > 0 ⇒ mᵢ ≤ 1, and λᵢ < Cᵢ ⇒ mᵢ ≥ 1",
)
_HARD = replace(_SOFT, box="λᵢ ≥ 0", slackness_at_zero="λᵢ(mᵢ − 1) = 0")


@dataclass(frozen=True)
class Hinge(Loss):
    has_margins = True

    def signs(self, y: Array) -> Array:
        return y

    def box(self, signs: Array, bounds: Array) -> tuple[Array, Array]:
        return np.where(signs < 0, -bounds, 0.0), np.where(signs > 0, bounds, 0.0)

    def wording(self, *, hard: bool) -> Wording:
        return _HARD if hard else _SOFT
