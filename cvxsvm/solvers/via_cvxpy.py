"""One formulation under one CVXPY solver: solve, certify, and try again while the true gap is too large."""

from __future__ import annotations

import math
import time
import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from cvxsvm import formulations
from cvxsvm.data.gram import KernelGram, LinearGram
from cvxsvm.formulations import Design, Program
from cvxsvm.options import MEGABYTE, Options
from cvxsvm.solution import Solution
from cvxsvm.solvers.conditioning import conditioned
from cvxsvm.solvers.reduction import Reduction
from cvxsvm.solvers.registry import DIALECTS, Dialect
from cvxsvm.solvers.run import OUT_OF_TIME, Attempt, Run
from cvxsvm.task import Task
from cvxsvm.verifier import Certificate, certify

WHOLE_ROWS = 300
_WIDENINGS = 12
# These judge arrays that exist on the reduced problem only.
_REDUCED_CHECKS = ("primal feasibility", "stationarity in ξ")


@dataclass(frozen=True)
class Rung:
    form: str
    tighter: float  # The solver's tolerance over ours.
    careful: bool = False


_AS_WRITTEN = Rung("as written", 1e-3)
_LADDER = (
    Rung("whitened", 1e-3),
    Rung("whitened", 1e-6, careful=True),
    Rung("rescaled", 1e-4, careful=True),
    Rung("as written", 1e-6, careful=True),
)


class Stage:
    """A task as the solvers see it, whole or reduced. Formulations and solvers share its factor and scalings."""

    def __init__(self, full: Task, guess: Certificate, reduction: Reduction | None) -> None:
        self.full, self.guess, self.reduction = full, guess, reduction
        self._designs: dict[str, Design] = {}

    @classmethod
    def choose(cls, task: Task, guess: Certificate, options: Options) -> Stage:
        return cls(
            task, guess, Reduction.around(task, guess) if _reducible(task, options) and len(task) > WHOLE_ROWS else None
        )

    def __len__(self) -> int:
        return len(self.full if self.reduction is None else self.reduction)

    @property
    def task(self) -> Task:
        return self.full if self.reduction is None else self.reduction.task

    @cached_property
    def multipliers(self) -> Any:
        return self.guess.multipliers if self.reduction is None else self.reduction.summed(self.guess.multipliers)

    def design(self, form: str) -> Design:
        if form not in self._designs:
            if form == "as written":
                self._designs[form] = Design.of(self.task)
            else:  # A kernel's factor is triangular, which is worth more to a solver than whitening.
                rotate = form == "whitened" and (isinstance(self.task.gram, LinearGram) or len(self) <= WHOLE_ROWS // 3)
                self._designs[form] = conditioned(self.design("as written"), self.multipliers, rotate=rotate)
        return self._designs[form]


def _reducible(task: Task, options: Options) -> bool:
    """Under a kernel, the user's constraints are written in terms of all the rows."""
    return options.reduce and (task.limits is None or isinstance(task.gram, LinearGram))


def solve_with(
    stage: Stage,
    formulation: str,
    solver: str,
    options: Options,
) -> Run:
    """The best of the attempts. Each starts cold, and none uses another solver."""
    started = time.perf_counter()
    attempts: list[Attempt] = []
    best: Run | None = None
    for _ in range(_WIDENINGS):
        run, stage = _climb(stage, formulation, solver, options, attempts)
        best = run if best is None or _rank(run) < _rank(best) else best
        if stage is None:
            break
    assert best is not None
    status = OUT_OF_TIME if options.expired and _rank(best)[0] else best.status
    return replace(best, status=status, seconds=time.perf_counter() - started, attempts=tuple(attempts))


def call_once(program: Program, solver: str, options: Options, accuracy: float = 1e-8) -> tuple[str, Solution | None]:
    dialect = DIALECTS.get(solver, Dialect())
    return _call(program, solver, dialect, dialect.settings(accuracy, careful=False), options)


def status_of(task: Task, formulation: str, solver: str, options: Options) -> Run:
    """What the solver says of a problem that is known to have no optimum."""
    started = time.perf_counter()
    status, _ = call_once(formulations.BY_NAME[formulation](task), solver, options)
    return Run(formulation, solver, status, None, None, time.perf_counter() - started, len(task))


def _rank(run: Run) -> tuple[bool, float]:
    return run.certificate is None or not run.certificate.holds, run.gap


def _climb(stage: Stage, formulation: str, solver: str, options: Options, attempts: list[Attempt]) -> tuple[Run, Any]:
    """Try the rungs on one stage. Also returns the stage to try next, if there is one."""
    best = Run(formulation, solver, OUT_OF_TIME, None, None, 0.0, len(stage))
    if isinstance(stage.full.gram, KernelGram) and 8 * len(stage) ** 2 > options.memory:
        return replace(best, status=f"needs {8 * len(stage) ** 2 / MEGABYTE:,.0f} MB of memory"), None
    rungs = _LADDER if stage.reduction else (_AS_WRITTEN, *_LADDER)
    claimed: tuple[Run, Solution] | None = None
    for number, rung in enumerate(rungs):
        if options.expired:
            break
        options.tell(
            f"{formulation} with {solver} on {len(stage):,} rows" + (f", attempt {number + 1}" if number else "")
        )
        started, accuracy = time.perf_counter(), min(options.tol, 1e-6) * rung.tighter
        dialect = DIALECTS.get(solver, Dialect())
        program = formulations.BY_NAME[formulation](stage.design(rung.form))
        status, solution = _call(program, solver, dialect, dialect.settings(accuracy, rung.careful), options)
        if solution is not None and solution.multipliers is None:  # The hinge problem borrows its lower bound.
            solution = solution.but(multipliers=stage.multipliers, limit_multipliers=stage.guess.limit_multipliers)
        run = replace(best, status=status, value=None, certificate=None)
        if solution is not None:
            run = replace(run, value=solution.value, certificate=certify(stage.task, solution, options.tol))
            if stage.reduction and (passed := not _rank(run)[0]):
                run = _on_all_rows(stage, run, solution)
            elif stage.reduction and (claimed is None or run.gap < claimed[0].gap):
                claimed = run, solution
        settings = f"{rung.form}, tolerance {max(accuracy, dialect.tightest):.0e}" if dialect.tolerances else rung.form
        attempts.append(Attempt(settings, status, run.gap, time.perf_counter() - started, len(stage)))
        if solution is not None and stage.reduction and not passed:
            continue
        best = run if number == 0 or _rank(run) < _rank(best) else best
        if not _rank(run)[0]:
            return run, None
        if stage.reduction and run.certificate and (wider := stage.reduction.widened(run.certificate)):
            return best, Stage(stage.full, stage.guess, wider)
    if claimed is not None:
        best = min(_on_all_rows(stage, *claimed), best, key=_rank)
    smaller = (
        Reduction.around(stage.full, stage.guess) if _reducible(stage.full, options) and not stage.reduction else None
    )
    return best, Stage(stage.full, stage.guess, smaller) if smaller and len(smaller) < len(stage) else None


def _on_all_rows(stage: Stage, run: Run, solution: Solution) -> Run:
    assert stage.reduction is not None and run.certificate is not None
    lifted = stage.reduction.lift(solution)
    if run.formulation == "hinge":
        lifted = lifted.but(multipliers=stage.guess.multipliers)
    # The full problem's interval of optimal b can be narrower, but a b that was wrong here stays wrong.
    full = certify(stage.full, lifted, run.certificate.tol, intercept="nearest" if run.certificate.holds else "given")
    names = {check.name for check in full.checks}
    own = tuple(check for check in run.certificate.checks if check.name in _REDUCED_CHECKS and check.name not in names)
    return replace(run, certificate=replace(full, checks=full.checks + own))


def _call(
    program: Program, solver: str, dialect: Dialect, settings: dict[str, Any], options: Options
) -> tuple[str, Solution | None]:
    import cvxpy

    try:
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            if options.remaining < math.inf:
                settings = settings | _time_limit(program, solver, dialect, settings, options)
            program.solve(solver=solver.upper(), warm_start=False, **settings)
            solution = program.answer()
    except (cvxpy.SolverError, TypeError, ValueError, ArithmeticError):
        return "solver_error", None
    finite = solution is not None and np.isfinite(solution.weights).all() and np.isfinite(solution.intercept)
    return str(program.status), solution if finite else None


def _time_limit(
    program: Program, solver: str, dialect: Dialect, settings: dict[str, Any], options: Options
) -> dict[str, Any]:
    if dialect.time:
        program.get_problem_data(solver.upper())  # Compiled once, and outside the solver's own clock.
        return {dialect.time: max(options.remaining, 1e-3)}
    if not dialect.iterations:
        return {}
    # No clock of its own: time one iteration, and allow as many as fit.
    program.get_problem_data(solver.upper())
    started = time.perf_counter()
    program.solve(solver=solver.upper(), **settings | {dialect.iterations: 1})
    affordable = options.remaining / (time.perf_counter() - started)
    return {dialect.iterations: int(min(max(affordable, 1), settings[dialect.iterations]))}
