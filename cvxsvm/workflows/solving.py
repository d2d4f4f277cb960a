"""``solve``, ``verify`` and ``compare``: one procedure, with different solvers, formulations and depth."""

from __future__ import annotations

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from threading import Event
from typing import Any

import numpy as np

from cvxsvm.data.gram import KernelGram, check_square_fits
from cvxsvm.errors import InputError
from cvxsvm.jobs import run_jobs
from cvxsvm.known_formulations import OPTIONS, asked_as, main_primal, offered
from cvxsvm.options import CVXPY_TOL, MEGABYTE, NATIVE_TOL, Options, Progress
from cvxsvm.problem import Problem
from cvxsvm.solvers.native.smo.sharing import Sharing
from cvxsvm.solvers.registry import DEFAULT, solver_name, solver_names
from cvxsvm.solvers.run import NATIVE
from cvxsvm.task import Task
from cvxsvm.workflows import overlap
from cvxsvm.workflows.delivery import deliver
from cvxsvm.workflows.differences import differences
from cvxsvm.workflows.evidence import Plan
from cvxsvm.workflows.margins import solve_task
from cvxsvm.workflows.results import UNREACHED, Result, TaskResult

# The rows that a solver gets whole, under the linear kernel and under another. A solve then takes a second or so,
_WHOLE = 1000, 600
_COMPARED_WHOLE = 50_000, 1500  # and here up to a minute.
_SOLVERS_BYTES = 8  # For each entry of a kernel matrix.


@dataclass(frozen=True)
class Settings:
    """The keywords that the commands share, as the user gave them."""

    tol: float | None
    time_limit: float | None
    reduce: bool | None
    solver_options: Mapping[str, Any] | None
    progress: Progress | None
    most_rounds: float = math.inf


def solve(
    problem: Problem,
    solver: str | None = None,
    formulation: str | None = None,
    *,
    tol: float | None = None,
    time_limit: float | None = None,
    reduce: bool | None = None,
    solver_options: Mapping[str, Any] | None = None,
    progress: Progress | None = None,
    max_iter: float = math.inf,
) -> Result:
    """One certified fit: with the native engine, or through CVXPY for a named solver, formulation or addition."""
    native = formulation is None and getattr(problem, "plain", True)
    name = solver_name(solver if solver is not None else NATIVE if native else DEFAULT)
    problem, chosen = formulations_for(problem, formulation, [name])
    plan = Plan([name], chosen or [main_primal(problem.loss.name, hard=problem.C == math.inf).name])
    return run_plan("solve", problem, plan, Settings(tol, time_limit, reduce, solver_options, progress, max_iter))


def verify(
    problem: Problem,
    solver: str | None = None,
    formulation: str | None = None,
    *,
    tol: float | None = None,
    time_limit: float | None = None,
    reduce: bool | None = None,
    solver_options: Mapping[str, Any] | None = None,
    progress: Progress | None = None,
) -> Result:
    """Solve every formulation (or the one named) with one solver, run every check, and give one verdict."""
    name = solver_name(DEFAULT if solver is None else solver)
    problem, chosen = formulations_for(problem, formulation, [name])
    plan = Plan([name], chosen or [each.name for each in offered(problem.loss.name)], thorough=True)
    return run_plan("verify", problem, plan, Settings(tol, time_limit, reduce, solver_options, progress))


def compare(
    problem: Problem,
    solvers: Sequence[str] | str | None = None,
    formulation: str | None = None,
    *,
    ridge: bool = False,
    tol: float | None = None,
    time_limit: float | None = None,
    reduce: bool | None = None,
    solver_options: Mapping[str, Any] | None = None,
    progress: Progress | None = None,
) -> Result:
    """Every formulation under each solver, first at CVXPY's defaults, and how far their answers are apart."""
    names = solver_names(solvers)
    problem, chosen = formulations_for(problem, formulation, names)
    plan = Plan(names, chosen or [each.name for each in offered(problem.loss.name)], thorough=True, from_defaults=True)
    if ridge and not (problem.plain and math.isfinite(problem.C) and problem.loss.has_hard_margin):
        raise InputError(
            "The comparison with ridge regression needs the hinge loss, a finite C and no added constraints."
        )
    result = run_plan("compare", problem, plan, Settings(tol, time_limit, reduce, solver_options, progress))
    if ridge:
        from cvxsvm.workflows.ridge import hinge_against_ridge

        deadline = time.monotonic() + (math.inf if time_limit is None else time_limit - result.seconds)
        return replace(result, extras={"ridge": hinge_against_ridge(problem, deadline)})
    return result


def margin_for(formulation: str, C: float | None) -> float | None:
    """The C that goes with a formulation: ``hard`` implies inf, and one that contradicts a given C is refused."""
    margins = {each.hard for each in asked_as(formulation)}
    if margins == {True} and C not in (None, math.inf):
        raise InputError(f"The {formulation} formulation means C = inf, but C is {C:g}.")
    if margins == {False} and C == math.inf:
        raise InputError(f"The {formulation} formulation needs a finite C; C = inf is the hard margin.")
    return math.inf if margins == {True} else C


def formulations_for(problem: Problem, formulation: Any, solvers: list[str]) -> tuple[Problem, list[str]]:
    if not isinstance(problem, Problem):
        raise InputError(
            "The first argument must be a Problem, from cvxsvm.Problem(X, y) or cvxsvm.load_problem(file)."
        )
    if NATIVE in solvers and not problem.plain:
        raise InputError("The native engine takes no added constraints or penalty; choose a CVXPY solver.")
    if formulation is None:
        return problem, []
    if (name := str(formulation).lower()) not in OPTIONS:
        raise InputError(f"The formulation must be one of {', '.join(OPTIONS)}, not {formulation!r}.")
    if not (named := asked_as(name, problem.loss.name)):
        raise InputError(f"The {problem.loss.name} loss has the formulations primal and dual, but not {name}.")
    if solvers == [NATIVE] and not (all(each.hard for each in named) or any(each.is_dual for each in named)):
        raise InputError(f"The native engine solves the dual; for the {name} formulation choose a CVXPY solver.")
    C = margin_for(name, None if problem.C == 1 else problem.C)  # 1 is the default, so it contradicts nothing.
    problem = problem if C in (None, problem.C) else problem.at(math.inf)
    return problem, [each.name for each in named if each.hard == (problem.C == math.inf)]


def run_plan(command: str, problem: Problem, plan: Plan, settings: Settings) -> Result:
    started = time.perf_counter()
    problem.check_nu()
    options, numbers, uncentred = _options(problem, plan, settings), range(len(problem.pairs)), None
    if plan.through_cvxpy:
        plan = replace(
            plan, small=int(np.count_nonzero(problem.costs)) <= whole_rows(problem, from_defaults=plan.from_defaults)
        )
        if (options.reduce is False or not problem.plain) and isinstance(problem.gram, KernelGram):
            check_square_fits(problem.largest_task, options.memory, "Solving without the reduction")
        if plan.from_defaults and (plan.small or options.reduce is False):
            uncentred = problem.uncentred()
    if len(numbers) > 1:
        plan = replace(plan, sharing=Sharing(problem.multiclass == "ovo", options.memory))
    shared = problem, uncentred if uncentred and uncentred.gram is not problem.gram else None, plan, command
    threads = not plan.through_cvxpy  # CVXPY and its solvers hold the GIL and change process-wide state.
    try:
        tasks = run_jobs(_one_task, shared, numbers, options, "tasks", threads=threads, unreached=UNREACHED)
    except overlap.SmallNu:
        raise overlap.explained(problem, replace(options, cancelled=Event())) from None
    checked, model = deliver(problem, tasks)
    return Result(command, problem, checked, options.tol, time.perf_counter() - started, model)


def whole_rows(problem: Problem, *, from_defaults: bool) -> int:
    """Up to how many rows a solver gets them all. A comparison is worth a longer wait."""
    linear, kernel = _COMPARED_WHOLE if from_defaults else _WHOLE
    return linear if problem.linear else min(kernel, math.isqrt(int(problem.memory * MEGABYTE) // _SOLVERS_BYTES))


def _options(problem: Problem, plan: Plan, settings: Settings) -> Options:
    tol = settings.tol if settings.tol is not None else CVXPY_TOL if plan.through_cvxpy else NATIVE_TOL
    options = Options.start(tol, settings.time_limit, problem.memory, settings.reduce, settings.progress)
    if settings.solver_options:
        from cvxsvm.solvers.cvxpy import own_options

        options = replace(options, solver_options=own_options.checked(settings.solver_options, plan.through_cvxpy))
    return options if settings.most_rounds == math.inf else replace(options, most_rounds=settings.most_rounds)


def _one_task(shared: tuple[Problem, Problem | None, Plan, str], number: int, options: Options) -> TaskResult:
    problem, uncentred, plan, command = shared
    task = task_with_additions(problem, number)
    if uncentred is not None:
        plan = replace(plan, uncentred=task_with_additions(uncentred, number))
    if problem.plain:
        result = solve_task(task, len(problem.codes), plan, options)
    else:
        from cvxsvm.workflows.constrained import solve_constrained

        result = solve_constrained(task, len(problem.codes), plan, options)
    return replace(result, differences=differences(task, result.runs)) if command == "compare" else result


def task_with_additions(problem: Problem, number: int | None) -> Task:
    """CVXPY is loaded only if there are any."""
    if problem.plain:
        return problem.task(number)
    from cvxsvm.formulations.additions import task_of

    return task_of(problem, number)
