"""One call to a CVXPY solver, with our accuracy and time limit in its own words."""

from __future__ import annotations

import io
import math
import multiprocessing
import time
import warnings
from contextlib import redirect_stdout
from typing import Any

import cvxpy
import numpy as np

from cvxsvm.formulations import BY_NAME, Design, Program
from cvxsvm.options import Options
from cvxsvm.solution import Solution
from cvxsvm.solvers.registry import DIALECTS, Dialect
from cvxsvm.solvers.run import OUT_OF_TIME

_LARGE = 2_000_000


def call(
    program: Program, solver: str, options: Options, accuracy: float = 1e-8, *, careful: bool = False
) -> tuple[str, Solution | None]:
    """The solver's status, and its arrays if they are numbers."""
    dialect = DIALECTS.get(solver, Dialect())
    settings, printed = dialect.settings(accuracy, careful), io.StringIO()
    try:
        # CVXPY warns of inaccuracy, which the verifier measures, and OSQP prints even when asked not to.
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"), redirect_stdout(printed):
            if options.remaining < math.inf:
                settings = settings | _time_limit(program, solver, dialect, settings, options)
            program.solve(solver=solver.upper(), warm_start=False, **settings)
            solution = program.answer()
    except (cvxpy.SolverError, TypeError, ValueError, ArithmeticError):
        return "solver_error", None
    finally:
        if "interrupted" in printed.getvalue().lower():  # OSQP and SCS catch Ctrl-C themselves, and only say so.
            raise KeyboardInterrupt
    finite = solution is not None and np.isfinite(solution.weights).all() and np.isfinite(solution.intercept)
    return str(program.status), solution if finite else None


def solve_design(
    formulation: str, design: Design, solver: str, options: Options, accuracy: float, careful: bool
) -> tuple[str, Solution | None]:
    """No solver looks at its clock while it sets up or factorises. So under a time limit, a large problem goes to a
    process of its own, which can be ended."""
    if options.remaining == math.inf or design.features.size < _LARGE or multiprocessing.current_process().daemon:
        return _build_and_call(formulation, design, solver, options, accuracy, careful)
    from joblib.externals.loky import ProcessPoolExecutor

    pool = ProcessPoolExecutor(1)
    try:
        # It gets less time than there is, so that it can start, and hand back its best point.
        hurried = options.within(0.9 * options.remaining - 0.5)
        future = pool.submit(_build_and_call, formulation, design, solver, hurried, accuracy, careful)
        return future.result(options.remaining + 0.5)
    except TimeoutError:
        return OUT_OF_TIME, None
    finally:
        pool.shutdown(wait=True, kill_workers=True)


def _build_and_call(
    formulation: str, design: Design, solver: str, options: Options, accuracy: float, careful: bool
) -> tuple[str, Solution | None]:
    return call(BY_NAME[formulation](design), solver, options, accuracy, careful=careful)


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
