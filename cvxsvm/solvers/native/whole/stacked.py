"""The tasks of a Stack, on one kernel matrix and in one compiled call."""

import threading
from dataclasses import dataclass
from typing import Any

import numpy as np

from cvxsvm.arrays import Array
from cvxsvm.data.gram import Blocks, Gram, KernelGram, LinearGram
from cvxsvm.data.gram.tiles import ENTRY_OVERHEAD
from cvxsvm.losses import Kind
from cvxsvm.multiclass import REST
from cvxsvm.options import Options
from cvxsvm.problem import Problem
from cvxsvm.solution import Solution
from cvxsvm.solvers.native import thresholds
from cvxsvm.stack import Stack
from cvxsvm.task import Task
from cvxsvm.threads import cores, in_parallel, slices
from cvxsvm.verifier.intercept import intercept_and_split

_MATRIX_BYTES = 16  # For each entry: the matrix, and as much again for the rows that a task gathers from it.
_ROW_BYTES = 200  # For each row of each task, in the arrays of a Stack, its solver and its bounds.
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
    return on_the_models_scale(stack, decisions, splits, solved.coefficients)


def on_the_models_scale(task: Task, decisions: Array, splits: Any, coefficients: Array) -> Array:
    """A ν classifier's f is divided by its ρ, and is NaN where that has vanished."""
    if task.loss.kind is not Kind.CLASSES or not task.loss.has_totals:
        return decisions
    sizes = task.summed(np.abs(coefficients)) * task.gram.diagonal.mean()
    return decisions / np.where(-splits > thresholds.VANISHED * sizes, -splits, np.nan)


def has_every_class(problem: Problem, costs: Array) -> bool:
    """Whether a fold with these costs leaves each task both its sides."""
    return np.count_nonzero(np.bincount(problem.codes, costs)) == np.count_nonzero(
        np.bincount(problem.codes, problem.costs)
    )


def suits(problem: Problem, options: Options, *, folds: bool = False) -> bool:
    """Whether the whole matrix costs less than the calls that it saves, in one fit or in those of its ``folds``."""
    gram = problem.gram
    rows = len(gram) if folds else int(np.count_nonzero(problem.costs))  # Folds keep every row.
    if not problem.plain or problem.C == np.inf or rows > thresholds.STACKED_ROWS:
        return False
    if not thresholds.BLACKBOARD < rows * len(problem.pairs) <= thresholds.STACKED_CELLS:
        return False
    if isinstance(gram, KernelGram):
        entry = gram.width + ENTRY_OVERHEAD
        few = thresholds.KEPT_ROWS if gram.width >= thresholds.FAIRLY_WIDE else thresholds.STACKED_NARROW
    else:  # Newton's method on w takes many rows at a step, where SMO takes two.
        entry = min(problem.X.shape[1], problem.X.size / rows * thresholds.SPARSE_COST) + thresholds.LINEAR_ENTRY
        few, largest = 0, problem.largest_task
        curved = problem.loss.curvatures(np.ones(1)) is not None  # Then most rows are free.
        if largest > (thresholds.STACKED_CURVED if curved else thresholds.STACKED_LINEAR):
            return False
    saved = thresholds.WORK_OF_A_TASK * len(problem.pairs) * (thresholds.FOLDS_WORTH if folds else 1)
    return ((rows <= few and not folds) or rows**2 * entry <= saved) and _MATRIX_BYTES * rows**2 <= options.memory


def suits_pairs(problem: Problem, options: Options) -> bool:
    """Whether its one-vs-one tasks are best solved on each class's own block of K, and one between two at a time."""
    gram, largest = problem.gram, problem.largest_task
    if len(problem.pairs) == 1 or problem.pairs[0, 0] == REST or not problem.plain or problem.C == np.inf:
        return False
    if not isinstance(gram, KernelGram) or len(gram.own) < thresholds.REPEATED_SHARE * len(gram):
        return False
    sizes = np.bincount(problem.codes[problem.costs > 0])
    entries = sizes @ sizes + cores() * thresholds.PAIR_ENTRIES * largest**2
    needed = np.float64().itemsize * entries + _ROW_BYTES * sizes.sum() * (np.count_nonzero(sizes) - 1)
    fits = largest <= thresholds.LARGEST_PAIR and needed <= options.memory
    return bool(fits and sizes.sum() * len(problem.pairs) > thresholds.BLACKBOARD)


def matrix_of(gram: Gram) -> Array:
    """It may lie in this thread's workspace, and so lasts only until the next is asked for."""
    count = len(gram)
    rows = np.arange(count)
    if count > thresholds.KEPT_ROWS:
        return gram.block(rows, rows)
    if len(getattr(_local, "workspace", ())) < count**2:
        _local.workspace = np.empty(count**2)
    return gram.block(rows, rows, out=_local.workspace[: count**2].reshape(count, count))


def dual_of(task: Task) -> tuple[Array, Array, Array, Array, int]:
    """As the compiled loops take it."""
    curvatures = np.zeros(len(task)) if task.curvatures is None else task.curvatures
    return *task.box, curvatures, task.sums.groups, len(task.sums)


class StackSolver:
    """Fills in ``solved``. Each task's rows up to its edge have their ``places`` in a first block, and so on."""

    def __init__(
        self, stack: Stack, places: Array, edges: Array, tol: float, unit: float, start: Array | None = None
    ) -> None:
        beta = np.zeros(len(stack)) if start is None else np.clip(start, *stack.box)
        self.solved = Solved(beta, np.zeros(stack.sums.totals.shape), np.zeros(stack.count, dtype=bool))
        self.tasks = stack.starts, places, edges, np.array(stack.targets), stack.sums.totals
        self.dual, self.tol, self.unit = dual_of(stack), tol, unit
        self.entries, self.local = int((stack.starts[1:] - stack.starts[:-1]).max()) ** 2, threading.local()

    def solve(self, blocks: Blocks, first: int, last: int) -> None:
        from cvxsvm.solvers.native.whole.loops import solve_tasks

        if not hasattr(self.local, "buffer"):  # For a task's own rows, as it comes to need them.
            self.local.buffer = np.empty(self.entries)
        found = self.solved.coefficients, self.solved.intercepts, self.solved.finished
        solve_tasks(tuple(blocks), self.tasks, self.dual, found, (first, last), self.local.buffer, self.tol, self.unit)


def solve_stack(stack: Stack, matrix: Array, tol: float, options: Options, start: Array | None = None) -> Solved:
    sizes = stack.starts[1:] - stack.starts[:-1]
    solver = StackSolver(stack, stack.points, sizes, tol, typical_size(stack, matrix), start)

    def solve(piece: slice) -> None:
        if not options.expired:
            solver.solve(Blocks.whole(matrix), piece.start, piece.stop)

    # A task's work goes with the square of its rows. Pieces let the threads share it, and the clock be seen.
    pieces = min(len(stack) ** 2 // stack.count // thresholds.STACKED_PIECE, thresholds.PIECES_PER_CORE * cores())
    if pieces > 1:
        in_parallel(solve, slices(stack.count, -(-stack.count // pieces)), options.cancelled)
    else:
        solve(slice(0, stack.count))
    return solver.solved


def typical_size(task: Task, matrix: Array) -> float:
    """Of f."""
    if task.loss.has_margins:
        return 1.0
    spread = float(np.abs(task.targets - task.targets.mean()).mean())
    return spread or float(task.bounds.mean() * matrix.diagonal().mean())
