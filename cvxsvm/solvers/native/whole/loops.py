"""SMO in turn with Newton steps on the free rows.

``rows`` is a ``Rows`` in float64, and ``dual`` is (low, high, curvatures, groups, the number of sums), as in a Box.
"""

from typing import Any

import numpy as np

from cvxsvm.arrays import Array
from cvxsvm.solvers.native import thresholds
from cvxsvm.solvers.native.compiling import borrowing, compiled, inner
from cvxsvm.solvers.native.loops import empty_rows, inner_smo, slot_of, take
from cvxsvm.solvers.native.whole.faces import move, optimise_face

_EPSILON = float(np.finfo(float).eps)


@inner
def solve(rows: Any, dual: Any, totals: Array, beta: Array, slopes: Array, tol: float, unit: float) -> bool:
    """From any β in the box. ``unit`` is the size of a typical f. Returns whether it ended within the work allowed."""
    (K, slots, source), (low, high, curvatures, groups, sums), count = rows, dual, len(beta)
    if count >= thresholds.WHOLE_SHRINKS_FROM:  # Most steps come at the end, and move only rows near the margin.
        _meet_sums(rows, dual, totals, beta, slopes)
        rough, steps = thresholds.WHOLE_ROUGH * unit, thresholds.WHOLE_ROUGH_STEPS * count
        inner_smo(
            K, slots, source, slopes, beta, low, high, curvatures, groups, sums, rough, steps, thresholds.SMO_TURN
        )
        near = np.zeros(count, np.bool_)
        while _add_near(dual, beta, slopes, near, thresholds.WHOLE_REACH * unit):
            if not _solve_some(rows, dual, beta, slopes, near, tol, unit):
                break
    return _solve_all(rows, dual, totals, beta, slopes, tol, unit)


@inner
def _add_near(dual: Any, beta: Array, slopes: Array, near: Array, reach: float) -> bool:
    """Mark the rows within ``reach`` of wanting to move. Returns whether a new one does want to."""
    low, high, _, groups, sums = dual
    intercepts, wanting = np.zeros(max(sums, 1)), False
    find_intercepts(dual, beta, slopes, intercepts)
    for k in range(len(beta)):
        excess = slopes[k] - intercepts[groups[k]]
        urge = max(excess if beta[k] < high[k] else -np.inf, -excess if beta[k] > low[k] else -np.inf)
        wanting |= urge > 0 and not near[k]
        near[k] |= urge > -reach
    return wanting


@inner
def _solve_some(rows: Any, dual: Any, beta: Array, slopes: Array, chosen: Array, tol: float, unit: float) -> bool:
    """With the other rows held where they are. Returns False if too many are chosen for that to pay, or it failed."""
    (blocks, places, edge), (low, high, curvatures, groups, sums) = rows[2], dual
    near, size, own_edge, totals = np.empty(len(beta), np.int64), 0, np.int64(0), np.zeros(sums)
    for k in range(len(beta)):
        if chosen[k]:
            near[size], size, own_edge = k, size + 1, own_edge + (k < edge)
            if sums:
                totals[groups[k]] += beta[k]
    if size > thresholds.NEAR_SHARE * len(beta):
        return False
    near = near[:size]
    own_rows = empty_rows(np.empty(size**2), (blocks, _at(places, near), own_edge))
    own_dual = _at(low, near), _at(high, near), _at(curvatures, near), _at(groups, near), sums
    own_beta = _at(beta, near)
    finished = _solve_all(own_rows, own_dual, totals, own_beta, _at(slopes, near), tol, unit)
    for at in range(size):
        if own_beta[at] != beta[near[at]]:
            move(rows, dual, beta, slopes, near[at], own_beta[at])
    return finished


@inner
def _at(values: Array, places: Array) -> Array:
    """``values[places]``, which Numba takes seconds to compile."""
    taken = np.empty(len(places), values.dtype)
    take(taken, values, places)
    return taken


@inner
def _solve_all(rows: Any, dual: Any, totals: Array, beta: Array, slopes: Array, tol: float, unit: float) -> bool:
    K, slots, source = rows
    low, high, curvatures, groups, sums = dual
    count, free = len(beta), np.empty(len(beta), np.int64)
    burst = thresholds.BURST + count // thresholds.ROWS_PER_BURST_STEP
    allowed, since_newton = thresholds.WHOLE_WORK * (count + thresholds.WHOLE_SPARE_ROWS) ** 2 * 1.0, 0.0
    _meet_sums(rows, dual, totals, beta, slopes)
    target, size = _target(rows, dual, beta, free, tol * unit)
    while allowed > 0:
        taken = inner_smo(
            K, slots, source, slopes, beta, low, high, curvatures, groups, sums, target, burst, burst // 4
        )
        reached, (target, size) = target, _target(rows, dual, beta, free, tol * unit)
        if taken < burst and reached <= 2 * target:
            break
        work = thresholds.STEP_COST * count * burst
        allowed, since_newton = allowed - work, since_newton + work
        if size > sums and since_newton > size**3 / 6 + size * count:  # SMO has now had as long as Newton would take.
            allowed, since_newton = allowed - optimise_face(rows, dual, beta, slopes, free[:size]), 0.0
    _sweep_up(rows, dual, beta, slopes)
    _meet_sums(rows, dual, totals, beta, slopes)
    return allowed > 0


@inner
def _target(rows: Any, dual: Any, beta: Array, free: Array, tol: float) -> tuple[float, int]:
    """A violation that is small enough for that relative gap, and how many rows are free. ``free`` gets those."""
    (K, slots, _), (low, high, curvatures, _, _) = rows, dual
    size, total, room, noise, longest = 0, 0.0, 0.0, 0.0, 0.0
    for k in range(len(beta)):
        if beta[k] != 0:
            own = K[max(slots[k], k), k] + curvatures[k]
            total, noise, longest = total + abs(beta[k]), noise + beta[k] ** 2 * own, max(longest, own)
        if low[k] < beta[k] < high[k]:
            free[size], size = k, size + 1
            room += abs(beta[k]) if curvatures[k] else high[k] - low[k]
    share = total / room if room > total else 1.0  # Each free row may lose its violation times its room.
    return max(thresholds.WHOLE_AIM * tol * share, thresholds.SLOPE_ROUNDING * np.sqrt(noise * longest)), size


@borrowing
def _meet_sums(rows: Any, dual: Any, totals: Array, beta: Array, slopes: Array) -> None:
    """Move one row after another, each time the one whose slope urges it most."""
    low, high, _, groups, sums = dual
    for group in range(sums):
        missing, size = totals[group], 0.0
        for k in range(len(beta)):
            if groups[k] == group:
                missing, size = missing - beta[k], size + abs(beta[k])
        while abs(missing) > 2 * _EPSILON * size:
            sign, ends, best = np.sign(missing), high if missing > 0 else low, np.int64(-1)
            for k in range(len(beta)):
                if groups[k] == group and beta[k] != ends[k] and (best < 0 or sign * slopes[k] > sign * slopes[best]):
                    best = np.int64(k)
            if best < 0:
                break
            room = ends[best] - beta[best]
            value, missing = (ends[best], missing - room) if abs(room) < abs(missing) else (beta[best] + missing, 0.0)
            size += abs(value)
            move(rows, dual, beta, slopes, best, value)


@borrowing
def _sweep_up(rows: Any, dual: Any, beta: Array, slopes: Array) -> None:
    """Put each β that rounding has left beside an end of its box, or beside 0, on it."""
    dust = 0.0
    for k in range(len(beta)):
        dust = max(dust, thresholds.WHOLE_DUST * abs(beta[k]))
    for k in range(len(beta)):
        for end in (dual[0][k], dual[1][k], 0.0):
            if 0 < abs(beta[k] - end) < min(dust, (dual[1][k] - dual[0][k]) * np.sqrt(thresholds.WHOLE_DUST)):
                move(rows, dual, beta, slopes, k, end)


@inner
def find_intercepts(dual: Any, beta: Array, slopes: Array, intercepts: Array) -> None:
    """For each group, the middle of the b that its rows allow, or the one end that they set."""
    low, high, _, groups, sums = dual
    for group in range(sums):
        least, most = -np.inf, np.inf
        for k in range(len(beta)):
            if groups[k] == group:
                least = max(least, slopes[k]) if beta[k] < high[k] else least
                most = min(most, slopes[k]) if beta[k] > low[k] else most
        least = least if least > -np.inf else most if most < np.inf else 0.0
        intercepts[group] = (least + most) / 2 if most < np.inf else least


@inner
def _share_among_twins(rows: Any, dual: Any, beta: Array, slopes: Array, intercepts: Array, unit: float) -> None:
    """Equal rows get equal shares of their boxes, so that the support vectors do not depend on the rows' order."""
    (K, _, _), (low, high, curvatures, groups, sums) = rows, dual
    near, size = np.empty(len(beta), np.int64), 0
    for k in range(len(beta)):  # Only rows on the margin can differ, and under a curved loss none can.
        level = intercepts[groups[k]] if sums else 0.0
        if not curvatures[k] and abs(slopes[k] - level) <= thresholds.SAME_SLOPE * unit:
            near[size], size = k, size + 1
    twins, diagonal = np.empty(size, np.int64), np.empty(size)
    for at in range(size):
        diagonal[at] = K[near[at], near[at]]
    for first in range(size):
        i = near[first]
        if i < 0 or beta[i] == 0:
            continue
        entries, count, total, room = K[slot_of(*rows, i)], 0, 0.0, 0.0
        for other in range(size):
            j = near[other]
            same = j >= 0 and entries[i] + diagonal[other] - 2 * entries[j] <= thresholds.SAME_POINT * entries[i]
            if same and (low[i] == 0) == (low[j] == 0) and (high[i] == 0) == (high[j] == 0):
                twins[count], near[other] = j, -1
                count, total, room = count + 1, total + beta[j], room + high[j] - low[j]
        full = True
        for j in twins[:count]:
            full &= beta[j] == (high[j] if total > 0 else low[j])
        for j in twins[: count if count > 1 and not full else 0]:
            beta[j] = min(max(total * ((high[j] - low[j]) / room), low[j]), high[j])


@compiled
def solve_tasks(
    blocks: Any, tasks: Any, dual: Any, found: Any, numbers: tuple[int, int], buffer: Array, tol: float, unit: float
) -> None:
    """That range of a Stack's tasks. ``found`` holds their β, which is the start, their intercepts, and which ended.

    Each task's rows up to its edge have their places in the first of the ``blocks``, and the others in the second.
    """
    (starts, all_places, edges, targets, totals), (all_beta, intercepts, finished) = tasks, found
    low, high, curvatures, groups, sums = dual
    for task in range(numbers[0], numbers[1]):
        start, end = starts[task], starts[task + 1]
        count, places, beta, slopes = end - start, all_places[start:end], all_beta[start:end], targets[start:end].copy()
        everyone, source = count == len(blocks[0]), (blocks, places, edges[task])
        for k in range(count):
            everyone &= places[k] == k
        rows = (blocks[0], places, source) if everyone else empty_rows(buffer, source)
        own = low[start:end], high[start:end], curvatures[start:end], groups[start:end], sums
        for k in range(count):
            value, beta[k] = beta[k], 0.0
            if value != 0:
                move(rows, own, beta, slopes, k, value)
        finished[task] = solve(rows, own, totals[task], beta, slopes, tol, unit)
        find_intercepts(own, beta, slopes, intercepts[task])
        _share_among_twins(rows, own, beta, slopes, intercepts[task], unit)


@compiled
def leave_out(
    rows: Any, dual: Any, optimum: Any, folds: Any, tol: float, unit: float, residuals: Array, intercepts: Array
) -> Array:
    """Solve without each fold in turn, from the ``optimum``: β and the slopes, which a fold of no rows updates.

    ``folds`` holds their rows end to end, where each starts, and each one's totals. A fold's rows get their
    ``residuals`` target − w·φ, and the fold its ``intercepts``. Returns whether each ended within the work allowed.
    """
    (members, starts, totals), (low, high, curvatures, groups, sums) = folds, dual
    finished = np.empty(len(totals), np.bool_)
    for fold in range(len(totals)):
        left_out = members[starts[fold] : starts[fold + 1]]
        beta, slopes = (optimum[0].copy(), optimum[1].copy()) if len(left_out) else optimum
        own = low.copy(), high.copy(), curvatures, groups, sums
        for row in left_out:
            if beta[row] != 0:
                move(rows, own, beta, slopes, row, 0.0)
            own[0][row] = own[1][row] = 0.0
        finished[fold] = solve(rows, own, totals[fold], beta, slopes, tol, unit)
        find_intercepts(own, beta, slopes, intercepts[fold])
        for row in left_out:
            residuals[row] = slopes[row]
    return finished
