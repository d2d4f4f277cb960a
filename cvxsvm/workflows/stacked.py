"""A small problem, whose tasks are solved and certified together. Each one's result is written out when it is read."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from cvxsvm.arrays import Array
from cvxsvm.data.gram import ClassBlocks
from cvxsvm.known_formulations import main_dual
from cvxsvm.model import Model, SupportVectors
from cvxsvm.options import Options
from cvxsvm.problem import Problem
from cvxsvm.solution import Solution
from cvxsvm.solvers.native.whole.stacked import Solved, StackSolver, matrix_of, solve_stack, suits, suits_pairs
from cvxsvm.solvers.run import NATIVE, OPTIMAL, Run
from cvxsvm.stack import Stack
from cvxsvm.threads import in_parallel
from cvxsvm.verifier import support, verdict
from cvxsvm.verifier.delivery import StackedPredictions
from cvxsvm.verifier.separability import from_answer
from cvxsvm.verifier.stacked import StackedBounds, scores_on, stacked_bounds, takes
from cvxsvm.workflows.delivery import model_for, training_record
from cvxsvm.workflows.results import Evidence, Summary, TaskResult


@dataclass(eq=False)
class StackedTasks(Sequence[TaskResult]):
    """Like any task's result, it holds no training rows."""

    bounds: StackedBounds
    total_rows: int
    seconds: float  # Of each.
    predictions: StackedPredictions | None = None
    written: dict[int, TaskResult] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.bounds.gaps)

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, slice):
            return tuple(self[number] for number in range(len(self))[key])
        if (number := range(len(self))[key]) not in self.written:
            self.written[number] = self._result(number)
        return self.written[number]

    def _result(self, number: int) -> TaskResult:
        task, certificate = self.bounds.certificate(number)
        run = Run(
            formulation=main_dual(hard=False).name,
            solver=NATIVE,
            status=OPTIMAL,
            value=certificate.upper,
            certificate=certificate,
            seconds=self.seconds,
            rows=task.row_count,
        )
        checks = () if self.predictions is None else self.predictions.checks(number)
        evidence = Evidence(
            verdict=verdict.of_margin([run.verdict], certificate, checks),
            runs=(run,),
            checks=checks,
            certificate=certificate,
            support=support.classify(task, certificate),
        )
        return TaskResult.of(task, self.total_rows, evidence, separability=from_answer(task, certificate))


@dataclass(frozen=True, eq=False)
class Together:
    """Where all the tasks are verified, ``model`` and ``summary`` are set. Otherwise the others go on by themselves."""

    tasks: StackedTasks | None
    settled: list[bool]
    starts: list[Solution | None]  # For each task that is not settled.
    model: Model | None = None
    summary: Summary | None = None


def solve_together(problem: Problem, options: Options) -> Together | None:
    """None where it is quicker to take each task by itself."""
    started, whole = time.perf_counter(), suits(problem, options)
    if not (whole or suits_pairs(problem, options)):
        return None
    stack = Stack.of(problem)
    solved, scores = _on_one_matrix(stack, options) if whole else _pair_by_pair(problem, stack, options)
    if not takes(stack):
        return Together(None, [False] * stack.count, [solved.solution(stack, at) for at in range(stack.count)])
    bounds = stacked_bounds(stack, solved.coefficients, solved.intercepts, scores, options.tol)
    seconds_each = (time.perf_counter() - started) / stack.count
    tasks, settled = StackedTasks(bounds, len(problem.codes), seconds_each), bounds.holding
    if not all(settled):
        return Together(
            tasks, settled, [None if done else solved.solution(stack, at) for at, done in enumerate(settled)]
        )
    model, rows = _model(problem, bounds)
    predictions = StackedPredictions.of(problem, model, bounds)
    if not predictions.hold:  # Then each task says so by itself.
        return Together(tasks, settled, [None] * stack.count)
    summary = Summary(verdict.of_stack(bounds), max(bounds.gaps), sum(bounds.upper), np.ones(stack.count, int), rows)
    model.training.update(training_record(problem, summary.verdict, summary.gap))
    return Together(replace(tasks, predictions=predictions), settled, [], model, summary)


def _on_one_matrix(stack: Stack, options: Options) -> tuple[Solved, Array | None]:
    """The answers, and the scores to judge them by."""
    matrix = matrix_of(stack.gram)
    solved = solve_stack(stack, matrix, options.tol, options)
    return solved, scores_on(stack, matrix, solved.coefficients)


def _pair_by_pair(problem: Problem, stack: Stack, options: Options) -> tuple[Solved, Array]:
    """The same for one-vs-one tasks whose whole matrix would be too large. Each entry is still computed only once."""
    (ordered, order), classes = stack.negatives_first(), ClassBlocks(stack.gram, problem.codes[stack.used])
    negatives = np.add.reduceat(ordered.signs < 0, ordered.starts[:-1])
    solver = StackSolver(ordered, classes.places[ordered.points], negatives, options.tol, unit=1.0)
    found, coefficients, scores = solver.solved, np.zeros(len(stack)), np.zeros(len(stack))

    def solve(number: int) -> None:
        if not options.expired:
            blocks, part = classes.of(*problem.pairs[number]), ordered.part(number)
            solver.solve(blocks, number, number + 1)
            coefficients[order[part]] = found.coefficients[part]
            scores[order[part]] = blocks.across_times(found.coefficients[part])
            options.tell(f"{np.count_nonzero(found.finished):,} of {stack.count:,} tasks done")

    in_parallel(solve, range(stack.count), options.cancelled)
    return replace(found, coefficients=coefficients), scores + classes.own_times(stack.points, coefficients)


def _model(problem: Problem, bounds: StackedBounds) -> tuple[Model, SupportVectors]:
    scales, intercepts = bounds.scales, bounds.scales * bounds.intercepts
    stack, values = bounds.stack, bounds.coefficients * scales[bounds.stack.numbers]
    if stack.loss.copies > 1:  # There is one task, which has all its rows and then all of them again.
        values = values.reshape(stack.loss.copies, -1).sum(axis=0)
    rows = SupportVectors.of(values, stack.rows, stack.starts, problem.codes)
    if bounds.weights is None:
        return model_for(problem, intercepts, rows.fields(problem.X, problem.kernel)), rows
    weights = np.ascontiguousarray((bounds.weights * scales).T)
    if problem.gram.centre is not None and problem.gram.centre.any():
        intercepts -= list(map(problem.gram.offset, weights))
    return model_for(problem, intercepts, {"weights": weights}), rows
