"""A solver's working state in the dual of a Task.

The dual's gradient is the residual rᵢ = targetᵢ − w·φᵢ, which here leaves out b. At the optimum rᵢ ≤ b where βᵢ can
rise, and rᵢ ≥ b where it can fall.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from cvxsvm.arrays import Array
from cvxsvm.data.gram import ROUNDING
from cvxsvm.solvers.native import thresholds
from cvxsvm.task import Task, balanced


@dataclass(eq=False)
class Box:
    """``beta`` and ``residuals`` change in place."""

    low: Array
    high: Array
    beta: Array
    residuals: Array
    elsewhere: float = 0.0  # Σ|β| over the rows that are held fixed outside this box.

    @classmethod
    def of(cls, task: Task, coefficients: Array | None = None, scores: Array | float = 0.0) -> Box:
        beta = np.zeros(len(task)) if coefficients is None else coefficients.copy()
        return cls(*task.box, beta, task.targets - scores)

    def __len__(self) -> int:
        return len(self.beta)

    def __getitem__(self, rows: Array) -> Box:
        beta = self.beta[rows]
        elsewhere = max(self.total - float(np.abs(beta).sum()), 0.0)
        return Box(self.low[rows], self.high[rows], beta, self.residuals[rows], elsewhere)

    @property
    def total(self) -> float:
        """Σ|β|, which at the optimum is between one and two times the objective."""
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

    def rebalance(self, total: float) -> None:
        self.beta = balanced(self.beta, self.low, self.high, total)

    def drowned(self, diagonal: Array) -> bool:
        """Whether the rounding in Kβ is as large as the margins for most rows, so that no step can be trusted."""
        lengths = np.sqrt(np.abs(diagonal))
        size = ROUNDING * float(np.abs(self.beta) @ lengths)
        return bool(size * lengths.max() > 1 and size * np.median(lengths) > 1)

    def violation_for(self, gap: float) -> float:
        """A violation small enough for that relative gap, if it is spread over the free rows."""
        total = self.total
        room = np.minimum(self.high - self.low, total)[self.free].sum()
        allowed = (
            gap * min(thresholds.VIOLATION_PER_GAP * total / room, thresholds.MOST_VIOLATION_PER_GAP) if room else gap
        )
        return max(allowed, thresholds.LEAST_VIOLATION)

    def gap(self, intercept: float) -> float:
        """An estimate of the relative duality gap, to stop by. Only the verifier's gap is ever reported."""
        excess, total = self.residuals - intercept, self.total
        room = np.where(excess > 0, self.high, self.low) - self.beta
        # Beyond Σ|β|, stretching w is cheaper than paying for slack.
        return 2 * float(np.clip(room, -total, total) @ excess) / total if total else np.inf
