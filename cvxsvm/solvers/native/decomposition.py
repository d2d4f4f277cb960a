"""The dual of a large kernel problem, one block of rows at a time."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from cvxsvm.arrays import Array
from cvxsvm.data.gram import KernelGram
from cvxsvm.options import Options
from cvxsvm.solvers.box import Box
from cvxsvm.solvers.native.block import by_smo, settle
from cvxsvm.solvers.native.columns import CachedColumns, Columns

BLOCK = 1024
LARGEST_BLOCK = 4096
# From this many multiplications an entry, reading a column back beats computing it again.
WIDE = 40
_PATIENCE = 30
T = dict(shrink=3, first=256, inner=0.1, margin=0.5, sub=30, cap=30)


def columns_for(gram: KernelGram, dtype: Any, memory: int, *, reused: bool = False) -> Columns:
    gram = gram.packed(dtype)
    capacity = memory // (len(gram) * np.dtype(dtype).itemsize)
    if (reused or gram.width >= WIDE) and capacity >= min(BLOCK, len(gram)):
        return CachedColumns(gram, dtype, capacity)
    return Columns(gram, dtype)


def descend(columns: Columns, box: Box, target: float, options: Options) -> bool:
    """Lower the violation to ``target``. Returns False if the precision of ``columns`` or the time ran out first."""
    count, single = len(box), columns.dtype == np.float32
    # Breaks ties, so that data sorted by class or by value give a fair first block.
    jitter = np.arange(count) * 0.6180339887498949 % 1
    size, rows, best, waited = min(T["first"], count), np.zeros(0, dtype=int), np.inf, 0
    while True:
        rising, falling = box.sides()
        violation = float(rising.max() - falling.min())
        if violation <= target:
            return True
        best, waited = (violation, 0) if violation < 0.7 * best else (best, waited + 1)
        if (
            options.expired
            or not np.isfinite(violation)
            or (violation < 0.1 and waited > _PATIENCE + 3 * count // BLOCK)
        ):
            return False
        options.tell(f"{np.count_nonzero(box.beta):,} support vectors, violation {violation:.0e}")
        intercept, free = box.intercept(), box.free
        live = np.flatnonzero(np.maximum(rising - intercept, intercept - falling) > -T["margin"] * min(violation, 0.5))
        if (
            count > 2 * BLOCK
            and len(live) * T["shrink"] < count
            and len(live) > BLOCK
            and columns.capacity < 2 * len(free)
        ):
            rows, part = live, box[live]
            spare = replace(options, memory=options.memory // 4, progress=None)
            inner = columns_for(columns.gram.subset(live), columns.dtype, spare.memory)
            solved = descend(inner, part, max(target / 2, violation / T["sub"]), spare)
        else:
            size = min(max(size, len(free) * 3 // 2 if not single else 0), _largest(columns, options))
            rows = _working_set(
                rising + jitter * (1e-6 * violation), falling + jitter * (1e-6 * violation), free, rows, intercept, size
            )
            part = box[rows]
            goal = (
                target / 2
                if len(rows) >= len(live) and violation < 0.1 and columns.capacity == 0
                else max(target / 2, T["inner"] * violation)
            )
            solved = _solve_block(columns.block(rows), part, goal, options)
            size = (
                min(2 * size, BLOCK)
                if size < BLOCK and 3 * np.count_nonzero(part.beta != box.beta[rows]) > size
                else size
            )
        change = part.beta - box.beta[rows]
        moved = np.flatnonzero(change)
        box.beta[rows] = part.beta
        box.residuals -= columns.product(rows[moved], change[moved])
        if not solved or not len(moved):
            return False


def _largest(columns: Columns, options: Options) -> int:
    return min(LARGEST_BLOCK, max(int(np.sqrt(options.memory / 24)), 64), columns.capacity or LARGEST_BLOCK)


def _working_set(rising: Array, falling: Array, free: Array, last: Array, intercept: float, size: int) -> Array:
    """Up to two thirds free rows, the last block's first, and then the worst violators in each direction."""
    if size >= len(rising):
        return np.arange(len(rising))
    if len(free) > (kept := size * 2 // 3):
        urges = np.abs(rising[free] - intercept)
        free = free[np.argpartition(-urges, kept)[:kept]]
    rising[free], falling[free] = -np.inf, np.inf
    half = (size - len(free)) // 2
    chosen = np.zeros(len(rising), dtype=bool)
    chosen[free] = chosen[np.argpartition(-rising, half)[:half]] = chosen[np.argpartition(falling, half)[:half]] = True
    return np.flatnonzero(chosen)


def _solve_block(K: Array, box: Box, target: float, options: Options) -> bool:
    if K.dtype == np.float32:
        before = box.violation()
        return by_smo(K, box, target, T["cap"] * (len(box) + 1000), options) or box.violation() < 30 * before
    settle(K, box, target, options)
    return True
