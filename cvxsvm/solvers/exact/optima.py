"""Where λ is not unique: which rows are support vectors in every optimum, in some, or in none.

Only rows at the kink of their loss can differ between optima, and only by changes that keep w and the sums. So the
optima are a polytope, on which the simplex method moves each row's multiplier towards 0, or away from it.
"""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from flint import fmpq

from cvxsvm.arrays import Array
from cvxsvm.data.exact.numbers import ONE, total, zeros
from cvxsvm.data.exact.work import Stopped
from cvxsvm.verifier.exact.overlap import relations
from cvxsvm.verifier.exact.task import ExactTask

EVERY, SOME, NONE, UNDECIDED = "every", "some", "none", "undecided"


@dataclass(frozen=True, eq=False)
class Optima:
    unique: bool | None
    rows: Array  # Of the user's data: those on the margin.
    support_in: Array  # For each of them, EVERY, SOME or NONE, unless the work that was allowed ran out.


def optima(task: ExactTask, coefficients: Array, on_margin: Array) -> Optima:
    """``coefficients`` are optimal, and ``on_margin`` are the rows of the task whose slope is 0."""
    # Rows inside their box come first, and so make up the basis. Those at an end would stall every step.
    on_margin = on_margin[np.argsort(~task.inside(coefficients)[on_margin], kind="stable")]
    polytope = _Polytope(task, coefficients, on_margin)
    done = np.zeros(len(polytope.rows), dtype=bool)
    with suppress(Stopped):
        for row in range(len(done)):
            for sign in (1, -1):
                polytope.push(row, sign)
            done[row] = True
    zero, used = polytope.seen_zero, polytope.seen_used
    support_in = np.select([zero & used, ~done, zero], [SOME, UNDECIDED, NONE], EVERY)
    return Optima(False if polytope.moved else True if done.all() else None, polytope.rows, support_in)


class _Polytope:
    """A point of it, and what has been seen at the points so far. Its places are those of ``on_margin``."""

    def __init__(self, task: ExactTask, coefficients: Array, on_margin: Array) -> None:
        self.work, self.point = task.gram.work, coefficients[on_margin]
        self.low, self.high = task.low[on_margin], task.high[on_margin]
        self.has_low, self.has_high = task.has_low[on_margin], task.has_high[on_margin]
        self.table, self.basis = relations(task, on_margin)
        # A user's row may stand twice, and only the sum of its β counts. The other of the two may be off the margin.
        self.rows, self.owners = np.unique(task.floats.rows[on_margin], return_inverse=True)
        users = zeros(int(task.floats.rows.max()) + 1)
        np.add.at(users, task.floats.rows, coefficients)
        self.values = users[self.rows]
        self.start = self.point.copy(), self.values.copy()
        self.seen_zero, self.seen_used, self.moved = self.values == 0, self.values != 0, False

    def push(self, row: int, sign: int) -> None:
        """Raise ``sign`` times that row's β, for as long as that can still show something new."""
        self.work.options.tell(f"which optima use row {row + 1:,} of {len(self.rows):,} on the margin")
        self.point, self.values = (each.copy() for each in self.start)  # It has more room than the corners do.
        stalled = False
        while not self._settled(row, sign):
            wanted = self.owners == row
            gains = sign * (wanted.astype(int).astype(object) - self.table[wanted[self.basis]].sum(axis=0))
            rising, falling = ~self.has_high | (self.point < self.high), ~self.has_low | (self.point > self.low)
            self.work.spend(3 * len(gains))
            if not len(places := np.flatnonzero((rising & (gains > 0)) | (falling & (gains < 0)))):
                return
            # Rows inside their box seldom stall. After a stall, Bland's rule prevents cycling.
            place = places[0 if stalled else np.argmax((rising & falling)[places])]
            stalled = self._step(place, 1 if gains[place] > 0 else -1) == 0

    def _settled(self, row: int, sign: int) -> bool:
        if self.values[row] * sign < 0 and not self.seen_zero[row]:
            return False
        return self.moved and bool(self.seen_used[row])

    def _step(self, place: int, sign: int) -> fmpq:
        follow = np.flatnonzero(self.table[:, place])
        places, change = np.append(self.basis[follow], place), np.append(-sign * self.table[follow, place], sign * ONE)
        ends = np.where(change > 0, self.high[places], self.low[places])
        limited = np.where(change > 0, self.has_high[places], self.has_low[places])
        lengths = (ends - self.point[places])[limited] / change[limited]
        length, blocker = min(zip(lengths, places[limited].tolist()))
        if length:
            self._arrive(places, length * change)
        if blocker != place:
            self._pivot(int(np.flatnonzero(self.basis == blocker)[0]), place)
        return length

    def _arrive(self, places: Array, change: Array) -> None:
        before = self.values.copy()
        self.point[places] += change
        np.add.at(self.values, self.owners[places], change)
        touched = np.unique(self.owners[places])
        self.seen_zero[touched] |= before[touched] * self.values[touched] <= 0  # It was 0 here or on the way.
        self.seen_used[touched] |= self.values[touched] != 0
        self.moved |= total(np.abs(self.values[touched] - before[touched])) != 0

    def _pivot(self, equation: int, place: int) -> None:
        own = self.table[equation] / self.table[equation, place]
        others, columns = np.flatnonzero(self.table[:, place]), np.flatnonzero(own)
        self.work.spend(len(others) * len(columns))
        self.table[np.ix_(others, columns)] -= np.outer(self.table[others, place], own[columns])
        self.table[equation], self.basis[equation] = own, place
