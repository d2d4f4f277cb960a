"""The tasks of a Stack, on one kernel matrix and in one compiled call."""

from __future__ import annotations

import threading
from dataclasses import dataclass

import numpy as np

from cvxsvm.arrays import Array
from cvxsvm.data.gram import Gram, KernelGram, LinearGram
from cvxsvm.data.gram.tiles import ENTRY_OVERHEAD
from cvxsvm.losses import Kind
from cvxsvm.options import Options
from cvxsvm.problem import Problem
from cvxsvm.solution import Solution
from cvxsvm.solvers.native import thresholds
from cvxsvm.stack import Stack
from cvxsvm.task import Task
from cvxsvm.threads import cores, in_parallel, slices
from cvxsvm.verifier.intercept import intercept_and_split

_MATRIX_BYTES = 16  # For each entry: the matrix, and as much again for the rows that a task gathers from it.
_local = threading.local()


@dataclass(frozen=True, eq=False)
class Solved:
    coefficients: Array  # β
    intercepts: Array  # A line for each task.
    finished: Array  # Whether each ended within the work that was allowed.

    def solution(self, stack: Stack, number: int) -> Solution | None:
        """Its b is left to the verifier. None if it is no answer yet."""
        rows = stack.part(number)
        own = self.coefficients[rows]
        if not (self.finished[number] and np.isfinite(own).all()):
            return None
        linear = isinstance(stack.gram, LinearGram)
        weights = stack.gram.combine(np.bincount(stack.points[rows], own, len(stack.gram))) if linear else own
        return Solution(weights, 0.0, stack.signs[rows] * own + 0.0)


def fold_decisions(stack: Stack, matrix: Array, solved: Solved, rows: Array) -> Array:
    """Each task's f on the model's scale, for those of the gram's ``rows``. It is NaN where a ν leaves no model."""
    intercepts, splits = intercept_and_split(list(solved.intercepts.T))
    decisions = matrix[rows] @ stack.table(solved.coefficients) + intercepts
    if stack.loss.kind is not Kind.CLASSES or not stack.loss.has_totals:
        return decisions
    sizes = stack.summed(np.abs(solved.coefficients)) * matrix.diagonal().mean()
    return decisions / np.where(-splits > thresholds.VANISHED * sizes, -splits, np.nan)


def has_every_class(problem: Problem, costs: Array) -> bool:
    """Whether a fold with these costs leaves each task both its sides."""
    return np.count_nonzero(np.bincount(problem.codes, costs)) == np.count_nonzero(
        np.bincount(problem.codes, problem.costs)
    )


def suits(problem: Problem, options: Options, solves: int = 1) -> bool:
    """Whether the whole matrix costs less than the calls that it saves, in so many ``solves`` of each task."""
    gram = problem.gram
    rows = int(np.count_nonzero(problem.costs)) if solves == 1 else len(gram)  # Folds keep every row.
    if not problem.plain or problem.C == np.inf or rows > thresholds.STACKED_ROWS:
        return False
    if rows * len(problem.pairs) <= thresholds.BLACKBOARD:
        return False
    if isinstance(gram, KernelGram):
        entry = gram.width + ENTRY_OVERHEAD
    else:  # Newton's method on w takes many rows at a step, where SMO takes two.
        entry = min(problem.X.shape[1], problem.X.size / rows * thresholds.SPARSE_COST) + thresholds.LINEAR_ENTRY
    saved = thresholds.WORK_OF_A_TASK * len(problem.pairs) * solves
    return rows**2 * entry <= saved and _MATRIX_BYTES * rows**2 <= options.memory


def matrix_of(gram: Gram) -> Array:
    """It may lie in this thread's workspace, and so lasts only until the next is asked for."""
    count = len(gram)
    rows = np.arange(count)
    if count > thresholds.KEPT_ROWS:
        return gram.block(rows, rows)
    if len(getattr(_local, "workspace", ())) < count**2:
        _local.workspace = np.empty(count**2)
    return gram.block(rows, rows, out=_local.workspace[: count**2].reshape(count, count))


def solve_stack(stack: Stack, matrix: Array, tol: float, options: Options, start: Array | None = None) -> Solved:
    from cvxsvm.solvers.native.whole.loops import solve_tasks

    (low, high), sums = stack.box, stack.sums
    curvatures = np.zeros(len(stack)) if stack.curvatures is None else stack.curvatures
    solved = Solved(
        np.zeros(len(stack)) if start is None else np.clip(start, low, high),
        np.zeros(sums.totals.shape),
        np.zeros(stack.count, dtype=bool),
    )
    dual, unit = (low, high, curvatures, sums.groups, len(sums)), typical_size(stack, matrix)
    tasks = stack.starts, stack.points, np.array(stack.targets), sums.totals

    def solve(piece: slice) -> None:
        if not options.expired:
            found = solved.coefficients, solved.intercepts, solved.finished
            solve_tasks(matrix, tasks, dual, found, piece.start, piece.stop, tol, unit)

    # A task's work goes with the square of its rows. Pieces let the threads share it, and the clock be seen.
    pieces = min(len(stack) ** 2 // stack.count // thresholds.STACKED_PIECE, thresholds.PIECES_PER_CORE * cores())
    if pieces > 1:
        in_parallel(solve, slices(stack.count, -(-stack.count // pieces)), options.cancelled)
    else:
        solve(slice(0, stack.count))
    return solved


def typical_size(task: Task, matrix: Array) -> float:
    """Of f."""
    if task.loss.has_margins:
        return 1.0
    spread = float(np.abs(task.targets - task.targets.mean()).mean())
    return spread or float(task.bounds.mean() * matrix.diagonal().mean())
