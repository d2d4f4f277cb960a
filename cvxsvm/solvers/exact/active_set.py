"""An active-set method on the dual, in exact arithmetic. From a good float answer it takes one step.

β is always feasible. The rows of the basis move, and their system is never singular. All other rows are held, as a
rule at an end of their box. Under a kernel that is not rational the same steps are taken to the balls' precision.
"""

from dataclasses import dataclass

import numpy as np
from flint import arb, fmpq

from cvxsvm.arrays import Array
from cvxsvm.data.exact.gram import enclosed, precision
from cvxsvm.data.exact.numbers import ONE, ZERO, dot, objects, zeros
from cvxsvm.solvers.exact.start import balanced
from cvxsvm.solvers.exact.systems import answer_digits, solve_face
from cvxsvm.verifier.exact.proof import Answer
from cvxsvm.verifier.exact.support import intercept_intervals
from cvxsvm.verifier.exact.task import ExactTask

# Where λ is not unique, held rows keep a float's long digits. A few are moved to a corner, if it is a short one.
_MOST_TIDIED, _TIDY_DIGITS = 20, 100
_NOISY_SHARE = 4  # One in so many of a ball's bits may be lost to a system's conditioning.


@dataclass(frozen=True, eq=False)
class Ray:
    """A direction along which the dual seems to grow without limit."""

    direction: Array


class ActiveSet:
    def __init__(self, task: ExactTask, coefficients: Array, basis: list[int]) -> None:
        self.task, self.coefficients, self.basis = task, coefficients.copy(), list(basis)
        self.steps = 0
        self.stalled = False  # Whether the last move had no length. Rows are then chosen by Bland's rule.
        self.magnified = 2 ** (task.gram.bits // _NOISY_SHARE)

    def solve(self) -> Answer | Ray:
        task = self.task
        while True:
            intercepts = self._optimise_face()
            weights = task.gram.combine(self.coefficients)
            scores, errors = task.gram.scores(weights)
            task.gram.work.spend(len(task))
            slopes = task.slopes(task.targets - scores, self.coefficients)
            gains = slopes - task.spread(intercepts)
            if (row := self._worst(gains, self._noise(errors))) is not None:
                if (ray := self._enter(row, gains[row])) is not None:
                    return ray
            elif not self._tidy():
                middles = map(_middle, intercept_intervals(task, slopes, self.coefficients))
                return Answer(weights, objects(middles), self.coefficients)

    def _noise(self, errors: Array) -> fmpq:
        """The largest slope that may be the balls' own doing."""
        if not self.task.gram.bits:
            return ZERO
        return (errors.max() + np.abs(self.task.targets).max() / 2**self.task.gram.bits) * self.magnified

    def _optimise_face(self) -> Array:
        """Newton steps until one ends inside the box. A row that blocks one leaves the basis."""
        task = self.task
        while True:
            self.steps += 1
            task.gram.work.options.tell(f"exact step {self.steps:,}, on {len(self.basis):,} free rows")
            rows = np.array(self.basis, dtype=int)
            slopes = task.targets[rows] - self._response(self.coefficients, rows)
            try:
                change, intercepts = self._solved(slopes, zeros(len(task.totals)))
            except ZeroDivisionError:  # Only rows that floats took for independent can be dependent.
                anchors = np.unique(task.groups[rows], return_index=True)[1][: len(task.totals)]
                self.basis = rows[anchors].tolist()
                continue
            if (blocker := self._move(rows, change, ONE)) is None:
                return intercepts
            self.basis.remove(blocker)

    def _response(self, change: Array, rows: Array) -> Array:
        """(K + diag d)·change, on ``rows``."""
        scores = self.task.gram.scores(self.task.gram.combine(change), rows)[0]
        return scores if self.task.curvatures is None else scores + self.task.curvatures[rows] * change[rows]

    def _solved(self, slopes: Array, shifts: Array) -> tuple[Array, Array]:
        rows = np.array(self.basis, dtype=int)
        change, intercepts = solve_face(self.task, rows, slopes, shifts)
        if self.task.gram.bits:  # The sums must hold exactly even so.
            for group, shift in enumerate(shifts):
                own = np.flatnonzero(self.task.groups[rows] == group)
                change[own[0]] += shift - change[own].sum()
        return change, intercepts

    def _worst(self, gains: Array, noise: fmpq) -> int | None:
        """A held row that would raise the dual by moving."""
        rising, falling = self.task.can_rise(self.coefficients), self.task.can_fall(self.coefficients)
        wrong = (rising & (gains > noise)) | (falling & (gains < -noise))
        wrong[self.basis] = False
        if not len(rows := np.flatnonzero(wrong)):
            return None
        return int(rows[0 if self.stalled else np.argmax(np.abs(gains[rows]))])

    def _enter(self, row: int, gain: fmpq, sign: int = 0) -> Ray | None:
        """Move a held row, with the basis following so that its own slopes stay level. ``gain`` is the row's slope."""
        task, rows = self.task, np.array(self.basis, dtype=int)
        direction = zeros(len(task))
        direction[row] = fmpq(sign or (1 if gain > 0 else -1))
        direction[rows] = self._solved(-self._response(direction, rows), -task.sums(direction))[0]
        curvature, error = task.gram.squared_norm(task.gram.combine(direction))
        if task.curvatures is not None:
            curvature, error = max(curvature, ZERO) + dot(task.curvatures * direction, direction), ZERO
        longest = abs(gain) / curvature if curvature > error * self.magnified else None
        moving = np.append(rows, row)
        blocker = self._move(moving, direction[moving], longest)
        if blocker is None and longest is None:
            return Ray(direction)
        self.basis.append(row)
        if blocker is not None:
            self.basis.remove(blocker)
        return None

    def _move(self, rows: Array, change: Array, longest: fmpq | None) -> int | None:
        """Go along ``change`` as far as the box and ``longest`` allow. Returns the row that met its end first."""
        task, rising = self.task, change > 0
        limited = np.flatnonzero((change != 0) & np.where(rising, task.has_high[rows], task.has_low[rows]))
        room = np.where(rising, task.high[rows], task.low[rows])[limited] - self.coefficients[rows[limited]]
        if longest is not None:  # Comparing is much quicker than dividing long fractions.
            short = np.abs(room) < np.abs(change[limited]) * longest
            limited, room = limited[short], room[short]
        length, blocker = min(zip(room / change[limited], rows[limited].tolist()), default=(longest, None))
        if length is not None and change.any():
            self.coefficients[rows] += length * change
            self.stalled = length == 0
            if task.gram.bits:
                self._shorten(rows[rows != blocker])
        return blocker

    def _shorten(self, rows: Array) -> None:
        """Round those rows' β to the balls' precision, or its fractions would grow with every step."""
        inside = rows[self.task.inside(self.coefficients)[rows]]
        with precision(self.task.gram.bits):
            self.coefficients[inside] = enclosed(objects(map(arb, self.coefficients[inside])))[0]
        self.coefficients = balanced(self.task, self.task.clipped(self.coefficients), np.append(inside, rows))

    def _tidy(self) -> bool:
        """At an optimum, move one held row that is inside its box as far towards 0 as the optimum allows."""
        task = self.task
        if task.gram.bits or task.curvatures is not None or answer_digits(task, len(self.basis)) > _TIDY_DIGITS:
            return False
        inside = task.inside(self.coefficients)
        inside[self.basis] = False
        if not 0 < len(rows := np.flatnonzero(inside & (self.coefficients != 0))) <= _MOST_TIDIED:
            return False
        self._enter(int(rows[-1]), ZERO, sign=-1 if self.coefficients[rows[-1]] > 0 else 1)
        return True


def _middle(interval: tuple[fmpq | None, fmpq | None]) -> fmpq:
    """An interval with only one end is stood for by that."""
    ends = [end for end in interval if end is not None]
    return sum(ends, ZERO) / max(len(ends), 1)
