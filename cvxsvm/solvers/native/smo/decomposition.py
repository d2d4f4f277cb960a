"""The dual of a large kernel problem, one block of rows at a time."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from cvxsvm.arrays import Array
from cvxsvm.options import Options
from cvxsvm.solvers.native import thresholds
from cvxsvm.solvers.native.box import Box
from cvxsvm.solvers.native.smo.block import by_smo, settle
from cvxsvm.solvers.native.smo.cache import KernelColumns, columns_for


def largest_block(options: Options) -> int:
    """Two blocks in float64 must fit the budget."""
    return min(
        thresholds.LARGEST_BLOCK,
        max(int(np.sqrt(options.memory / (2 * np.float64().itemsize))), thresholds.SMALLEST_BLOCK),
    )


def _most_steps(box: Box) -> int:
    return thresholds.SMO_STEPS_PER_ROW * (len(box) + thresholds.SMO_SPARE_ROWS)


def descend(columns: KernelColumns, box: Box, target: float, options: Options, *, shrunk: bool = False) -> bool:
    """Lower the violation to ``target``. Returns False if the precision of ``columns`` or the time ran out first."""
    count, chooser = len(box), _Chooser(box, min(largest_block(options), columns.capacity or len(box)))
    best, waited = np.inf, 0
    while True:
        rising, falling = box.sides()
        violation = box.violation((rising, falling))
        if violation <= target:
            return True
        best, waited = (violation, 0) if violation < thresholds.PROGRESS * best else (best, waited + 1)
        stuck = violation < thresholds.END_GAME and waited > thresholds.PATIENCE + count // thresholds.ROWS_PER_WAIT
        if options.expired or stuck or not np.isfinite(violation):
            return False
        if waited > 1 and box.drowned(columns.gram.diagonal):
            return False
        options.begin_round(f"{np.count_nonzero(box.beta):,} support vectors, violation {violation:.0e}")
        free = box.free
        if matrix := columns.whole(len(free)):
            if by_smo(matrix, box, target / 2, _most_steps(box), options):
                return True
            if waited > thresholds.WHOLE_PATIENCE:
                return False
            continue
        levels = box.sums.spread(box.intercepts(free))
        block_target = max(target / 2, violation / thresholds.BLOCK_REDUCTION)
        rising, falling = rising - levels, levels - falling
        live = np.flatnonzero(np.maximum(rising, falling) > -min(violation, thresholds.LIVE_REACH) / 2)
        few = len(free) + 2 * chooser.fresh < len(live) < thresholds.SHRINK_BELOW * count
        if few and not columns.cheap and columns.capacity < min(2 * len(free), count):
            # Most rows have settled, so work on the others alone and bring the rest up to date afterwards.
            rows, part = live, box[live]
            share = 1 - thresholds.CACHE_SHARE if columns.capacity else 1
            spare = replace(options, memory=int(share * options.memory), progress=None)
            inner = columns_for(columns.gram.subset(live), columns.dtype, spare.memory)
            solved = descend(inner, part, block_target, spare, shrunk=True)
        else:
            whole = count <= chooser.largest and (
                columns.cheap or (shrunk and count <= 2 * (len(free) + chooser.fresh))
            )
            rows = np.arange(count) if whole else chooser.rows(rising, falling, free, live, levels, violation > 1)
            part = box[rows]
            solved = _solve_block(columns.block(rows), part, target / 2 if whole else block_target, options)
        change = part.beta - box.beta[rows]
        moved = np.flatnonzero(change)
        box.beta[rows] = part.beta
        if len(rows) == count:
            box.residuals = part.residuals
            if solved and box.violation() <= target:
                return True
            if waited and columns.dtype == np.float64:  # Every method has now had all the rows twice, to no end.
                return False
        else:
            box.residuals -= columns.product(rows[moved], change[moved])
        if not solved or not len(moved):
            return False


class _Chooser:
    """Picks each block: the free rows, and violators in both directions.

    The worst violators tend to lie together, and moving one mends the others, so they are drawn at random by size.
    """

    def __init__(self, box: Box, largest: int) -> None:
        self.box, self.largest = box, largest
        self.most_fresh = max(largest // thresholds.BLOCK_PER_FRESH_ROW, 2)
        self.fresh = min(thresholds.FRESH_ROWS if box.beta.any() else thresholds.COLD_FRESH_ROWS, self.most_fresh)
        self.trend = np.zeros(len(box))

    @cached_property
    def random(self) -> np.random.Generator:
        return np.random.default_rng(0)

    def rows(
        self, rising: Array, falling: Array, free: Array, live: Array, levels: Array | float, early: bool
    ) -> Array:
        box, chosen = self.box, np.zeros(len(self.box), dtype=bool)
        for group in range(max(len(box.sums), 1)):  # Each group's worst pair.
            for urges in (rising, falling):
                chosen[
                    (urges if len(box.sums) < 2 else np.where(box.sums.groups == group, urges, -np.inf)).argmax()
                ] = True
        rising[free] = falling[free] = -np.inf
        if len(box.sums) < 2:
            for urges in (rising[live], falling[live]):
                chosen[live[self._draw(urges, self.fresh // 2)]] = True
        else:  # A violator can move only against a row of its own group, so each needs a partner there.
            for rows in (live[box.sums.groups[live] == group] for group in range(2)):
                wanted = max(np.count_nonzero(urges[rows] > 0) for urges in (rising, falling))
                for urges in (rising[rows], falling[rows]):
                    chosen[rows[self._draw(urges, self.fresh // 4, int(wanted))]] = True
        if early:  # f still swings from round to round, and its running mean shows which rows will end at a bound.
            self.trend += (box.slopes - levels - self.trend) / thresholds.TREND_MEMORY
            steady = np.flatnonzero(np.where(self.trend > 0, box.beta < box.high, box.beta > box.low))
            chosen[steady[self._draw(np.abs(self.trend[steady]), self.fresh)]] = True
        room = max(self.largest - int(np.count_nonzero(chosen)), 0)
        chosen[free if len(free) <= room else self.random.choice(free, room, replace=False)] = True
        self.fresh = min(2 * self.fresh, max(thresholds.FRESH_ROWS, len(free) // 2), self.most_fresh)
        return np.flatnonzero(chosen)

    def _draw(self, urges: Array, most: int, least: int = 0) -> Array:
        violators = np.flatnonzero(urges > 0)
        if len(violators) > most:
            return violators[np.argpartition(-urges[violators] * self.random.random(len(violators)), most)[:most]]
        most = min(most, int(thresholds.DRAWN_PER_VIOLATOR * max(len(violators), least)) + thresholds.SPARE_DRAWN)
        picked = np.argpartition(-urges, most)[:most] if most < len(urges) else np.arange(len(urges))
        return picked[urges[picked] > -np.inf]


def _solve_block(K: Array, box: Box, target: float, options: Options) -> bool:
    if K.dtype == np.float32:
        before = box.violation()
        return (
            by_smo(K, box, target, _most_steps(box), options) or box.violation() < thresholds.BLOCK_REDUCTION * before
        )
    settle(K, box, target, options)
    return True
