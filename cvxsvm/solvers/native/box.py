"""The dual in signed variables βᵢ = λᵢyᵢ, which is how the polish and the native engine see it.

    maximise  Σyᵢβᵢ − ½‖Σβᵢφᵢ‖²    subject to  lowᵢ ≤ βᵢ ≤ highᵢ,  Σβᵢ = 0

Its gradient is the residual rᵢ = yᵢ − w·φᵢ. At the optimum rᵢ ≤ b where βᵢ can rise, and rᵢ ≥ b where it can fall.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from cvxsvm.arrays import Array
from cvxsvm.data.gram import ROUNDING


@dataclass(eq=False)
class Box:
    """A solver's working state. ``beta`` and ``residuals`` change in place."""

    low: Array
    high: Array
    beta: Array
    residuals: Array
    elsewhere: float = 0.0  # Σλ over the rows that are held fixed outside this box.

    @classmethod
    def of(cls, signs: Array, bounds: Array, multipliers: Array | None = None, scores: Array | float = 0.0) -> Box:
        beta = np.zeros(len(signs)) if multipliers is None else multipliers * signs
        return cls(np.where(signs < 0, -bounds, 0.0), np.where(signs > 0, bounds, 0.0), beta, signs - scores)

    def __len__(self) -> int:
        return len(self.beta)

    def __getitem__(self, rows: Array) -> Box:
        beta = self.beta[rows]
        elsewhere = max(self.total - float(np.abs(beta).sum()), 0.0)
        return Box(self.low[rows], self.high[rows], beta, self.residuals[rows], elsewhere)

    @property
    def total(self) -> float:
        """Σλ, which at the optimum is between one and two times the objective."""
        return self.elsewhere + float(np.abs(self.beta).sum())

    @property
    def free(self) -> Array:
        return np.flatnonzero((self.beta > self.low) & (self.beta < self.high))

    def sides(self) -> tuple[Array, Array]:
        """The residuals of the rows that can rise (others −inf), and of those that can fall (others +inf)."""
        return (
            np.where(self.beta < self.high, self.residuals, -np.inf),
            np.where(self.beta > self.low, self.residuals, np.inf),
        )

    def violation(self) -> float:
        rising, falling = self.sides()
        return float(rising.max() - falling.min())

    def intercept(self, free: Array | None = None) -> float:
        if len(free := self.free if free is None else free):
            return float(self.residuals[free].sum()) / len(free)
        rising, falling = self.sides()
        ends = [end for end in (rising.max(), falling.min()) if np.isfinite(end)]
        return float(np.mean(ends)) if ends else 0.0

    def urges(self, intercept: float) -> Array:
        """How far each row is from its optimality condition; negative where it is met with room to spare."""
        rising, falling = self.sides()
        return np.maximum(rising - intercept, intercept - falling)

    def rebalance(self, balance: float) -> None:
        """Restore Σβ = ``balance``, on the free rows if they have the room."""
        excess = float(self.beta.sum()) - balance
        room = np.minimum(self.beta - self.low, self.high - self.beta)
        if room.sum() < abs(excess):
            room = np.minimum(self.beta - self.low if excess > 0 else self.high - self.beta, np.abs(self.beta))
        if room.sum() < abs(excess):
            room = np.minimum(self.beta - self.low if excess > 0 else self.high - self.beta, abs(excess))
        if room.any():
            self.beta = np.clip(self.beta - excess / room.sum() * room, self.low, self.high)

    def drowned(self, diagonal: Array) -> bool:
        """Whether the rounding in Kβ is as large as the margins for most rows, so that no step can be trusted."""
        lengths = np.sqrt(np.abs(diagonal))
        size = ROUNDING * float(np.abs(self.beta) @ lengths)
        return bool(size * lengths.max() > 1 and size * np.median(lengths) > 1)

    def violation_for(self, gap: float) -> float:
        """A violation small enough for that relative gap, if it is spread over the free rows."""
        total = self.total
        room = np.minimum(self.high - self.low, total)[self.free].sum()
        return max(gap * min(4 * total / room, 50.0) if room else gap, 1e-14)

    def gap(self, intercept: float) -> float:
        """An estimate of the relative duality gap, to stop by. Only the verifier's gap is ever reported."""
        excess, total = self.residuals - intercept, self.total
        room = np.where(excess > 0, self.high, self.low) - self.beta
        # Beyond Σλ, stretching w is cheaper than paying for slack.
        return 2 * float(np.clip(room, -total, total) @ excess) / total if total else np.inf
