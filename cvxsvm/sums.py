"""The dual's equalities, and moving coefficients onto them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cvxsvm.arrays import Array
from cvxsvm.data.gram import ROUNDING

_BALANCING_ROUNDS = 3  # The first leaves only rounding, and the others take up that.
_ALL_ROWS = slice(None)


@dataclass(eq=False)
class Sums:
    """The β of each group of rows add up to its total, and the multiplier of that sum is the group's intercept.

    Most tasks have one group. A task without an intercept has none, and one with a free ρ or ε has two.
    """

    totals: Array
    groups: Array  # The group of each row, or 0 where there is none.

    def __len__(self) -> int:
        return len(self.totals)

    @property
    def members(self) -> list[Array | slice]:
        """The rows of each group."""
        return [_ALL_ROWS] if len(self.totals) == 1 else self._members

    @cached_property
    def _members(self) -> list[Array | slice]:
        return [np.flatnonzero(self.groups == group) for group in range(len(self))]

    @cached_property
    def indicator(self) -> Array:
        """A column for each group, which is 1 on its rows."""
        return (self.groups[:, None] == np.arange(len(self))).astype(float)

    def of(self, values: Array) -> Array:
        """The sum of ``values`` over each group."""
        if len(self.totals) == 1:
            return values.sum(keepdims=True)
        return np.array([values[rows].sum() for rows in self.members])

    def spread(self, values: Array) -> Array | float:
        """Each group's value, for each of its rows."""
        if len(self.totals) == 1:
            return values[0]
        return values[self.groups] if len(self) else 0.0

    def subset(self, rows: Array | slice) -> Sums:
        return Sums(self.totals, self.groups[rows])

    def balanced(self, coefficients: Array, low: Array, high: Array) -> Array:
        """β moved into its box and onto the sums. If the free rows can absorb the move, the others stay exact."""
        moved = np.minimum(np.maximum(coefficients, low), high)
        for rows, total in zip(self.members, self.totals.tolist()):
            moved[rows] = _balanced(moved[rows], low[rows], high[rows], total)
        return moved


def _balanced(moved: Array, low: Array, high: Array, total: float) -> Array:
    for _ in range(_BALANCING_ROUNDS):
        imbalance = float(moved.sum()) - total
        if abs(imbalance) <= ROUNDING / 4 * np.abs(moved).sum():
            break
        room = np.minimum(np.minimum(moved - low, high - moved), np.abs(moved))
        if room.sum() < 2 * abs(imbalance):  # Shrink the heavier side, which at least keeps the zeros.
            if total and abs(imbalance) <= 2 * ROUNDING * abs(total):  # The bounds themselves add up to the total.
                break
            room = np.where(moved * imbalance > 0, np.abs(moved), 0.0)
        if room.sum() < abs(imbalance) / 2:
            room = np.minimum(moved - low if imbalance > 0 else high - moved, abs(imbalance))
        if not room.any():
            break
        moved = np.clip(moved - room * (imbalance / room.sum()), low, high)
    return moved
