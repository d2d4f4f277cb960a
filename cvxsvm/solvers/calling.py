"""One call to a CVXPY solver, with our accuracy and time limit in its own words."""

from __future__ import annotations

import io
import math
import time
import warnings
from contextlib import redirect_stdout
from typing import Any

import cvxpy
import numpy as np

from cvxsvm.formulations import Program
from cvxsvm.options import Options
from cvxsvm.solution import Solution
from cvxsvm.solvers.registry import DIALECTS, Dialect


def call(
    program: Program, solver: str, options: Options, accuracy: float = 1e-8, *, careful: bool = False
) -> tuple[str, Solution | None]:
    """The solver's status, and its arrays if they are numbers."""
    dialect = DIALECTS.get(solver, Dialect())
    settings = dialect.settings(accuracy, careful)
    try:
        # CVXPY warns of inaccuracy, which the verifier measures, and OSQP prints even when asked not to.
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"), redirect_stdout(io.StringIO()):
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
