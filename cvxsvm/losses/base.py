"""What a loss must say for itself."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from cvxsvm.arrays import Array
from cvxsvm.data.gram import Gram
from cvxsvm.task import Task


@dataclass(frozen=True, kw_only=True)
class Wording:
    """How the optimality conditions read. The defaults are those of the signed task, and are true of any loss."""

    feasibility: str = "rᵢ = 0 on a side where βᵢ has no bound"
    slacks: str = "ξᵢ covers the loss, ξᵢ ≥ 0"
    box: str = "lowᵢ ≤ βᵢ ≤ highᵢ"
    balance: str = "Σβᵢ"
    expansion: str = "w = Σβᵢφ(xᵢ)"
    slackness_at_zero: str = "βᵢ = 0 where the loss is flat"
    slackness_at_bound: str = "βᵢ is at its bound where the loss rises"
    support: str = "βᵢ > lowᵢ ⇒ rᵢ ≥ 0, and βᵢ < highᵢ ⇒ rᵢ ≤ 0"


@dataclass(frozen=True)
class Loss(ABC):
    """A convex, piecewise linear function of the residual r = target − f, which is 0 at r = 0.

    Its two slopes are the ends of the box in which the row's coefficient β lies.
    """

    # Whether it falls as yf rises to 1 and is flat beyond. Then the classes may be separable, and lengthening (w, b)
    # mends margins that fall just short.
    has_margins = False

    @abstractmethod
    def box(self, signs: Array, bounds: Array) -> tuple[Array, Array]:
        """Each row's lowest and highest β, on either side of 0. ``bounds`` is C times the row's weight."""

    def signs(self, y: Array) -> Array:
        """±1 for each row, whose multiplier is then signsᵢ·βᵢ. Rows of one sign have boxes of one shape."""
        return np.ones(len(y))

    def wording(self, *, hard: bool) -> Wording:
        return Wording()

    def task(self, gram: Gram, y: Array, *, costs: Array, C: float, rows: Array) -> Task:
        return Task(gram=gram, loss=self, targets=y, signs=self.signs(y), costs=costs, C=C, rows=rows)
