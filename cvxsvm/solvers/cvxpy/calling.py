"""One call to a CVXPY solver, with our accuracy and time limit in its own words.

It takes CVXPY's steps one by one. ``Problem.solve`` would warn of inaccuracy, which the verifier measures, and
silencing a warning would change the whole process.
"""

import math
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any

import cvxpy as cp
import numpy as np

from cvxsvm.formulations import Program
from cvxsvm.options import Options
from cvxsvm.solution import Solution
from cvxsvm.solvers.registry import DEFAULT, Dialect, dialect_of
from cvxsvm.solvers.run import SOLVER_ERROR

# Some solvers put in a handler for Ctrl-C, or settings of their own, for the whole process while they run.
_ONE_AT_A_TIME = threading.Lock()
_LONGEST_MESSAGE = 300
_LEAST_SECONDS = 1e-3  # Some solvers take a limit of 0 to mean none.
_warm: set[str] = set()


@dataclass(frozen=True)
class Reply:
    status: str
    solution: Solution | None = None  # If its arrays are numbers.
    value: float | None = None  # Of the problem as the solver got it.
    message: str | None = None
    iterations: int | None = None
    compile_seconds: float = 0.0  # Building the problem, and CVXPY's work on it.
    solve_seconds: float = 0.0


def call(
    build: Callable[[], Program],
    solver: str,
    settings: Mapping[str, Any],
    options: Options,
    dialect: Dialect | None = None,
) -> Reply:
    _warm_up(solver)
    started, program = time.perf_counter(), build()
    built = time.perf_counter() - started
    reply = solved_warm(program, solver, settings, options, dialect)
    solution = None if reply.status == SOLVER_ERROR else program.answer()
    finite = solution is not None and np.isfinite(solution.weights).all() and np.isfinite(solution.intercept)
    return replace(reply, solution=solution if finite else None, compile_seconds=built + reply.compile_seconds)


def _warm_up(solver: str) -> None:
    """CVXPY and its solvers import much at their first use, which is no part of a solve."""
    if solver not in _warm:
        _warm.add(solver)
        trial(solver, {})


def solved_warm(
    program: Any, solver: str, settings: Mapping[str, Any], options: Options, dialect: Dialect | None = None
) -> Reply:
    """As ``solved``, but timed fairly. The user's own options for the solver take precedence over ``settings``."""
    _warm_up(solver)
    return solved(program, solver, {**settings, **options.solver_options.get(solver, {})}, options, dialect)


def trial(solver: str, settings: Mapping[str, Any]) -> Reply:
    """Solve a problem of one variable."""
    x = cp.Variable(1)
    return solved(cp.Problem(cp.Minimize(cp.sum_squares(x) + cp.sum(cp.pos(x))), [x >= 1]), solver, settings, Options())


def solved(
    program: Any, solver: str, settings: Mapping[str, Any], options: Options, dialect: Dialect | None = None
) -> Reply:
    """The answer is left in the variables of ``program``."""
    try:
        with np.errstate(all="ignore"):
            return _solve(program, solver, dialect or dialect_of(solver), dict(settings), options)
    except KeyboardInterrupt, SystemExit, MemoryError:
        raise
    except BaseException as error:  # Each solver has errors of its own, and a panic in Rust is not even an Exception.
        return Reply(
            SOLVER_ERROR, message=" ".join(str(error).split())[:_LONGEST_MESSAGE].rstrip(".") or type(error).__name__
        )


def _solve(program: Any, solver: str, dialect: Dialect, settings: dict[str, Any], options: Options) -> Reply:
    started = time.perf_counter()
    data, chain, inverse = program.get_problem_data(solver.upper(), solver_opts=dict(settings))
    compiled = time.perf_counter() - started

    def run(own: dict[str, Any]) -> tuple[Any, float]:
        with _ONE_AT_A_TIME if dialect.process_wide else nullcontext():
            began = time.perf_counter()
            raw = chain.solve_via_data(program, dict(data), warm_start=False, verbose=False, solver_opts=dict(own))
        if dialect.interrupted(raw):
            raise KeyboardInterrupt
        return raw, time.perf_counter() - began

    if options.remaining < math.inf and dialect.time:
        settings[dialect.time] = min(max(options.remaining, _LEAST_SECONDS), settings.get(dialect.time, math.inf))
    elif options.remaining < math.inf and dialect.iterations:  # No clock: time one iteration, and allow as many as fit.
        each = run(settings | {dialect.iterations: 1})[1]
        if (affordable := max(int(options.remaining / each), 1)) < settings.get(
            dialect.iterations, dialect.usual_iterations
        ):
            settings[dialect.iterations] = affordable
    raw, seconds = run(settings)
    outcome = chain.invert(raw, inverse)
    if outcome.status != SOLVER_ERROR:
        program.unpack(outcome)
    iterations = outcome.attr.get(cp.settings.NUM_ITERS)
    counted = None if iterations is None else int(iterations)
    return Reply(
        str(outcome.status), value=program.value, iterations=counted, compile_seconds=compiled, solve_seconds=seconds
    )


def explained(reply: Reply, solver: str) -> str | None:
    """A solver's error, with a way on."""
    if reply.message is None:
        return None
    # Clarabel comes with cvxsvm, needs no licence, and takes every cone that a convex problem can have.
    return f"{reply.message}." if solver == DEFAULT else f"{reply.message}. The solver {DEFAULT} can take this problem."
