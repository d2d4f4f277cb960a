"""``path``: a warm-started sweep over C, with every point certified."""

from __future__ import annotations

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from cvxsvm.arrays import Array
from cvxsvm.data.gram import LinearGram
from cvxsvm.errors import InputError
from cvxsvm.jobs import run_jobs
from cvxsvm.options import NATIVE_TOL, Options, Progress, positive
from cvxsvm.problem import Problem
from cvxsvm.rewrites.grouping import Grouping
from cvxsvm.solvers import witnesses
from cvxsvm.solvers.native.engine import Native
from cvxsvm.solvers.native.thresholds import TINY
from cvxsvm.solvers.run import NATIVE
from cvxsvm.task import Task
from cvxsvm.verifier import Certificate, verdict, worst_verdict
from cvxsvm.verifier.delivery import as_delivered
from cvxsvm.verifier.separability import from_answer
from cvxsvm.workflows.displayed import Displayed
from cvxsvm.workflows.evidence import Plan
from cvxsvm.workflows.margins import Effort, solve_task

MAX_GRID = 10_000
_DEFAULT_GRID = np.logspace(-2, 3, 21)  # Times the natural C.
_ROWS_FOR_SPREAD, _NO_SPREAD = 200, 1e-40  # A power of ten needs few rows. With less spread, C would be out of range.
# For the C at which the margin turns hard. It is worth more time once the classes are known to be separable.
_IF_SEPARABLE, _IF_UNKNOWN = Effort(tiny=2, least=0.02, share=1 / 2), Effort(tiny=2, least=0.02, share=1 / 20)


@dataclass(frozen=True, eq=False)
class Point:
    C: float
    verdict: str
    objective: float
    gap: float
    margin: float  # 1/‖w‖
    errors: int  # Training rows on the wrong side.
    slack: float  # Σsᵢξᵢ
    weights: Array | None = field(repr=False)
    intercept: float
    support: Array = field(repr=False)  # Rows of the user's data, as are the next two.
    entered: Array = field(repr=False)
    left: Array = field(repr=False)
    multipliers: Array = field(repr=False)  # Of the support vectors.
    bound: int


@dataclass(frozen=True, eq=False)
class TaskPath:
    points: tuple[Point, ...]  # None at all, if the time limit was reached before the task was begun.
    separable: bool | None
    hard_from: float | None  # From this C on, the soft margin is the hard one.


@dataclass(frozen=True, eq=False, repr=False)
class Path(Displayed):
    kind = "path"
    problem: Problem
    tasks: tuple[TaskPath, ...]
    tol: float
    seconds: float

    @property
    def verdict(self) -> str:
        verdicts = (point.verdict for task in self.begun for point in task.points)
        return worst_verdict(verdicts, finished=len(self.begun) == len(self.tasks))

    @cached_property
    def begun(self) -> tuple[TaskPath, ...]:
        return tuple(task for task in self.tasks if task.points)

    @property
    def gap(self) -> float:
        return (
            max(point.gap for task in self.begun for point in task.points)
            if len(self.begun) == len(self.tasks)
            else math.inf
        )

    def _only(self) -> TaskPath:
        if len(self.tasks) > 1:
            raise AttributeError(f"There are {len(self.tasks)} tasks; ask one of them, as in path.tasks[0].points.")
        return self.tasks[0]

    @property
    def points(self) -> tuple[Point, ...]:
        return self._only().points

    @property
    def hard_from(self) -> float | None:
        return self._only().hard_from

    def __repr__(self) -> str:
        return f"<path: {self.verdict}, {len(self.tasks[0].points)} values of C>"


def natural_C(problem: Problem) -> float:
    """The power of ten at which C suits the spread of the rows in feature space."""
    rows = np.flatnonzero(problem.costs)
    rows = rows[:: max(1, len(rows) // _ROWS_FOR_SPREAD)]
    K = problem.gram.block(rows, rows)
    spread = float(np.mean(K.diagonal()) - K.mean()) * float(np.mean(problem.costs[rows]))
    return 10.0 ** round(-math.log10(spread)) if spread > _NO_SPREAD else 1.0


def checked_grid(problem: Problem, name: str, values: Any) -> list[float]:
    grid = [positive(f"Each {name}", value) for value in np.ravel(values).tolist()]
    if not 0 < len(grid) <= MAX_GRID:
        raise InputError(f"Give from 1 to {MAX_GRID:,} values of {name}, not {len(grid):,}.")
    if name == "C":
        for C in (min(grid), max(grid)):
            problem.at(C)
    return grid


def path(
    problem: Problem,
    Cs: Sequence[float] | None = None,
    *,
    tol: float | None = None,
    time_limit: float | None = None,
    progress: Progress | None = None,
) -> Path:
    """Solve at each C in ascending order. By default there are 21, over five decades that suit the data."""
    started = time.perf_counter()
    if not problem.plain:
        raise InputError("A path uses the native engine, which takes no added constraints or penalty.")
    options = Options.start(NATIVE_TOL if tol is None else tol, time_limit, problem.memory, progress=progress)
    if Cs is None:
        Cs = [float(f"{C:.2g}") for C in natural_C(problem) * _DEFAULT_GRID]
    grid = sorted(set(checked_grid(problem, "C", Cs)))
    tasks = run_jobs(
        _sweep, (problem, grid), range(len(problem.pairs)), options, "tasks", unreached=TaskPath((), None, None)
    )
    return Path(problem, tuple(tasks), options.tol, time.perf_counter() - started)


def _sweep(shared: tuple[Problem, list[float]], number: int, options: Options) -> TaskPath:
    (problem, grid), started = shared, time.perf_counter()
    task, points, before = problem.task(number), [], np.zeros(0, dtype=bool)
    hard_from, certificate = None, None
    for C, run in zip(grid, Native(task, reused=True).path(grid, replace(options, progress=None))):
        assert run.certificate is not None
        at_C = task.at(C)
        certificate = as_delivered(at_C, run.certificate)
        points.append(_point(at_C, verdict.of_margin([run.verdict], certificate), certificate, before))
        options.tell(f"C = {C:g} is {points[-1].verdict}")
        before = certificate.multipliers > 0
        if hard_from is None and certificate.holds and not points[-1].bound:
            hard_from = _least_C(task, certificate)
    assert certificate is not None
    separable = from_answer(task, certificate).separable
    if separable is None:
        separable = witnesses.from_twins(task).separable
    hopeful = separable or len(task) <= TINY or isinstance(task.gram, LinearGram)
    if hard_from is None and separable is not False and hopeful and not options.expired:
        effort = (_IF_SEPARABLE if separable else _IF_UNKNOWN).seconds(task, time.perf_counter() - started)
        hard = solve_task(
            task.at(math.inf), len(problem.codes), Plan([NATIVE], []), replace(options.within(effort), progress=None)
        )
        separable = separable or hard.separable
        if hard.certificate is not None and hard.certificate.holds:
            hard_from = _least_C(task, hard.certificate)
    return TaskPath(tuple(points), separable, hard_from if separable else None)


def _least_C(task: Task, hard: Certificate) -> float:
    """Equal rows may share their λ in any way, and sharing it by weight needs the least C."""
    twins = Grouping.of_twins(task)
    return float(np.max(twins.summed(hard.multipliers) / twins.summed(task.costs)))


def _point(task: Task, verdict: str, certificate: Certificate, before: Array) -> Point:
    now = certificate.multipliers > 0
    before = before if len(before) else np.zeros(len(now), dtype=bool)
    return Point(
        task.C,
        verdict,
        certificate.upper,
        certificate.gap,
        1 / certificate.norm if certificate.norm else math.inf,
        int(np.count_nonzero(certificate.margins <= 0)),
        float(task.costs @ np.maximum(1 - certificate.margins, 0)),
        certificate.weights if isinstance(task.gram, LinearGram) else None,
        task.users_intercept(certificate.weights, certificate.intercept),
        task.rows[now],
        task.rows[now & ~before],
        task.rows[before & ~now],
        certificate.multipliers[now],
        int(np.count_nonzero(certificate.multipliers >= task.bounds)),
    )
