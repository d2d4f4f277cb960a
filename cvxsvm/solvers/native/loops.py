"""The inner loops, compiled by Numba. Importing this module is what loads Numba, so only large problems do."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
import numpy as np

from cvxsvm.arrays import Array

# A row's number rides in the low bits of its float32 score, so that an arg-max is one vectorised integer maximum.
INDEX_BITS = 15
_INDEX = np.int32(2**INDEX_BITS - 1)
_SCORE = np.int32(-(2**INDEX_BITS))
# Knuth's linear congruential generator, written out so that a shuffle is the same in every thread and every run.
_SEED, _MULTIPLIER, _INCREMENT = map(np.uint64, (88172645463325252, 6364136223846793005, 1442695040888963407))


_inner: Any = numba.njit(nogil=True, fastmath={"reassoc", "contract", "nsz", "arcp"}, error_model="numpy")


def _compiled(function: Callable[..., Any]) -> Any:
    """Numba keeps compiled code on disk. That only saves time, so no fault of its cache may end a fit."""
    kept, fresh = _inner(function), _inner(function)
    try:
        kept.enable_caching()
    except RuntimeError:  # There is no folder that it may write to.
        return fresh

    def run(*arguments: Any) -> Any:
        nonlocal kept
        if kept is not fresh:
            try:
                return kept(*arguments)
            except Exception:  # The loops raise nothing, so this came from loading or saving, before any work.
                with suppress(Exception):
                    kept.recompile()  # This empties a damaged cache, for the next process.
                kept = fresh
        return fresh(*arguments)

    return run


@_inner
def _tagged(score: float, row: int, allowed: int) -> int:
    """Negative for a negative score, and 0 where the mask ``allowed`` is."""
    return np.int32(np.int32((np.float32(score).view(np.int32) & _SCORE) | np.int32(row)) & allowed)  # type: ignore


@_inner
def _row(K: Array, slots: Array, blocks: Any, i: int) -> Array:
    """Row i, which is put together from ``blocks`` the first time if its slot is negative."""
    if slots[i] < 0:
        first, across, second = blocks
        slots[i], row, split = i, K[i], len(first)
        if i < split:
            for k in range(split):
                row[k] = first[i, k]
            for k in range(len(second)):
                row[split + k] = across[i, k]
        else:
            for k in range(split):
                row[k] = across[k, i - split]
            for k in range(len(second)):
                row[split + k] = second[i - split, k]
    return K[slots[i]]


@_compiled
def smo(
    K: Array,
    slots: Array,
    blocks: Any,
    residuals: Array,
    beta: Array,
    low: Array,
    high: Array,
    target: float,
    steps: int,
) -> int:
    """Sequential minimal optimisation with second-order selection. Returns how many steps it took.

    The first three arguments are a ``Rows``, and ``residuals`` has its precision.
    """
    count, real = len(beta), K.dtype.type
    diagonal = np.empty(count, K.dtype)
    rising, falling = np.empty(count, np.int32), np.empty(count, np.int32)
    i: Any = -1
    for k in range(count):
        diagonal[k] = K[slots[k] if slots[k] >= 0 else k, k]
        rising[k], falling[k] = -1 if beta[k] < high[k] else 0, -1 if beta[k] > low[k] else 0
        if rising[k] and (i < 0 or residuals[k] > residuals[i]):
            i = k
    # A pair's curvature is never taken to be below the rounding of a typical entry.
    precision, flat = 1e-7 if K.itemsize == 4 else 1e-14, real(0)
    for k in range(count):
        flat += diagonal[k] * real(precision / count)
    unit = real(precision) / flat
    for step in range(steps if i >= 0 else 0):
        top, row, own = residuals[i], _row(K, slots, blocks, i), diagonal[i]
        best, widest = np.int32(0), np.int32(0)
        for k in range(count):
            gap = np.float32(top - residuals[k])
            curvature = np.float32(unit * max(own + diagonal[k] - real(2) * row[k], flat))
            best = max(best, _tagged(gap * abs(gap) / curvature, k, falling[k]))
            widest = max(widest, _tagged(gap, k, falling[k]))
        j = best & _INDEX
        if best <= _INDEX or top - residuals[widest & _INDEX] <= target:
            return step
        wanted = (top - residuals[j]) / max(own + diagonal[j] - real(2) * row[j], flat)
        room_i, room_j = high[i] - beta[i], beta[j] - low[j]
        move = min(wanted, room_i, room_j)
        beta[i] = high[i] if move == room_i else beta[i] + move
        beta[j] = low[j] if move == room_j else beta[j] - move
        rising[i], falling[i] = -1 if beta[i] < high[i] else 0, -1
        rising[j], falling[j] = -1, -1 if beta[j] > low[j] else 0
        other, amount = _row(K, slots, blocks, j), real(move)
        # Row j can rise now, so the next i is at least as high as it.
        floor = residuals[j] - amount * (row[j] - other[j])
        best = np.int32(0)
        for k in range(count):
            residuals[k] -= amount * (row[k] - other[k])
            best = max(best, _tagged(residuals[k] - floor, k, rising[k]))
        i = best & _INDEX if best > _INDEX else j
    return steps if i >= 0 else 0


@_compiled
def gather(store: Array, slots: Array, columns: Array) -> Array:
    """``store[slots][:, columns]`` without the copy in between."""
    block = np.empty((len(slots), len(columns)), store.dtype)
    for i in range(len(slots)):
        source, row = store[slots[i]], block[i]
        for j in range(len(columns)):
            row[j] = source[np.uint64(columns[j])]
    return block


@_compiled
def accumulate(store: Array, slots: Array, coefficients: Array, start: int, total: Array) -> None:
    """``total += coefficients @ store[slots, start : start + len(total)]``."""
    for i in range(len(slots)):
        source, coefficient = store[slots[i], start:], coefficients[i]
        for j in range(len(total)):
            total[j] += coefficient * source[j]


@_compiled
def coordinate_sweeps(
    data: Array,
    indices: Array,
    starts: Array,
    curvatures: Array,
    targets: Array,
    low: Array,
    high: Array,
    beta: Array,
    w: Array,
    order: Array,
    intercept: float,
    stiffness: float,
    target: float,
    work: float,
) -> float:
    """Dual coordinate descent on the sparse rows in ``order``, dropping those that settle at a bound.

    Σβ = 0 is kept by an augmented Lagrangian, whose multiplier is the intercept, which is returned.
    """
    count, imbalance, previous, state = len(order), 0.0, np.inf, _SEED
    for value in beta:
        imbalance += value
    while previous > target and work > 0 and count:
        for at in range(count - 1, 0, -1):
            state = state * _MULTIPLIER + _INCREMENT
            other = ((state >> np.uint64(32)) * np.uint64(at + 1)) >> np.uint64(32)
            order[at], order[other] = order[other], order[at]
        worst, kept = 0.0, 0
        for at in range(count):
            i = order[at]
            first, last = np.uint64(starts[i]), np.uint64(starts[i + 1])
            score = 0.0
            for k in range(first, last):
                score += data[k] * w[np.uint64(indices[k])]
            work -= last - first + 10
            residual = targets[i] - score - intercept - stiffness * imbalance
            if (beta[i] <= low[i] and residual < -previous) or (beta[i] >= high[i] and residual > previous):
                continue
            order[kept] = i
            kept += 1
            new = min(max(beta[i] + residual / (curvatures[i] + stiffness), low[i]), high[i])
            if new != beta[i]:
                change, beta[i] = new - beta[i], new
                worst, imbalance = max(worst, abs(residual)), imbalance + change
                for k in range(first, last):
                    w[np.uint64(indices[k])] += change * data[k]
        intercept += stiffness * imbalance
        count, previous = kept, max(worst, abs(stiffness * imbalance))
    return intercept


@_compiled
def add_outer_products(
    data: Array, indices: Array, starts: Array, rows: Array, signs: Array, lower: Array, sums: Array
) -> None:
    """Add ±xxᵀ to the lower triangle and ±x to ``sums``, for sparse rows x."""
    for at in range(len(rows)):
        first, last = np.uint64(starts[rows[at]]), np.uint64(starts[rows[at] + 1])
        for j in range(first, last):
            value, line = signs[at] * data[j], lower[np.uint64(indices[j])]
            sums[np.uint64(indices[j])] += value
            for k in range(first, np.uint64(j + 1)):
                line[np.uint64(indices[k])] += value * data[k]


@_compiled
def conjugate_gradients(
    data: Array,
    indices: Array,
    starts: Array,
    diagonal: Array,
    residuals: Array,
    width: int,
    total: float,
    reduction: float,
    steps: int,
) -> tuple[Array, float]:
    """Solve XXᵀx + b = residuals with Σx = total, for sparse rows X. Returns x and b."""
    count, inverse_sum = len(diagonal), 0.0
    x, direction, image, w = np.zeros(count), np.zeros(count), np.zeros(count), np.zeros(width)
    for i in range(count):
        inverse_sum += 1 / diagonal[i]
    for i in range(count):  # The first step only restores the sum.
        direction[i] = total / diagonal[i] / inverse_sum
    size = goal = b = 0.0
    for step in range(steps):
        for column in range(width):
            w[column] = 0.0
        for i in range(count):
            for k in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
                w[np.uint64(indices[k])] += direction[i] * data[k]
        curvature = 0.0
        for i in range(count):
            score = 0.0
            for k in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
                score += data[k] * w[np.uint64(indices[k])]
            image[i] = score
            curvature += score * direction[i]
        if step and not curvature > 0:
            break
        length, level, previous, size = size / curvature if step else 1.0, 0.0, size, 0.0
        for i in range(count):
            x[i] += length * direction[i]
            residuals[i] -= length * image[i]
            level += residuals[i] / diagonal[i] / inverse_sum
        b += level
        for i in range(count):
            residuals[i] -= level
            size += residuals[i] ** 2 / diagonal[i]
        goal = goal if step else size * reduction**2
        if size <= goal:
            break
        for i in range(count):
            direction[i] = residuals[i] / diagonal[i] + (size / previous * direction[i] if step else 0.0)
    return x, b
