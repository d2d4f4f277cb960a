"""A small problem, whose tasks are solved and certified together. Each one's result is written out when it is read."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from cvxsvm.known_formulations import main_dual
from cvxsvm.model import Model, SupportVectors
from cvxsvm.options import Options
from cvxsvm.problem import Problem
from cvxsvm.solution import Solution
from cvxsvm.solvers.native.whole.stacked import matrix_of, solve_stack
from cvxsvm.solvers.run import NATIVE, OPTIMAL, Run
from cvxsvm.verifier import support, verdict
from cvxsvm.verifier.delivery import StackedPredictions
from cvxsvm.verifier.separability import from_answer
from cvxsvm.verifier.stacked import StackedBounds, stacked_bounds, takes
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
        checks = () if self.predictions is None else (self.predictions.check(number),)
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


def solve_together(problem: Problem, options: Options) -> Together:
    started, stack = time.perf_counter(), problem.stack()
    matrix = matrix_of(stack.gram)
    solved = solve_stack(stack, matrix, options.tol, options)
    if not takes(stack):
        return Together(None, [False] * stack.count, [solved.solution(stack, at) for at in range(stack.count)])
    bounds = stacked_bounds(stack, matrix, solved.coefficients, solved.intercepts, options.tol)
    tasks, settled = (
        StackedTasks(bounds, len(problem.codes), (time.perf_counter() - started) / stack.count),
        bounds.holding,
    )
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


def _model(problem: Problem, bounds: StackedBounds) -> tuple[Model, SupportVectors]:
    scales, intercepts = bounds.scales, bounds.scales * bounds.intercepts
    rows = SupportVectors.of_table(bounds.table * scales, bounds.used, problem.codes)
    if not problem.linear:
        return model_for(problem, intercepts, rows.fields(problem.X, problem.kernel)), rows
    weights = np.ascontiguousarray((bounds.weights * scales).T)
    if problem.gram.centre is not None and problem.gram.centre.any():
        intercepts -= list(map(problem.gram.offset, weights))
    return model_for(problem, intercepts, {"weights": weights}), rows
