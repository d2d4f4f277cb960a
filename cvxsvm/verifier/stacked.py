"""The bounds of all a Stack's tasks at once, by the same formulas as for one.

Every other check of such an answer is a part of its gap, or a condition of its lower bound. So a small gap settles the
verdict, and a task's whole certificate is written out only when someone reads it.
"""

from dataclasses import dataclass, replace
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
from cvxsvm.verifier.point import Point, boundary_shift, residual_errors

_ROOM = 1 / 2  # Of the tolerance. The parts of the gap are rounded apart from it, and must hold too.
_FEW_TASKS, _FEW_CELLS = 20, 20_000  # Up to either, a dense product is quicker than a sparse one.
_NO_ROWS = np.zeros(0, dtype=int)


@dataclass(frozen=True, eq=False, kw_only=True)
class StackedBounds:
    """It holds none of the user's rows. ``measures`` has scores for the stack's rows, and norms for each task."""

    stack: Stack
    coefficients: Array
    weights: Array | None  # Under the linear kernel, a column for each task.
    intercepts: Array
    splits: Array
    measures: Measures
    lower: list[float]
    upper: list[float]
    gaps: list[float]
    tol: float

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
        weights = own.copy() if self.weights is None else self.weights[:, number].copy()
        multipliers = stack.signs[rows] * own + 0.0
        return Solution(weights, float(self.intercepts[number]), multipliers, split=float(self.splits[number]))

    @np.errstate(all="ignore")
    def certificate(self, number: int) -> tuple[Task, Certificate]:
        """From the measures that were taken. The task has no rows of data."""
        task, solution, taken = self.stack.task(number, self.stack.gram), self.solution(number), self.measures
        rows = self.stack.part(number)
        sizes: Any = taken.primal, taken.primal_error, taken.dual, taken.dual_error, taken.distance
        own = taken.scores[rows].copy(), taken.score_errors[rows]
        measures = Measures(*own, *(float(size[number]) for size in sizes))
        coefficients, terms = self.coefficients[rows], constraints.Terms(task.sums)
        point = Point(
            task, solution.weights, solution.intercept, solution.split, coefficients, terms, measures, self.tol
        )
        vars(point).update(lower=self.lower[number], zero_scale=0.0)
        return task, judged(point, solution, upper=self.upper[number])


def takes(stack: Stack) -> bool:
    """A sphere's model is in other terms, and a kernel that was centred or mended has a check of its own."""
    return not stack.loss.is_sphere and stack.gram.drift(np.zeros(len(stack.gram))) is None


@np.errstate(all="ignore")
def scores_on(stack: Stack, matrix: Array, coefficients: Array) -> Array | None:
    """Kβ for each task, from the gram's whole ``matrix``. None under the linear kernel, which is measured by its w."""
    if isinstance(stack.gram, LinearGram):
        return None
    table = stack.table(coefficients)
    if stack.count <= _FEW_TASKS or table.size < _FEW_CELLS:
        return (matrix @ table).ravel()[stack.cells]
    return (sparse.csr_array(table.T) @ matrix)[stack.numbers, stack.points]  # Each row is in few of many tasks.


@np.errstate(all="ignore")
def stacked_bounds(
    stack: Stack, coefficients: Array, intercepts: Array, scores: Array | None, tol: float
) -> StackedBounds:
    """``intercepts`` has a line for each task. ``scores`` are Kβ from the gram's own entries, never a solver's."""
    coefficients = np.where((stack.box[0] <= coefficients) & (coefficients <= stack.box[1]), coefficients, np.nan)
    weights, measures = _measured(stack, coefficients, scores)
    b, splits = (np.zeros(stack.count) + each for each in intercept_and_split(list(intercepts.T)))
    own_b, own_splits = b[stack.numbers], splits[stack.numbers]
    residuals = stack.targets - (measures.scores + own_b) - stack.signs * own_splits
    errors = residual_errors(stack, measures.score_errors, own_b, own_splits)
    if stack.loss.kind is Kind.OUTLIERS:  # There is one task.
        b += boundary_shift(stack, coefficients, residuals, errors)
        intercepts, residuals = b[:, None], stack.targets - (measures.scores + b)
    upper = upper_bound(stack, measures.primal + measures.primal_error, residuals, intercepts, errors)
    lower = lower_bound(stack, coefficients, measures.dual + measures.dual_error, stack.sums)
    return StackedBounds(
        stack=stack.with_gram(_without_rows(stack.gram)),
        coefficients=coefficients,
        weights=weights,
        intercepts=b,
        splits=splits,
        measures=measures,
        lower=lower,
        upper=upper,
        gaps=list(map(relative_gap, lower, upper)),
        tol=tol,
    )


def _measured(stack: Stack, coefficients: Array, scores: Array | None) -> tuple[Array | None, Measures]:
    gram = stack.gram
    if not isinstance(gram, KernelGram):
        weights = gram.combine(table := stack.table(coefficients))
        taken, cells = gram.measure(weights, table, 0.0), stack.cells
        return weights, replace(
            taken, scores=taken.scores.ravel()[cells], score_errors=taken.score_errors.ravel()[cells]
        )
    assert scores is not None
    errors = gram.score_errors(stack.points, coefficients, lambda left, right: stack.dot(left, right)[stack.numbers])
    norms = stack.dot(coefficients, scores), stack.dot(np.abs(coefficients), errors)
    return None, Measures(scores, errors, *norms, *norms, np.zeros(stack.count))  # type: ignore[arg-type]


def _without_rows(gram: Gram) -> Gram:
    return gram.subset(_NO_ROWS) if isinstance(gram, LinearGram) else _NO_KERNEL


_NO_KERNEL = MatrixGram.of(np.zeros((0, 0)))
