"""A large task as a small one of the same kind, and the way back.

Rows near the margin are kept, rows well outside it are dropped, and rows well inside it become one centroid for each
class, whose bound is the sum of theirs. A poor choice costs time but never correctness, because the answer is
certified on all rows.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from cvxsvm.arrays import Array, Matrix
from cvxsvm.solution import Solution
from cvxsvm.task import Task
from cvxsvm.verifier import Certificate

DROPPED = -1
_SPARE_ROWS = 20


@dataclass(frozen=True, eq=False)
class Reduction:
    full: Task
    kept: Array  # Masks over the rows.
    inside: Array

    @classmethod
    def around(cls, task: Task, guess: Certificate) -> Reduction:
        """Keep the guess's free rows, and the rows nearest the margin in case it is a little wrong."""
        free = task.free(guess.multipliers)
        distance = np.abs(guess.margins - 1)
        distance[free] = -1
        count = min(len(free) + len(free) // 8 + _SPARE_ROWS, len(task))
        kept = np.zeros(len(task), dtype=bool)
        kept[np.argpartition(distance, count - 1)[:count]] = True
        for side in (task.signs > 0, task.signs < 0):
            kept[np.argmin(np.where(side, distance, np.inf))] = True
        return cls(task, kept, ~kept & (guess.multipliers > 0))

    def widened(self, certificate: Certificate, intercept: float) -> Reduction | None:
        """Also keep the rows that a lifted answer puts on the wrong side of the margin, the worst first."""
        margins = certificate.margins + self.full.signs * (intercept - certificate.intercept)  # At the solver's own b.
        error = np.where(self.inside, margins - 1, 1 - margins) * ~self.kept
        offenders = np.flatnonzero(error > certificate.tol / 10)
        if not len(offenders):
            return None
        kept = self.kept.copy()
        kept[offenders[np.argsort(-error[offenders])[: max(kept.sum(), 100)]]] = True
        return Reduction(self.full, kept, self.inside & ~kept)

    @cached_property
    def groups(self) -> Array:
        """The reduced row that each row belongs to. Kept rows that repeat are merged too."""
        keys = np.where(self.full.signs > 0, -1, -2)
        keys[self.kept] = self.full.subset(np.flatnonzero(self.kept)).twins()
        groups, used = np.full(len(keys), DROPPED), self.kept | self.inside
        groups[used] = np.unique(keys[used], return_inverse=True)[1]
        return groups

    @cached_property
    def shares(self) -> Matrix:
        """Each reduced row as an average of full rows."""
        rows = np.flatnonzero(self.groups != DROPPED)
        groups, costs = self.groups[rows], self.full.costs[rows]
        shares = costs / np.bincount(groups, costs)[groups]
        return sparse.csr_array((shares, (groups, rows)), shape=(len(self), len(self.full)))

    def __len__(self) -> int:
        return int(self.groups.max()) + 1

    @cached_property
    def task(self) -> Task:
        full, leaders = self.full, self.shares.indices[self.shares.indptr[:-1]]
        gram, costs = full.gram.averaged(self.shares), self.summed(full.costs)
        return replace(full, gram=gram, signs=full.signs[leaders], costs=costs, rows=full.rows[leaders], additions=None)

    def summed(self, values: Array) -> Array:
        used = self.groups != DROPPED
        return np.bincount(self.groups[used], values[used])

    def lift(self, solution: Solution) -> Solution:
        """Share each reduced row's λ among its rows in proportion to their weights."""
        multipliers = None
        if solution.multipliers is not None:
            full = (solution.multipliers == self.task.bounds)[self.groups] & (self.groups != DROPPED)
            multipliers = np.where(full, self.full.bounds, self.shares.T @ solution.multipliers)
        weights = self.full.gram.unaveraged(solution.weights, self.shares)
        return Solution(
            weights,
            solution.intercept,
            multipliers,
            solution.value,
            constraint_multipliers=solution.constraint_multipliers,
        )
