"""The inner loops of SMO, of coordinate descent and of Newton's method on sparse rows."""

from typing import Any

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from cvxsvm.arrays import Array
from cvxsvm.solvers.native.compiling import borrowing, compiled, inner

# A row's number rides in the low bits of its float32 score, so that an arg-max is one vectorised integer maximum.
INDEX_BITS = 15
_INDEX = np.int32(2**INDEX_BITS - 1)
_SCORE = np.int32(-(2**INDEX_BITS))
# 2ˣ on [−½, ½], from the highest power down, and what else takes exp apart into that and a float32's exponent.
_NEAR_ZERO = Chebyshev.interpolate(np.exp2, 6, [-0.5, 0.5]).convert(kind=Polynomial)
_POWER_OF_TWO = tuple(_NEAR_ZERO.coef[::-1].astype(np.float32))
_LOG2_E, _MANTISSA_BITS = np.float32(np.log2(np.e)), np.int32(23)
_LEAST_EXPONENT = np.float32(-60)  # As good as 0, and far enough from underflow that no product of it is slow.
# Knuth's linear congruential generator, written out so that a shuffle is the same in every thread and every run.
_SEED, _MULTIPLIER, _INCREMENT = map(np.uint64, (88172645463325252, 6364136223846793005, 1442695040888963407))


@inner
def _tagged(score: float, row: int, allowed: int) -> int:
    """Negative for a negative score, and 0 where the mask ``allowed`` is."""
    return np.int32(np.int32((np.float32(score).view(np.int32) & _SCORE) | np.int32(row)) & allowed)  # type: ignore


@borrowing
def slot_of(K: Array, slots: Array, source: Any, i: int) -> Any:
    """Where row i of a ``Rows`` stands. The first time, it is put together from its ``source``."""
    if slots[i] < 0:
        _assemble(K, slots, source, i)
    return np.uint64(slots[i])


@borrowing
def _assemble(K: Array, slots: Array, source: Any, i: int) -> None:
    (first, across, second), places, edge = source
    slots[i], row, own = i, K[i], places[i]
    if i < edge:
        take(row[:edge], first[own], places)
    else:
        for k in range(edge):
            row[k] = across[np.uint64(places[k]), own]
    if edge < len(places):
        take(row[edge:], across[own] if i < edge else second[own], places[edge:])


@borrowing
def take(part: Array, line: Array, places: Array) -> None:
    """Fill ``part`` with the first of ``line[places]``."""
    for k in range(len(part)):
        part[k] = line[np.uint64(places[k])]


@inner
def empty_rows(buffer: Array, source: Any) -> Any:
    """A ``Rows`` in that buffer, with only its diagonal in place."""
    (first, _, second), places, edge = source
    count = len(places)
    K, slots = buffer[: count**2].reshape(count, count), np.empty(count, np.int64)
    for k in range(count):
        slots[k], K[k, k] = -1, (first if k < edge else second)[places[k], places[k]]
    return K, slots, source


def _smo(
    K: Array,
    slots: Array,
    source: Any,
    slopes: Array,
    beta: Array,
    low: Array,
    high: Array,
    curvatures: Array,
    groups: Array,
    sums: int,
    target: float,
    steps: int,
    turn: int,
) -> int:
    """Sequential minimal optimisation. Returns how many steps it took, which is fewer than ``steps`` at the target.

    The first three arguments are a ``Rows``, and ``slopes`` and ``curvatures`` have its precision. With two ``sums``
    the groups take turns. With none, steps on pairs take turns with steps on single rows.
    """
    count, real = len(beta), K.dtype.type
    diagonal = np.empty(count, K.dtype)
    rising, falling = np.zeros((max(sums, 1), count), np.int32), np.zeros((max(sums, 1), count), np.int32)
    # A step's curvature is never taken to be below the rounding of a typical entry.
    precision, flat = 1e-7 if K.itemsize == 4 else 1e-14, real(0)
    for k in range(count):
        diagonal[k] = K[slots[k] if slots[k] >= 0 else k, k] + curvatures[k]
        rising[groups[k], k], falling[groups[k], k] = -1 if beta[k] < high[k] else 0, -1 if beta[k] > low[k] else 0
        flat += diagonal[k] * real(precision / count)
    state = K, slots, source, diagonal, curvatures, slopes, beta, low, high, flat, real(precision) / flat, target
    if sums == 1:
        return _pair_steps(state, rising[0], falling[0], steps)
    taken, settled, second = 0, 0, False
    while taken < steps and settled < 2:
        allowed = min(turn, steps - taken)
        if second and sums == 0:
            done = _single_steps(state, rising[0], falling[0], allowed)
        else:
            done = _pair_steps(state, rising[int(second)], falling[int(second)], allowed)
        settled = settled + 1 if done == 0 else int(done < allowed)
        taken, second = taken + done, not second
    return taken


smo, inner_smo = compiled(_smo), inner(_smo)


@borrowing
def _pair_steps(state: Any, rising: Array, falling: Array, steps: int) -> int:
    """Each raises one β and lowers another, with second-order selection among the rows that the masks allow."""
    K, slots, source, diagonal, curvatures, slopes, beta, low, high, flat, unit, target = state
    count, real = len(beta), K.dtype.type
    i: Any = np.int64(-1)  # For a plain constant, Numba would compile the callees once more.
    for k in range(count):
        if rising[k] and (i < 0 or slopes[k] > slopes[i]):
            i = k
    for step in range(steps if i >= 0 else 0):
        top, row, own = slopes[i], slot_of(K, slots, source, i), diagonal[i]
        best, widest = np.int32(0), np.int32(0)
        for k in range(count):
            gap = np.float32(top - slopes[k])
            curvature = np.float32(unit * max(own + diagonal[k] - real(2) * K[row, k], flat))
            best = max(best, _tagged(gap * abs(gap) / curvature, k, falling[k]))
            widest = max(widest, _tagged(gap, k, falling[k]))
        j = best & _INDEX
        if best <= _INDEX or top - slopes[widest & _INDEX] <= target:
            return step
        wanted = (top - slopes[j]) / max(own + diagonal[j] - real(2) * K[row, j], flat)
        room_i, room_j = high[i] - beta[i], beta[j] - low[j]
        move = min(wanted, room_i, room_j)
        beta[i] = high[i] if move == room_i else beta[i] + move
        beta[j] = low[j] if move == room_j else beta[j] - move
        rising[i], falling[i] = -1 if beta[i] < high[i] else 0, -1
        rising[j], falling[j] = -1, -1 if beta[j] > low[j] else 0
        other, amount = slot_of(K, slots, source, j), real(move)
        slopes[i] -= amount * curvatures[i]
        slopes[j] += amount * curvatures[j]
        # Row j can rise now, so the next i is at least as high as it.
        floor = slopes[j] - amount * (K[row, j] - K[other, j])
        best = np.int32(0)
        for k in range(count):
            slopes[k] -= amount * (K[row, k] - K[other, k])
            best = max(best, _tagged(slopes[k] - floor, k, rising[k]))
        i = best & _INDEX if best > _INDEX else j
    return steps if i >= 0 else 0


@borrowing
def _single_steps(state: Any, rising: Array, falling: Array, steps: int) -> int:
    """Each moves the β whose slope is steepest."""
    K, slots, source, diagonal, curvatures, slopes, beta, low, high, flat, _, target = state
    for step in range(steps):
        best = np.int32(0)
        for k in range(len(beta)):
            best = max(best, max(_tagged(slopes[k], k, rising[k]), _tagged(-slopes[k], k, falling[k])))
        i = best & _INDEX
        if best <= _INDEX or 2 * abs(slopes[i]) <= target:
            return step
        moved = min(max(beta[i] + slopes[i] / max(diagonal[i], flat), low[i]), high[i])
        row, amount, beta[i] = slot_of(K, slots, source, i), K.dtype.type(moved - beta[i]), moved
        rising[i], falling[i] = -1 if moved < high[i] else 0, -1 if moved > low[i] else 0
        slopes[i] -= amount * curvatures[i]
        for k in range(len(beta)):
            slopes[k] -= amount * K[row, k]
    return steps


@compiled
def exponentiate(values: Array) -> None:
    """exp in float32, in place and to about its rounding, for values of at most a little above 0."""
    for k in range(len(values)):
        power = max(values[k], _LEAST_EXPONENT) * _LOG2_E
        whole = np.rint(power)
        rest, result = power - whole, np.float32(0)
        for coefficient in _POWER_OF_TWO:
            result = result * rest + coefficient
        shift = np.int32(np.int32(whole) << _MANTISSA_BITS)
        values[k] = np.int32(np.float32(result).view(np.int32) + shift).view(np.float32)


@compiled
def manhattan(rows: Array, columns: Array, distances: Array) -> None:
    """Add ‖x − x′‖₁ for each of ``rows``, which may be longer, and each column of ``columns``."""
    for i in range(len(rows)):
        line = distances[i]
        for k in range(len(columns)):
            own, others = rows[i, k], columns[k]
            for j in range(len(line)):
                line[j] += abs(own - others[j])


@compiled
def gather(store: Array, slots: Array, columns: Array) -> Array:
    """``store[slots][:, columns]`` without the copy in between."""
    block = np.empty((len(slots), len(columns)), store.dtype)
    for i in range(len(slots)):
        source, row = store[slots[i]], block[i]
        for j in range(len(columns)):
            row[j] = source[np.uint64(columns[j])]
    return block


@compiled
def accumulate(store: Array, slots: Array, coefficients: Array, start: int, total: Array) -> None:
    """``total += coefficients @ store[slots, start : start + len(total)]``."""
    for i in range(len(slots)):
        source, coefficient = store[slots[i], start:], coefficients[i]
        for j in range(len(total)):
            total[j] += coefficient * source[j]


@compiled
def coordinate_sweeps(
    rows: Any,
    places: Array,
    diagonal: Array,
    curvatures: Array,
    targets: Array,
    low: Array,
    high: Array,
    groups: Array,
    beta: Array,
    w: Array,
    intercepts: Array,
    imbalances: Array,
    order: Array,
    stiffness: float,
    target: float,
    work: float,
) -> None:
    """Dual coordinate descent on the rows in ``order``, dropping those that settle at a bound.

    Row i is row ``places[i]`` of a sparse matrix. Each group's sum is kept by an augmented Lagrangian, whose multiplier
    is its intercept. The arrays from ``beta`` on change in place.
    """
    (data, indices, starts), count, previous, state = rows, len(order), np.inf, _SEED
    while previous > target and work > 0 and count:
        for at in range(count - 1, 0, -1):
            state = state * _MULTIPLIER + _INCREMENT
            other = ((state >> np.uint64(32)) * np.uint64(at + 1)) >> np.uint64(32)
            order[at], order[other] = order[other], order[at]
        worst, kept = 0.0, 0
        for at in range(count):
            i = order[at]
            first, last, group = np.uint64(starts[places[i]]), np.uint64(starts[places[i] + 1]), groups[i]
            score = 0.0
            for k in range(first, last):
                score += data[k] * w[np.uint64(indices[k])]
            work -= last - first + 10
            slope = targets[i] - score - curvatures[i] * beta[i] - intercepts[group] - stiffness * imbalances[group]
            if (beta[i] <= low[i] and slope < -previous) or (beta[i] >= high[i] and slope > previous):
                continue
            order[kept] = i
            kept += 1
            new = min(max(beta[i] + slope / (diagonal[i] + stiffness), low[i]), high[i])
            if new != beta[i]:
                change, beta[i] = new - beta[i], new
                worst = max(worst, abs(slope))
                imbalances[group] += change
                for k in range(first, last):
                    w[np.uint64(indices[k])] += change * data[k]
        for group in range(len(intercepts)):
            intercepts[group] += stiffness * imbalances[group]
            worst = max(worst, abs(stiffness * imbalances[group]))
        count, previous = kept, worst


@compiled
def add_outer_products(rows: Any, places: Array, factors: Array, groups: Array, lower: Array, sums: Array) -> None:
    """For the sparse rows x at ``places``, add factor·xxᵀ to the lower triangle and factor·x to its group's sum."""
    data, indices, starts = rows
    for at in range(len(places)):
        first, last, own = np.uint64(starts[places[at]]), np.uint64(starts[places[at] + 1]), sums[groups[at]]
        for j in range(first, last):
            value, line = factors[at] * data[j], lower[np.uint64(indices[j])]
            own[np.uint64(indices[j])] += value
            for k in range(first, np.uint64(j + 1)):
                line[np.uint64(indices[k])] += value * data[k]


@compiled
def conjugate_gradients(
    rows: Any,
    width: int,
    diagonal: Array,
    curvatures: Array,
    groups: Array,
    totals: Array,
    residuals: Array,
    reduction: float,
    steps: int,
) -> tuple[Array, Array]:
    """Solve (XXᵀ + D)x + b = residuals for sparse rows X, where x meets each group's total. Returns x and each b."""
    (data, indices, starts), count = rows, len(diagonal)
    x, direction, image, w = np.zeros(count), np.zeros(count), np.zeros(count), np.zeros(width)
    b, levels, inverse_sums = np.zeros(len(totals)), np.zeros(len(totals)), np.zeros(len(totals))
    summed = count if len(totals) else 0  # The rows that are in a group.
    for i in range(summed):
        inverse_sums[groups[i]] += 1 / diagonal[i]
    for i in range(summed):  # The first step only restores the sums.
        direction[i] = totals[groups[i]] / diagonal[i] / inverse_sums[groups[i]]
    size = goal = 0.0
    for step in range(steps):
        for column in range(width):
            w[column] = 0.0
        for i in range(count):
            for k in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
                w[np.uint64(indices[k])] += direction[i] * data[k]
        curvature = 0.0
        for i in range(count):
            score = curvatures[i] * direction[i]
            for k in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
                score += data[k] * w[np.uint64(indices[k])]
            image[i] = score
            curvature += score * direction[i]
        if step and not curvature > 0:
            break
        length, previous, size = size / curvature if step else 1.0, size, 0.0
        for i in range(count):
            x[i] += length * direction[i]
            residuals[i] -= length * image[i]
        for i in range(summed):
            levels[groups[i]] += residuals[i] / diagonal[i] / inverse_sums[groups[i]]
        for i in range(summed):
            residuals[i] -= levels[groups[i]]
        for group in range(len(totals)):
            b[group], levels[group] = b[group] + levels[group], 0.0
        for i in range(count):
            size += residuals[i] ** 2 / diagonal[i]
        goal = goal if step else size * reduction**2
        if size <= goal:
            break
        for i in range(count):
            direction[i] = residuals[i] / diagonal[i] + (size / previous * direction[i] if step else 0.0)
    return x, b
