"""A solver's working state in the dual of a Task.

The residual rᵢ = targetᵢ − w·φᵢ here leaves out b, and the dual's gradient is the slope rᵢ − dᵢβᵢ. At the optimum the
slope is at most b where βᵢ can rise, and at least b where it can fall, for the b of the row's own group.

The engine's thresholds are for margins of 1. Under other losses f has no fixed scale, so the box measures targets and β
in a ``unit`` of its own. That leaves K and d the same, and as a power of two it changes no digit.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from cvxsvm.arrays import Array
from cvxsvm.data.gram import ROUNDING
from cvxsvm.data.kernels.algebra import FLOAT32_RANGE
from cvxsvm.solvers.native import thresholds
from cvxsvm.sums import Sums
from cvxsvm.task import Task
from cvxsvm.verifier.intercept import intercept_and_split, middle

_GOLDEN = 0.6180339887498949  # Its multiples fall evenly, whatever period the rows' order has.


def scattered(count: int) -> Array:
    """A number in [0, 1) for each row, spread evenly over every stretch of rows."""
    multiples = np.arange(count) * _GOLDEN
    return multiples - np.floor(multiples)


@dataclass(eq=False)
class Box:
    """``beta`` and ``residuals`` change in place."""

    targets: Array
    low: Array
    high: Array
    curvatures: Array | None
    sums: Sums
    beta: Array
    residuals: Array
    stale: bool = False  # Whether the residuals have yet to be computed for this β.
    elsewhere: float = 0.0  # Σ|β| over the rows that are held fixed outside this box.
    adapts: bool = False  # Whether its unit follows the objective.
    unit: float = 1.0
    level: float = 0.0  # Taken from every target and given to b, so that the residuals keep their digits.

    @classmethod
    def of(cls, task: Task, coefficients: Array | None = None, scores: Array | None = None) -> Box:
        """Without ``coefficients``, β is as near 0 as the sums allow. ``scores`` are those of its w, if known."""
        (low, high), curvatures, targets = task.box, task.curvatures, task.targets
        if curvatures is not None and not task.costs.all():  # A row that is only tested has no loss.
            low, high = np.where(task.costs > 0, low, 0.0), np.where(task.costs > 0, high, 0.0)
            curvatures = np.where(task.costs > 0, curvatures, np.median(curvatures[task.costs > 0]))
        adapts = not task.loss.has_margins
        level = float(np.median(targets)) if adapts and task.intercept else 0.0
        targets = targets - level if level else targets
        box = cls(
            targets=targets,
            low=low,
            high=high,
            curvatures=curvatures,
            sums=task.sums,
            beta=np.zeros(len(task)) if coefficients is None else coefficients.copy(),
            residuals=targets.copy() if scores is None else targets - scores,
            stale=coefficients is not None and scores is None,
            adapts=adapts,
            level=level,
        )
        if coefficients is None and task.loss.has_totals:
            box.fill()
        if adapts and scores is not None:
            box.rescale(math.inf)
        elif adapts:  # No f is larger than the second, which serves where all the targets are the same.
            box._measure_in(float(np.abs(targets).mean()) or box.total * float(task.gram.diagonal.mean()))
        return box

    def __len__(self) -> int:
        return len(self.beta)

    def __getitem__(self, rows: Array) -> Box:
        """These rows, with the others held where they are."""
        beta, sums = self.beta[rows], self.sums.subset(rows)
        elsewhere = max(self.total - float(np.abs(beta).sum()), 0.0)
        if elsewhere:
            sums.totals = sums.of(beta)
        curvatures = None if self.curvatures is None else self.curvatures[rows]
        own = self.targets[rows], self.low[rows], self.high[rows], curvatures, sums, beta, self.residuals[rows]
        return Box(*own, elsewhere=elsewhere, adapts=self.adapts and not elsewhere, unit=self.unit, level=self.level)

    def thinned(self, rows: Array, factor: float) -> Box:
        """A cold start on a sample in which each row stands for ``factor`` rows."""
        part = self[rows]
        part.sums.totals = self.sums.totals
        if self.sums.totals.any():  # Each sum fills the same share of its rows' boxes as before.
            shares = part.sums.of(part.high - part.low) / self.sums.of(self.high - self.low)
            part.sums.totals = factor * shares * self.sums.totals
        return replace(
            part,
            low=factor * part.low,
            high=factor * part.high,
            curvatures=None if part.curvatures is None else part.curvatures / factor,
            beta=np.zeros(len(rows)),
            residuals=part.targets.copy(),
            elsewhere=0.0,
            adapts=self.adapts,
        )

    def fill(self) -> None:
        """Meet the sums by moving as few rows as can be, first those whose residuals urge it most."""
        everyone = np.arange(len(self))
        for members, short in zip(self.sums.members, self.sums.totals - self.sums.of(self.beta)):
            rows = everyone[members]
            rows = rows[np.lexsort((scattered(len(rows)), -np.sign(short) * self.residuals[rows]))]
            ends = (self.high if short > 0 else self.low)[rows]
            room = np.abs(ends - self.beta[rows])
            steps = np.maximum(abs(short) - np.append(0.0, np.cumsum(room)[:-1]), 0)
            self.beta[rows] = np.where(steps >= room, ends, self.beta[rows] + np.sign(short) * steps)
        self.stale = True

    def refresh(self, scores: Array) -> None:
        self.residuals, self.stale = self.targets - scores, False

    def rescale(self, most: float = thresholds.MOST_RESCALING) -> float:
        """Make the unit that of a residual that matters. Returns the factor, at most ``most``, on β and w."""
        return self._measure_in(max(self.typical, 1 / most)) if self.adapts else 1.0

    def _measure_in(self, size: float) -> float:
        if not thresholds.LEAST_UNIT < size < 1 / thresholds.LEAST_UNIT:
            return 1.0
        factor = 2.0 ** -round(math.log2(size))
        for name in ("targets", "low", "high", "beta", "residuals", "level"):
            setattr(self, name, factor * getattr(self, name))
        self.sums, self.unit = Sums(factor * self.sums.totals, self.sums.groups), self.unit / factor
        return factor

    @property
    def coefficients(self) -> Array:
        """β in the task's own units, as are the next two."""
        return self.unit * self.beta

    @property
    def scores(self) -> Array:
        return self.unit * (self.targets - self.residuals)

    def intercept_and_split(self) -> tuple[float, float]:
        return intercept_and_split((self.unit * (self.intercepts() + self.level)).tolist())

    @property
    def total(self) -> float:
        """Σ|β|, which at the hinge's optimum is between one and two times the objective."""
        return self.elsewhere + float(np.abs(self.beta).sum())

    @property
    def size(self) -> float:
        """About twice the objective, near the optimum."""
        if not self.adapts:
            return self.total
        return abs(float(self.beta @ (self.targets + self.slopes) + 2 * self.level * self.sums.totals.sum()))

    @property
    def typical(self) -> float:
        """The residual that, on every support vector, would add about as much again to the objective."""
        return self.size / (self.total or math.inf) or 1.0 if self.adapts else 1.0

    @property
    def fits_float32(self) -> bool:
        return self.curvatures is None or bool(self.curvatures.max() < FLOAT32_RANGE)

    @property
    def slopes(self) -> Array:
        return self.residuals if self.curvatures is None else self.residuals - self.curvatures * self.beta

    @property
    def free(self) -> Array:
        return ((self.beta > self.low) & (self.beta < self.high)).nonzero()[0]

    def sides(self) -> tuple[Array, Array]:
        """The slopes of the rows that can rise (others −inf), and of those that can fall (others +inf)."""
        slopes = self.slopes
        return np.where(self.beta < self.high, slopes, -np.inf), np.where(self.beta > self.low, slopes, np.inf)

    def violation(self, sides: tuple[Array, Array] | None = None) -> float:
        rising, falling = sides or self.sides()
        if not len(self.sums):
            return 2 * float(np.maximum(rising.max(), -falling.min()))
        return max(
            float(rising[rows].max(initial=-np.inf) - falling[rows].min(initial=np.inf)) for rows in self.sums.members
        )

    def intercepts(self, free: Array | None = None) -> Array:
        """Each group's b: the mean slope of its ``free`` rows, or without any, the middle of what its rows allow."""
        free, slopes, found = self.free if free is None else free, self.slopes, []
        for group, rows in enumerate(self.sums.members):
            own = free if len(self.sums) == 1 else free[self.sums.groups[free] == group]
            if len(own):
                found.append(slopes[own].sum() / len(own))
            else:
                rising, falling = self.sides()
                found.append(middle((rising[rows].max(initial=-np.inf), falling[rows].min(initial=np.inf))))
        return np.array(found)

    def urges(self, intercepts: Array) -> Array:
        """How far each row is from its optimality condition; negative where it is met with room to spare."""
        (rising, falling), levels = self.sides(), self.sums.spread(intercepts)
        return np.maximum(rising - levels, levels - falling)

    def rebalance(self) -> None:
        self.beta = self.sums.balanced(self.beta, self.low, self.high)

    def imbalances(self) -> Array:
        return self.sums.of(self.beta) - self.sums.totals

    def drowned(self, diagonal: Array) -> bool:
        """Whether the rounding in Kβ is as large as the margins for most rows, so that no step can be trusted."""
        lengths = np.sqrt(np.abs(diagonal))
        size = ROUNDING * float(np.abs(self.beta) @ lengths)
        return bool(size * lengths.max() > 1 and size * np.median(lengths) > 1)

    def violation_for(self, gap: float) -> float:
        """A violation small enough for that relative gap, if it is spread over the free rows."""
        total, free = self.total, self.free
        if not len(free):
            allowed = gap
        elif self.curvatures is None:
            room = np.minimum(self.high - self.low, total)[free].sum()
            allowed = gap * min(thresholds.VIOLATION_PER_GAP * total / room, thresholds.MOST_VIOLATION_PER_GAP)
        else:  # Each row then adds its violation squared, over 2d.
            allowed = min(
                math.sqrt(gap * total / np.sum(1 / self.curvatures[free])), gap * thresholds.MOST_VIOLATION_PER_GAP
            )
        return max(allowed, thresholds.LEAST_VIOLATION)

    def gap(self, intercepts: Array, unmet: float = 0.0) -> float:
        """An estimate of the relative duality gap, to stop by. Only the verifier's gap is ever reported.

        ``unmet`` is ‖w − Σβᵢφᵢ‖², where w is a variable of its own.
        """
        excess, total = self.slopes - self.sums.spread(intercepts), self.total
        if self.curvatures is None:
            rising, up, down = np.maximum(excess, 0), self.high - self.beta, self.low - self.beta
            if max(up.max(), -down.min()) > total:  # Beyond Σ|β|, stretching w is cheaper than paying for slack.
                up, down = np.minimum(up, total), np.maximum(down, -total)
            gains = float(up @ rising + down @ (excess - rising))
        else:
            steps = np.clip(excess / self.curvatures, self.low - self.beta, self.high - self.beta)
            gains = float(steps @ (excess - self.curvatures * steps / 2))
        for imbalance, intercept in zip(self.imbalances().tolist(), intercepts.tolist()):
            gains += abs(imbalance) * (self.typical + abs(intercept))
        size = self.size if self.adapts else total
        return (2 * gains + unmet) / size if size else np.inf
