"""One measured condition, and the three verdicts."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from cvxsvm.arrays import Array

VERIFIED, INCONCLUSIVE, FAILED = "verified", "inconclusive", "failed"
_WORST_ROWS = 5


@dataclass(frozen=True)
class Check:
    name: str
    statement: str
    value: float  # How far the statement is from true; 0 is exact.
    tolerance: float
    worst: tuple[tuple[int, float], ...] = ()  # (row of the user's data, its part in the value)

    @property
    def holds(self) -> bool:
        return bool(self.value <= self.tolerance)

    @classmethod
    def by_row(
        cls, name: str, statement: str, parts: Array, rows: Array, tolerance: float, *, summed: bool = False
    ) -> Check:
        """A check whose value is the largest of ``parts``, or their sum."""
        value = float(parts.sum() if summed else parts.max(initial=0.0))
        largest = np.flatnonzero(parts > 0)
        if len(largest) > _WORST_ROWS:
            largest = largest[np.argpartition(parts[largest], -_WORST_ROWS)[-_WORST_ROWS:]]
        largest = largest[np.argsort(-parts[largest], kind="stable")]
        return cls(
            name, statement, max(value, 0.0), tolerance, tuple(zip(rows[largest].tolist(), parts[largest].tolist()))
        )


def worst_verdict(verdicts: Iterable[str]) -> str:
    return max(verdicts, key=[VERIFIED, INCONCLUSIVE, FAILED].index)
