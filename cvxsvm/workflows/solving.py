"""``solve``, ``verify`` and ``compare``: one procedure, with different solvers, formulations and depth."""

import math
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from threading import Event
from typing import Any

import numpy as np

from cvxsvm.arrays import FLOAT_BYTES
from cvxsvm.data.gram import KernelGram, check_square_fits
from cvxsvm.errors import InputError
from cvxsvm.jobs import on_a_backend, run_jobs
from cvxsvm.known_formulations import OPTIONS, asked_as, main_primal, offered
from cvxsvm.multiclass import REST
from cvxsvm.options import CVXPY_TOL, DEFAULT_MEMORY, MEGABYTE, NATIVE_TOL, Options, Progress, time_left
from cvxsvm.problem import Problem, check_is_problem
from cvxsvm.solvers.native.smo.sharing import Sharing
from cvxsvm.solvers.native.thresholds import TINY
from cvxsvm.solvers.registry import DEFAULT, are_named, solver_name, solver_names
from cvxsvm.solvers.run import NATIVE
from cvxsvm.task import Task
from cvxsvm.threads import serial_blas
from cvxsvm.workflows import overlap
from cvxsvm.workflows.delivery import deliver
from cvxsvm.workflows.differences import differences
from cvxsvm.workflows.evidence import Plan
from cvxsvm.workflows.margins import solve_task
from cvxsvm.workflows.results import UNREACHED, Result, TaskResult
from cvxsvm.workflows.stacked import Together, solve_together

# The rows that a solver gets whole, under the linear kernel and under another. A solve then takes a second or so,
_WHOLE = 1000, 600
_COMPARED_WHOLE = 50_000, 1500  # and here up to a minute.
_MANY_ROUNDS = 100  # A max_iter below this is meant to cut the fit short, which one compiled call cannot be.


Formulation = str | Callable[[Any], Any] | None  # A name, or a function of the data.


@dataclass(frozen=True)
class Settings:
    """The keywords that the commands share, as the user gave them."""

    tol: float | None
    time_limit: float | None
    reduce: bool | None
    solver_options: Mapping[str, Any] | None
    progress: Progress | None
    most_rounds: float = math.inf
    exact: bool = False
    once: bool = False


def solve(
    problem: Any,
    solver: str | None = None,
    formulation: Formulation = None,
    *,
    tol: float | None = None,
    time_limit: float | None = None,
    reduce: bool | None = None,
    solver_options: Mapping[str, Any] | None = None,
    progress: Progress | None = None,
    max_iter: float = math.inf,
    exact: bool = False,
    probability: bool = False,
    seed: Any = 0,
    once: bool = False,
) -> Any:
    """One certified fit: with the native engine, or through CVXPY for a named solver, formulation or addition.

    A Problem gives a ``Result``, and any convex ``cvxpy.Problem`` gives a ``ProgramResult``. With ``exact``, the
    optimum is also proved in exact arithmetic, and ``result.exact`` holds it. With ``probability``, the model also
    gets probabilities, from folds that ``seed`` shuffles. ``once`` says that no other fit follows, so that
    a small one is not worth loading compiled code for.
    """
    native = formulation is None and getattr(problem, "plain", False)
    name = solver_name(solver if solver is not None else NATIVE if native else DEFAULT)
    settings = Settings(tol, time_limit, reduce, solver_options, progress, max_iter, exact, once)
    if _is_cvxpy(problem):
        return _run_program("solve", problem, formulation, Plan([name], []), settings)
    problem, chosen = formulations_for(problem, formulation, [name])
    main = "primal" if problem.formulation else main_primal(problem.loss.name, hard=problem.C == math.inf).name
    plan = Plan([name], chosen or [main])
    if not probability:
        return run_plan("solve", problem, plan, settings)
    from cvxsvm.workflows import calibration

    def refit(fold: Problem, left: Options) -> Result:
        return run_plan("solve", fold, plan, replace(settings, time_limit=time_left(left.remaining)))

    calibration.check_calibrates(problem)
    started, options = time.perf_counter(), _options(problem.memory, plan, settings)
    result = calibration.calibrated(run_plan("solve", problem, plan, settings), seed, options, refit)
    return replace(result, seconds=time.perf_counter() - started, calibrates=True)


def verify(
    problem: Any,
    solver: str | None = None,
    formulation: Formulation = None,
    *,
    dual: Any = None,
    tol: float | None = None,
    time_limit: float | None = None,
    reduce: bool | None = None,
    solver_options: Mapping[str, Any] | None = None,
    progress: Progress | None = None,
    exact: bool = False,
) -> Any:
    """Solve every formulation (or the one named) with one solver, run every check, and give one verdict.

    A ``cvxpy.Problem`` is checked against its derived dual, and against a ``dual`` that you derived by hand.
    """
    plan = Plan([solver_name(DEFAULT if solver is None else solver)], [], thorough=True)
    settings = Settings(tol, time_limit, reduce, solver_options, progress, exact=exact)
    if dual is not None and not _is_cvxpy(dual):
        raise InputError(f"The dual must be a cvxpy.Problem, not a {type(dual).__name__}.")
    if dual is not None and isinstance(problem, Problem):
        from cvxsvm.formulations import primal

        problem = primal(problem)
    if _is_cvxpy(problem):
        return _run_program("verify", problem, formulation, plan, settings, dual)
    problem, chosen = formulations_for(problem, formulation, plan.solvers)
    return run_plan("verify", problem, replace(plan, formulations=chosen or every_formulation(problem)), settings)


def compare(
    problem: Any,
    solvers: Sequence[str] | str | None = None,
    formulation: Formulation = None,
    *,
    ridge: bool = False,
    tol: float | None = None,
    time_limit: float | None = None,
    reduce: bool | None = None,
    solver_options: Mapping[str, Any] | None = None,
    progress: Progress | None = None,
) -> Any:
    """Every formulation under each solver, first at CVXPY's defaults, and how far their answers are apart."""
    plan = Plan(solver_names(solvers), [], thorough=True, from_defaults=True, named=are_named(solvers))
    settings = Settings(tol, time_limit, reduce, solver_options, progress)
    if _is_cvxpy(problem) and not ridge:
        return _run_program("compare", problem, formulation, plan, settings)
    problem, chosen = formulations_for(problem, formulation, plan.solvers)
    plan = replace(plan, formulations=chosen or every_formulation(problem))
    if ridge and not (problem.plain and math.isfinite(problem.C) and problem.loss.has_hard_margin):
        raise InputError(
            "The comparison with ridge regression needs the hinge loss, a finite C and no added constraints."
        )
    result = run_plan("compare", problem, plan, settings)
    if ridge:
        from cvxsvm.workflows.ridge import hinge_against_ridge

        deadline = time.monotonic() + (math.inf if time_limit is None else time_limit - result.seconds)
        return replace(result, extras={"ridge": hinge_against_ridge(problem, deadline)})
    return result


def _is_cvxpy(problem: Any) -> bool:
    """Whoever made one has loaded CVXPY, so it need not be loaded to ask."""
    return (
        "cvxpy" in sys.modules
        and not isinstance(problem, Problem)
        and isinstance(problem, sys.modules["cvxpy"].Problem)
    )


def _run_program(command: str, problem: Any, formulation: Any, plan: Plan, settings: Settings, dual: Any = None) -> Any:
    from cvxsvm.workflows import programs

    if settings.exact:
        raise InputError("There is no exact answer for a cvxpy.Problem; give a cvxsvm.Problem, and no dual.")
    if NATIVE in plan.solvers:
        raise InputError("The native engine takes no cvxpy.Problem; choose a CVXPY solver.")
    plan = replace(plan, formulations=programs.formulations_of(formulation, both=plan.thorough))
    return programs.certified(command, problem, plan, _options(DEFAULT_MEMORY, plan, settings), dual)


def every_formulation(problem: Problem) -> list[str]:
    return ["primal", "dual"] if problem.formulation else [each.name for each in offered(problem.loss.name)]


def margin_for(formulation: str, C: float | None) -> float | None:
    """The C that goes with a formulation: ``hard`` implies inf, and one that contradicts a given C is refused."""
    margins = {each.hard for each in asked_as(formulation)}
    if margins == {True} and C not in (None, math.inf):
        raise InputError(f"The {formulation} formulation means C = inf, but C is {C:g}.")
    if margins == {False} and C == math.inf:
        raise InputError(f"The {formulation} formulation needs a finite C; C = inf is the hard margin.")
    return math.inf if margins == {True} else C


def formulations_for(problem: Problem, formulation: Any, solvers: Sequence[str]) -> tuple[Problem, list[str]]:
    check_is_problem(problem)
    if callable(formulation):
        problem, formulation = problem.rebuilt(formulation=formulation), None
    if NATIVE in solvers and not problem.plain:
        raise InputError(
            "The native engine takes no added constraints, penalty, l1 norm or own formulation; choose a CVXPY solver."
        )
    if formulation is None:
        return problem, []
    if problem.formulation is not None:
        from cvxsvm.workflows.programs import formulations_of

        return problem, formulations_of(formulation, both=False)
    if (name := str(formulation).lower()) not in OPTIONS:
        raise InputError(f"The formulation must be one of {', '.join(OPTIONS)}, not {formulation!r}.")
    if not (named := asked_as(name, problem.loss.name)):
        raise InputError(f"The {problem.loss.name} loss has the formulations primal and dual, but not {name}.")
    if list(solvers) == [NATIVE] and not (all(each.hard for each in named) or any(each.is_dual for each in named)):
        raise InputError(f"The native engine solves the dual; for the {name} formulation choose a CVXPY solver.")
    C = margin_for(name, None if problem.C == 1 else problem.C)  # 1 is the default, so it contradicts nothing.
    problem = problem if C in (None, problem.C) else problem.at(math.inf)
    return problem, [each.name for each in named if each.hard == (problem.C == math.inf)]


def run_plan(command: str, problem: Problem, plan: Plan, settings: Settings) -> Result:
    started = time.perf_counter()
    problem.check_nu()
    options, numbers, uncentred = _options(problem.memory, plan, settings), list(range(len(problem.pairs))), None
    if settings.exact:
        from cvxsvm.workflows.exact import check_problem

        check_problem(problem)
        plan = replace(plan, exact=True)
    if plan.through_cvxpy:
        plan = replace(
            plan, small=int(np.count_nonzero(problem.costs)) <= whole_rows(problem, from_defaults=plan.from_defaults)
        )
        if (options.reduce is False or not problem.plain) and isinstance(problem.gram, KernelGram):
            check_square_fits(problem.largest_task, options.memory, "Solving without the reduction")
        if plan.from_defaults and (plan.small or options.reduce is False):
            uncentred = problem.uncentred()
    together = _together(problem, plan, options, settings)
    if together is not None and together.model is not None and together.tasks is not None:
        seconds = time.perf_counter() - started
        return Result(command, problem, together.tasks, options.tol, seconds, together.model, together=together.summary)
    if together is not None:
        plan, numbers = replace(plan, starts=together.starts), [at for at in numbers if not together.settled[at]]
    if problem.pairs[0, 0] == REST:
        plan = replace(plan, sharing=Sharing())
    shared = problem, uncentred if uncentred and uncentred.gram is not problem.gram else None, plan, command
    # CVXPY, its solvers and FLINT hold the GIL and process-wide state.
    threads = not (plan.through_cvxpy or plan.exact)
    try:
        found = run_jobs(_one_task, shared, numbers, options, "tasks", threads=threads, unreached=UNREACHED)
    except overlap.SmallNu:
        raise overlap.explained(problem, replace(options, cancelled=Event())) from None
    if together is not None and together.tasks is not None:
        alone = dict(zip(numbers, found))
        found = [alone.get(number) or together.tasks[number] for number in range(len(problem.pairs))]
    checked, model = deliver(problem, found)
    return Result(command, problem, checked, options.tol, time.perf_counter() - started, model)


def _together(problem: Problem, plan: Plan, options: Options, settings: Settings) -> Together | None:
    """The engine's answer for all the tasks at once, where that is the quicker way."""
    if plan.through_cvxpy or plan.thorough or plan.exact or options.most_rounds < _MANY_ROUNDS or on_a_backend():
        return None
    # A single fit would gain milliseconds, and lose more to loading or compiling the loops.
    if settings.once and (problem.linear or len(problem.pairs) == 1 or len(problem.codes) <= TINY):
        return None
    if options.expired:
        return None
    with serial_blas(), np.errstate(all="ignore"):
        return solve_together(problem, options)


def whole_rows(problem: Problem, *, from_defaults: bool) -> int:
    """Up to how many rows a solver gets them all. A comparison is worth a longer wait."""
    linear, kernel = _COMPARED_WHOLE if from_defaults else _WHOLE
    return linear if problem.linear else min(kernel, math.isqrt(int(problem.memory * MEGABYTE) // FLOAT_BYTES))


def _options(memory: float, plan: Plan, settings: Settings) -> Options:
    tol = settings.tol if settings.tol is not None else CVXPY_TOL if plan.through_cvxpy else NATIVE_TOL
    options = Options.start(tol, settings.time_limit, memory, settings.reduce, settings.progress)
    if settings.solver_options:
        from cvxsvm.solvers.cvxpy import own_options

        options = replace(options, solver_options=own_options.checked(settings.solver_options, plan.through_cvxpy))
    return options if settings.most_rounds == math.inf else replace(options, most_rounds=settings.most_rounds)


def _one_task(shared: tuple[Problem, Problem | None, Plan, str], number: int, options: Options) -> TaskResult:
    problem, uncentred, plan, command = shared
    task = task_with_additions(problem, number)
    if uncentred is not None:
        plan = replace(plan, uncentred=task_with_additions(uncentred, number))
    if plan.starts:
        plan = replace(plan, start=plan.starts[number])
    if problem.plain:
        result = solve_task(task, len(problem.codes), plan, options)
    else:
        from cvxsvm.workflows.constrained import solve_constrained

        result = solve_constrained(problem, task, plan, options)
        if result.certificate is not None:
            overlap.refuse_small_nu(task, result.certificate)
    if plan.exact:
        from cvxsvm.workflows.exact import with_exact

        return with_exact(problem, task, result, options, thorough=plan.thorough)
    if command == "compare":
        return replace(result, differences=differences(task, result.runs, own=result.own))
    return result


def task_with_additions(problem: Problem, number: int | None) -> Task:
    """CVXPY is loaded only if there are any."""
    if problem.formulation is not None:
        return problem.uncentred().task(number)
    if not problem.has_additions:
        return problem.task(number)
    from cvxsvm.formulations.additions import task_of

    return task_of(problem, number)
