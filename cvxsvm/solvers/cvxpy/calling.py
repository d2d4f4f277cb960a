"""One call to a CVXPY solver, with our accuracy and time limit in its own words.

It takes CVXPY's steps one by one. ``Problem.solve`` would warn of inaccuracy, which the verifier measures, and
silencing a warning would change the whole process.
"""

from __future__ import annotations

import math
import threading
import time
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np

from cvxsvm.formulations import Program
from cvxsvm.options import Options
from cvxsvm.solution import Solution
from cvxsvm.solvers.registry import DEFAULT, Dialect, dialect_of
from cvxsvm.solvers.run import SOLVER_ERROR

# Some solvers put in a handler for Ctrl-C, or settings of their own, for the whole process while they run.
_ONE_AT_A_TIME = threading.Lock()
_LONGEST_MESSAGE = 300
_USUAL_ACCURACY = 1e-8  # Clarabel's own default.
_LEAST_SECONDS = 1e-3  # Some solvers take a limit of 0 to mean none.


@dataclass(frozen=True)
class Reply:
    status: str
    solution: Solution | None = None  # If its arrays are numbers.
    message: str | None = None


def call(
    program: Program,
    solver: str,
    options: Options,
    accuracy: float = _USUAL_ACCURACY,
    *,
    careful: bool = False,
    dialect: Dialect | None = None,
) -> Reply:
    dialect = dialect or dialect_of(solver)
    try:
        with np.errstate(all="ignore"):
            status = _solve(program, solver, dialect, dialect.settings(accuracy, careful), options)
    except (KeyboardInterrupt, SystemExit, MemoryError):
        raise
    except BaseException as error:  # Each solver has errors of its own, and a panic in Rust is not even an Exception.
        return Reply(SOLVER_ERROR, message=_explained(error, solver))
    solution = None if status == SOLVER_ERROR else program.answer()
    finite = solution is not None and np.isfinite(solution.weights).all() and np.isfinite(solution.intercept)
    return Reply(status, solution if finite else None)


def _solve(program: Program, solver: str, dialect: Dialect, settings: dict[str, Any], options: Options) -> str:
    data, chain, inverse = program.get_problem_data(solver.upper(), solver_opts=dict(settings))

    def run(own: dict[str, Any]) -> Any:
        with _ONE_AT_A_TIME if dialect.process_wide else nullcontext():
            raw = chain.solve_via_data(program, dict(data), warm_start=False, verbose=False, solver_opts=dict(own))
        if dialect.interrupted(raw):
            raise KeyboardInterrupt
        return raw

    if options.remaining < math.inf and dialect.time:
        settings = settings | {dialect.time: max(options.remaining, _LEAST_SECONDS)}
    elif options.remaining < math.inf and dialect.iterations:  # No clock: time one iteration, and allow as many as fit.
        started = time.perf_counter()
        run(settings | {dialect.iterations: 1})
        affordable = options.remaining / (time.perf_counter() - started)
        settings = settings | {dialect.iterations: int(min(max(affordable, 1), settings[dialect.iterations]))}
    outcome = chain.invert(run(settings), inverse)
    if outcome.status != SOLVER_ERROR:
        program.unpack(outcome)
    return str(outcome.status)


def _explained(error: BaseException, solver: str) -> str:
    words = " ".join(str(error).split())[:_LONGEST_MESSAGE].rstrip(".") or type(error).__name__
    # Clarabel comes with cvxsvm, needs no licence, and takes every cone that a convex problem can have.
    return f"{words}." if solver == DEFAULT else f"{words}. The solver {DEFAULT} can take this problem."
