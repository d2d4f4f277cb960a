"""``path``: a warm-started sweep over C, or over ν if the loss has no C, with every point certified."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from cvxsvm.arrays import Array
from cvxsvm.data.gram import KernelGram, LinearGram, check_square_fits
from cvxsvm.errors import InputError
from cvxsvm.jobs import run_jobs
from cvxsvm.known_formulations import main_primal
from cvxsvm.losses import Kind
from cvxsvm.options import CVXPY_TOL, NATIVE_TOL, Options, Progress
from cvxsvm.problem import Problem
from cvxsvm.rewrites.grouping import Grouping
from cvxsvm.solvers import witnesses
from cvxsvm.solvers.native.engine import Native, easiest_first
from cvxsvm.solvers.native.thresholds import TINY
from cvxsvm.solvers.registry import DEFAULT
from cvxsvm.solvers.run import NATIVE
from cvxsvm.task import Task
from cvxsvm.verifier import Certificate, verdict, worst_verdict
from cvxsvm.verifier.bounds import shortfalls
from cvxsvm.verifier.delivery import as_delivered
from cvxsvm.verifier.separability import from_answer
from cvxsvm.workflows import grids
from cvxsvm.workflows.displayed import Displayed
from cvxsvm.workflows.evidence import Plan
from cvxsvm.workflows.margins import Effort, solve_task
from cvxsvm.workflows.results import Evidence, TaskResult
from cvxsvm.workflows.solving import task_with_additions, whole_rows

_DEFAULT_CS = np.logspace(-2, 3, 21)  # Times the natural C.
_DEFAULT_NUS = np.arange(1, 20) / 20  # Times the largest ν.
# For the C at which the margin turns hard. It is worth more time once the classes are known to be separable.
_IF_SEPARABLE, _IF_UNKNOWN = Effort(tiny=2, least=0.02, share=1 / 2), Effort(tiny=2, least=0.02, share=1 / 20)


@dataclass(frozen=True, eq=False, kw_only=True)
class Point:
    """What a loss does not have is None."""

    C: float | None
    nu: float | None
    verdict: str
    objective: float
    gap: float
    at_zero: bool = field(repr=False)  # Whether the optimum is 0.
    norm: float  # ‖w‖
    margin: float | None  # 1/‖w‖, or ρ/‖w‖.
    errors: int | None  # Training rows on the wrong side, or outliers.
    rmse: float | None
    slack: float  # Σsᵢξᵢ
    weights: Array | None = field(repr=False)
    intercept: float | None
    rho: float | None
    epsilon: float | None
    radius: float | None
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


_UNREACHED = TaskPath((), None, None)


@dataclass(frozen=True, eq=False, repr=False)
class Path(Displayed):
    kind = "path"
    problem: Problem
    tasks: tuple[TaskPath, ...]
    tol: float
    seconds: float
    values: tuple[float, ...]  # Of C or ν.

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
        return f"<path: {self.verdict}, {len(self.values)} values of {self.problem.loss.swept}>"


def path(
    problem: Problem,
    Cs: Sequence[float] | None = None,
    *,
    nus: Sequence[float] | None = None,
    tol: float | None = None,
    time_limit: float | None = None,
    progress: Progress | None = None,
) -> Path:
    """Solve at each value, and list them in ascending order.

    The default is five decades of C that suit the data, or the whole range of ν.
    """
    started = time.perf_counter()
    usual_tol = NATIVE_TOL if problem.plain else CVXPY_TOL
    options = Options.start(usual_tol if tol is None else tol, time_limit, problem.memory, progress=progress)
    if Cs is None and problem.loss.takes_C:
        Cs = grids.rounded(grids.natural_C(problem) * grids.targets_factor(problem) * _DEFAULT_CS, 2)
    problem, given = grids.given_values(problem, Cs, nus)
    grid = sorted(set(given or grids.feasible_nus(problem, _DEFAULT_NUS)))
    sweep, numbers = _sweep if problem.plain else _one_by_one, range(len(problem.pairs))
    tasks = run_jobs(sweep, (problem, grid), numbers, options, "tasks", threads=problem.plain, unreached=_UNREACHED)
    return Path(problem, tuple(tasks), options.tol, time.perf_counter() - started, tuple(grid))


def _sweep(shared: tuple[Problem, list[float]], number: int, options: Options) -> TaskPath:
    (problem, grid), started = shared, time.perf_counter()
    task, found, hard_from, certificate = problem.task(number), {}, None, None
    values = [grid[at] for at in easiest_first(task.loss, grid)]
    for value, run in zip(values, Native(task, reused=True).path(values, replace(options, progress=None))):
        assert run.certificate is not None
        there = task.at(value)
        certificate = as_delivered(there, run.certificate)
        evidence = Evidence(verdict=verdict.of_margin([run.verdict], certificate), certificate=certificate)
        result = TaskResult.of(there, len(problem.codes), evidence)
        found[value] = _point(there, result)
        options.tell(f"{task.loss.swept} = {value:g} is {result.verdict}")
        if task.loss.has_hard_margin and hard_from is None and certificate.holds and not found[value].bound:
            hard_from = _least_C(task, certificate)
    assert certificate is not None
    points = _with_changes([found[value] for value in grid])
    separable = from_answer(task, certificate).separable
    if not task.loss.has_hard_margin:
        return TaskPath(tuple(points), separable, None)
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


def _one_by_one(shared: tuple[Problem, list[float]], number: int, options: Options) -> TaskPath:
    """What the native engine cannot take goes through CVXPY, from a cold start at each value."""
    from cvxsvm.workflows.constrained import solve_constrained

    (problem, grid), points = shared, []
    plan = Plan([DEFAULT], ["primal" if problem.formulation else main_primal(problem.loss.name, hard=False).name])
    plan = replace(plan, small=int(np.count_nonzero(problem.costs)) <= whole_rows(problem, from_defaults=False))
    if isinstance(problem.gram, KernelGram):
        check_square_fits(problem.largest_task, options.memory, "Solving without the reduction")
    for value in grid:
        task = task_with_additions(problem.at(value), number)
        result = solve_constrained(problem, task, plan, replace(options, progress=None))
        if result.certificate is None and options.expired:
            return _UNREACHED
        if result.certificate is None:
            cause = " ".join(result.causes) or f"{DEFAULT} returned no usable point."
            raise InputError(f"There is no model at {task.loss.swept} = {value:g}. {cause}")
        points.append(_point(task, result))
        options.tell(f"{task.loss.swept} = {value:g} is {result.verdict}")
    return TaskPath(tuple(_with_changes(points)), None, None)


def _least_C(task: Task, hard: Certificate) -> float:
    """Equal rows may share their λ in any way, and sharing it by weight needs the least C."""
    twins = Grouping.of_twins(task)
    return float(np.max(twins.summed(hard.multipliers) / twins.summed(task.costs)))


def _with_changes(points: list[Point]) -> list[Point]:
    def outside(rows: Array, others: Array) -> Array:
        return rows[np.isin(rows, others, invert=True, kind="table")] if len(others) else rows

    later = (
        replace(now, entered=outside(now.support, before.support), left=outside(before.support, now.support))
        for before, now in pairwise(points)
    )
    return [points[0], *later]


def _point(task: Task, result: TaskResult) -> Point:
    """As if it were the first of its path."""
    certificate, kind = result.certificate, task.loss.kind
    rows, coefficients = task.rows[result.once], result.coefficients
    assert certificate is not None
    now = coefficients != 0
    return Point(
        C=task.C if task.loss.takes_C else None,
        nu=getattr(task.loss, "nu", None),
        verdict=result.verdict,
        objective=result.objective,
        gap=result.gap,
        at_zero=certificate.at_zero,
        norm=certificate.norm,
        margin=result.margin,
        errors=None if kind is Kind.NUMBERS else result.errors,
        rmse=result.rmse if kind is Kind.NUMBERS else None,
        slack=task.loss.value_factor * float(task.costs @ shortfalls(task, certificate.residuals(task))),
        weights=result.weights,
        intercept=result.intercept,
        rho=result.rho,
        epsilon=result.epsilon,
        radius=result.radius,
        support=rows[now],
        entered=rows[now],
        left=rows[:0],
        multipliers=np.abs(coefficients[now]) if kind is Kind.CLASSES else coefficients[now],
        bound=int(np.count_nonzero(result.at_bound)),
    )
