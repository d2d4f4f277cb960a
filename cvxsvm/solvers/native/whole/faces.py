"""Newton steps on the free rows, compiled. They end SMO's long tail, and do not mind the conditioning."""

from typing import Any

import numpy as np

from cvxsvm.arrays import Array
from cvxsvm.solvers.native.compiling import borrowing, inner
from cvxsvm.solvers.native.loops import slot_of
from cvxsvm.solvers.native.thresholds import FACE_RIDGE


@borrowing
def move(rows: Any, dual: Any, beta: Array, slopes: Array, row: int, value: float) -> None:
    """Set one β, and keep the slopes up to date."""
    change, entries, curvatures = value - beta[row], rows[0][slot_of(*rows, row)], dual[2]
    beta[row] = value
    slopes[row] -= change * curvatures[row]
    for k in range(len(slopes)):
        slopes[k] -= change * entries[k]


@inner
def optimise_face(rows: Any, dual: Any, beta: Array, slopes: Array, free: Array) -> float:
    """Go to the optimum over ``free``. A row that meets its box on the way stays there. Returns the work done."""
    low, high, _, groups, sums = dual
    size, live = len(free), np.arange(len(free))
    factor, values, gradient = _factor(rows, dual, free), np.empty(size), np.empty(size)
    members, work = np.zeros((sums, size)), size**3 / 6 + size * len(beta)
    for at in range(size):
        values[at], gradient[at] = beta[free[at]], slopes[free[at]]
        if sums:
            members[groups[free[at]], at] = 1.0
    while size:
        step = _newton_step(factor, gradient, members, size)
        length, blocker, work = 1.0, -1, work + (2 + sums) * size**2
        for at in range(size):
            room = (high if step[at] > 0 else low)[free[live[at]]] - values[live[at]]
            if abs(room) < length * abs(step[at]):
                length, blocker = room / step[at], at
        for at in range(size):
            row = free[live[at]]
            values[live[at]] = min(max(values[live[at]] + length * step[at], low[row]), high[row])
            gradient[at] *= 1 - length  # Apart from a constant in each group, which no step feels.
        if blocker < 0:
            break
        values[live[blocker]] = (high if step[blocker] > 0 else low)[free[live[blocker]]]
        _delete(factor, blocker, size)
        size -= 1
        for at in range(blocker, size):
            live[at], gradient[at] = live[at + 1], gradient[at + 1]
            for group in range(sums):
                members[group, at] = members[group, at + 1]
    for at in range(len(free)):
        move(rows, dual, beta, slopes, free[at], values[at])
    return work


@inner
def _factor(rows: Any, dual: Any, free: Array) -> Array:
    """U with UᵀU = K + diag d. A constant in each group makes it definite, and changes no step that keeps the sums."""
    _, _, curvatures, groups, sums = dual
    size, level = len(free), 0.0
    factor = np.empty((size, size))
    for at in range(size):
        level += rows[0][slot_of(*rows, free[at]), free[at]] / size
    for i in range(size):
        entries, line = rows[0][slot_of(*rows, free[i])], factor[i, i:]
        for k in range(size - i):
            line[k] = entries[free[i + k]] + (level if sums and groups[free[i]] == groups[free[i + k]] else 0.0)
        ridge = FACE_RIDGE * (line[0] + level) + 1e-300
        line[0] += curvatures[free[i]] + ridge
        for j in range(0, i - i % 4, 4):  # Four rows at a time, as storing the line takes longer than the products.
            a, b, c, d = factor[j, i:], factor[j + 1, i:], factor[j + 2, i:], factor[j + 3, i:]
            of_a, of_b, of_c, of_d = a[0], b[0], c[0], d[0]
            for k in range(size - i):
                line[k] -= of_a * a[k] + of_b * b[k] + of_c * c[k] + of_d * d[k]
        for j in range(i - i % 4, i):
            above = factor[j, i:]
            multiple = above[0]
            for k in range(size - i):
                line[k] -= multiple * above[k]
        line[0] = max(line[0], ridge)
        root = np.sqrt(line[0])
        for k in range(size - i):
            line[k] /= root
    return factor


@inner
def _newton_step(factor: Array, gradient: Array, members: Array, size: int) -> Array:
    """The step that levels the gradient within each group, and keeps each group's sum."""
    step, normals = _forward(factor, gradient, size), np.empty((len(members), size))
    for group in range(len(members)):  # Between the two triangular solves, the sums are directions to take out.
        normal = _forward(factor, members[group], size)
        for other in range(group):
            _take_out(normal, normals[other])
        _take_out(step, normal)
        for at in range(size):
            normals[group, at] = normal[at]
    for i in range(size - 1, -1, -1):
        line, known, total = factor[i, i + 1 : size], step[i + 1 :], step[i]
        for k in range(len(line)):
            total -= line[k] * known[k]
        step[i] = total / factor[i, i]
    for group in range(len(members)):  # Once more, for what rounding left.
        _take_out(step, members[group, :size])
    return step


@inner
def _forward(factor: Array, right: Array, size: int) -> Array:
    solution = right[:size].copy()
    for i in range(size):
        solution[i] /= factor[i, i]
        line, rest, multiple = factor[i, i + 1 : size], solution[i + 1 :], solution[i]
        for k in range(len(line)):
            rest[k] -= multiple * line[k]
    return solution


@inner
def _take_out(vector: Array, direction: Array) -> None:
    along = squared = 0.0
    for k in range(len(vector)):
        along, squared = along + vector[k] * direction[k], squared + direction[k] ** 2
    for k in range(len(vector) if squared else 0):
        vector[k] -= along / squared * direction[k]


@inner
def _delete(factor: Array, column: int, size: int) -> None:
    """The factor without that row and column. Givens rotations make it triangular again."""
    for i in range(size):
        line = factor[i, max(i - 1, column) : size]
        for k in range(len(line) - 1):
            line[k] = line[k + 1]
    for i in range(column, size - 1):
        upper, lower = factor[i, i : size - 1], factor[i + 1, i : size - 1]
        length = np.sqrt(upper[0] ** 2 + lower[0] ** 2)
        cosine, sine = upper[0] / length, lower[0] / length
        for k in range(len(upper)):
            upper[k], lower[k] = cosine * upper[k] + sine * lower[k], cosine * lower[k] - sine * upper[k]
