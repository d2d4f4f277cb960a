"""A large task as a small one of the same kind, and the way back.

Rows near the kink of their loss are kept. Of the others, those with β = 0 are dropped, and those at a bound become one
centroid for each sign and side, whose bound is the sum of theirs. A poor choice costs time but never correctness,
because the answer is certified on all rows.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from cvxsvm.arrays import Array, Matrix
from cvxsvm.rewrites.grouping import DROPPED, Grouping
from cvxsvm.rewrites.vertex import near_a_vertex
from cvxsvm.solution import Solution
from cvxsvm.task import Task
from cvxsvm.verifier import Certificate

# In case the guess is a little wrong, this many more rows are kept than it has free, and an eighth as many again.
_SPARE_ROWS, _FREE_PER_SPARE = 20, 8
_HARMLESS_SHARE = 0.1  # Of the tolerance. A row no further than this on the wrong side cannot spoil the gap.
_LEAST_WIDENING = 100  # Otherwise the kept rows at most double each time.


@dataclass(frozen=True, eq=False)
class Reduction:
    full: Task
    kept: Array  # A mask over the rows.
    at_high: Array  # Which end of its box each of the other rows is taken to be at.

    @classmethod
    def around(cls, task: Task, guess: Certificate) -> Reduction:
        multipliers = near_a_vertex(task, guess.multipliers)
        free, distance = task.free(multipliers), np.abs(guess.slopes(task))
        distance[free] = -1
        count = min(len(free) + len(free) // _FREE_PER_SPARE + _SPARE_ROWS, len(task))
        kept = np.zeros(len(task), dtype=bool)
        kept[np.argpartition(distance, count - 1)[:count]] = True
        low, high = task.box
        coefficients = task.coefficients(multipliers)
        for group in range(len(task.sums)):  # Its b is undetermined without a row that can push it each way.
            for movable in (coefficients < high, coefficients > low):
                kept[np.argmin(np.where(movable & (task.sums.groups == group), distance, np.inf))] = True
        return cls(task, kept, coefficients >= high)

    def widened(self, certificate: Certificate, reduced: Certificate) -> Reduction | None:
        """Also keep the rows that a restored answer puts on the wrong side of their kink, the worst first."""
        full = self.full
        moved = full.intercepts(certificate.intercept - reduced.intercept, certificate.split - reduced.split)
        slopes = certificate.slopes(full) + full.sums.spread(moved)  # At the solver's own b.
        error = np.where(self.at_high, -slopes, slopes) * ~self.kept
        offenders = np.flatnonzero(error > _HARMLESS_SHARE * certificate.tol * certificate.unit)
        if not len(offenders):
            return None
        kept = self.kept.copy()
        kept[offenders[np.argsort(-error[offenders])[: max(kept.sum(), _LEAST_WIDENING)]]] = True
        return replace(self, kept=kept)

    @cached_property
    def grouping(self) -> Grouping:
        """Kept rows that repeat are merged too."""
        full, (low, high) = self.full, self.full.box
        keys = -1 - (full.signs < 0) - 2 * ~self.at_high  # The centroids come first.
        keys[self.kept] = full.subset(np.flatnonzero(self.kept)).twins()
        return Grouping.by(full, keys, np.flatnonzero(self.kept | (np.where(self.at_high, high, low) != 0)))

    @cached_property
    def averages(self) -> Matrix:
        """Each reduced row as an average of full rows."""
        groups = self.grouping.groups
        rows = np.flatnonzero(groups != DROPPED)
        return sparse.csr_array((self.grouping.shares[rows], (groups[rows], rows)), shape=(len(self), len(self.full)))

    def __len__(self) -> int:
        return len(self.grouping)

    @cached_property
    def row_count(self) -> int:
        """Without counting the two sides of a tube apart."""
        return len(np.unique(self.full.rows[self.grouping.leaders]))

    @cached_property
    def task(self) -> Task:
        full, grouping = self.full, self.grouping
        # Measured from the leader's, so that a y which a whole group has stays exact.
        leading = full.y[grouping.leaders]
        return replace(
            full,
            gram=full.gram.averaged(self.averages),
            y=leading + self.averages @ (full.y - leading[grouping.groups]),
            signs=full.signs[grouping.leaders],
            costs=grouping.summed(full.costs),
            rows=full.rows[grouping.leaders],
            additions=None,
        )

    def restore(self, solution: Solution) -> Solution:
        multipliers = solution.multipliers
        return Solution(
            self.full.gram.unaveraged(solution.weights, self.averages),
            solution.intercept,
            None if multipliers is None else self.grouping.multipliers(multipliers, self.task, self.full),
            solution.value,
            constraint_multipliers=solution.constraint_multipliers,
            split=solution.split,
        )
