"""The bounds of all a Stack's tasks at once, by the same formulas as for one.

Every other check of such an answer is a part of its gap, or a condition of its lower bound. So a small gap settles the
verdict, and a task's whole certificate is written out only when someone reads it.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from cvxsvm.arrays import Array
from cvxsvm.data.gram import Gram, KernelGram, LinearGram, MatrixGram, Measures
from cvxsvm.losses import Kind
from cvxsvm.solution import Solution
from cvxsvm.stack import Stack
from cvxsvm.task import Task
from cvxsvm.verifier import constraints
from cvxsvm.verifier.bounds import lower_bound, relative_gap, upper_bound
from cvxsvm.verifier.certificate import Certificate
from cvxsvm.verifier.certifying import judged
from cvxsvm.verifier.intercept import intercept_and_split
from cvxsvm.verifier.point import Point, residual_errors

_ROOM = 1 / 2  # Of the tolerance. The parts of the gap are rounded apart from it, and must hold too.
_FEW_TASKS, _FEW_CELLS = 20, 20_000  # Up to either, a dense product is quicker than a sparse one.
_NO_ROWS = np.zeros(0, dtype=int)


@dataclass(frozen=True, eq=False, kw_only=True)
class StackedBounds:
    """It holds none of the user's rows. ``weights`` and the arrays of ``measures`` have a column for each task."""

    stack: Stack
    coefficients: Array
    table: Array  # The coefficients, with a line for each of the user's rows.
    weights: Array
    intercepts: Array
    splits: Array
    measures: Measures
    lower: list[float]
    upper: list[float]
    gaps: list[float]
    tol: float

    @property
    def used(self) -> Array:
        return self.stack.used

    @cached_property
    def scales(self) -> Array:
        """Each task's model's f over its own."""
        return np.array(list(map(self.stack.loss.decision_scale, self.splits.tolist())))

    @property
    def holding(self) -> list[bool]:
        return [gap <= _ROOM * self.tol for gap in self.gaps]

    def solution(self, number: int) -> Solution:
        stack, rows = self.stack, self.stack.part(number)
        own = self.coefficients[rows]
        weights = self.weights[:, number].copy() if isinstance(stack.gram, LinearGram) else own.copy()
        multipliers = stack.signs[rows] * own + 0.0
        return Solution(weights, float(self.intercepts[number]), multipliers, split=float(self.splits[number]))

    @np.errstate(all="ignore")
    def certificate(self, number: int) -> tuple[Task, Certificate]:
        """From the measures that were taken. The task has no rows of data."""
        task, solution, taken = self.stack.task(number, self.stack.gram), self.solution(number), self.measures
        points = self.stack.points[self.stack.part(number)]
        sizes: Any = taken.primal, taken.primal_error, taken.dual, taken.dual_error, taken.distance
        own = taken.scores[points, number], taken.score_errors[points, number]
        measures = Measures(*own, *(float(size[number]) for size in sizes))
        coefficients, terms = self.coefficients[self.stack.part(number)], constraints.dual_terms(task, solution)
        point = Point(
            task, solution.weights, solution.intercept, solution.split, coefficients, terms, measures, self.tol
        )
        vars(point).update(lower=self.lower[number], zero_scale=0.0)
        return task, judged(point, solution, upper=self.upper[number])


def takes(stack: Stack) -> bool:
    """An outlier's boundary is moved, and a kernel that was centred or mended has a check of its own."""
    return stack.loss.kind is not Kind.OUTLIERS and stack.gram.drift(np.zeros(len(stack.gram))) is None


@np.errstate(all="ignore")
def stacked_bounds(stack: Stack, matrix: Array, coefficients: Array, intercepts: Array, tol: float) -> StackedBounds:
    """``matrix`` is the gram's own, whole. ``intercepts`` has a line for each task."""
    gram, coefficients = stack.gram, np.minimum(np.maximum(coefficients, stack.box[0]), stack.box[1])
    table = stack.table(coefficients)
    weights = gram.combine(table)
    if isinstance(gram, KernelGram):
        measures = gram.measure_each(table, _product(matrix, table))
    else:
        measures = gram.measure(weights, table, 0.0)
    b, splits = (np.zeros(stack.count) + each for each in intercept_and_split(list(intercepts.T)))
    own_b, own_splits = b[stack.numbers], splits[stack.numbers]
    residuals = stack.targets - (measures.scores.ravel()[stack.cells] + own_b) - stack.signs * own_splits
    errors = residual_errors(stack, measures.score_errors.ravel()[stack.cells], own_b, own_splits)
    upper = upper_bound(stack, measures.primal + measures.primal_error, residuals, intercepts, errors)
    lower = lower_bound(stack, coefficients, measures.dual + measures.dual_error, stack.sums)
    return StackedBounds(
        stack=stack.with_gram(_without_rows(gram)),
        coefficients=coefficients,
        table=table,
        weights=weights,
        intercepts=b,
        splits=splits,
        measures=measures,
        lower=lower,
        upper=upper,
        gaps=list(map(relative_gap, lower, upper)),
        tol=tol,
    )


def _product(matrix: Array, table: Array) -> Array:
    if table.shape[1] <= _FEW_TASKS or table.size < _FEW_CELLS:
        return matrix @ table
    return np.ascontiguousarray((sparse.csr_array(table.T) @ matrix).T)  # Each row is in few of many tasks.


def _without_rows(gram: Gram) -> Gram:
    return gram.subset(_NO_ROWS) if isinstance(gram, LinearGram) else _NO_KERNEL


_NO_KERNEL = MatrixGram.of(np.zeros((0, 0)))
