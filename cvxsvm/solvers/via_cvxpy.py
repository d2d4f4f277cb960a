"""One formulation under one CVXPY solver: solve, certify, and try again while the true gap is too large."""

from __future__ import annotations

import math
import time
from dataclasses import dataclass, replace

from cvxsvm import formulations
from cvxsvm.data.gram import KernelGram
from cvxsvm.options import Options
from cvxsvm.solution import Solution
from cvxsvm.solvers.calling import call, solve_design
from cvxsvm.solvers.registry import DIALECTS, Dialect
from cvxsvm.solvers.run import OUT_OF_TIME, Attempt, Run
from cvxsvm.solvers.stage import Stage
from cvxsvm.task import Task
from cvxsvm.verifier import Certificate, certify

_WIDENINGS = 30


@dataclass(frozen=True)
class Rung:
    form: str
    tighter: float  # The solver's tolerance over ours.
    careful: bool = False


_AS_WRITTEN, _RESCALED = Rung("as written", 1e-3), Rung("rescaled", 1e-3)
_LADDER = (
    Rung("whitened", 1e-3),
    Rung("whitened", 1e-6, careful=True),
    Rung("rescaled", 1e-4, careful=True),
    Rung("as written", 1e-6, careful=True),
)


def solve_with(stage: Stage, formulation: str, solver: str, options: Options) -> Run:
    """The best of the attempts. Each starts cold, and none uses another solver."""
    started, search = time.perf_counter(), _Search(formulation, solver, options)
    rows, current = len(stage), stage
    for _ in range(_WIDENINGS):
        if isinstance(stage.full.gram, KernelGram) and 8 * len(current) ** 2 > options.memory:
            search.runs.append(Run(formulation, solver, "memory_limit", None, None, 0.0, len(current)))
            break
        if (following := search.climb(current)) is None:
            break
        current = following
    best = min(search.runs, key=_rank, default=Run(formulation, solver, OUT_OF_TIME, None, None, 0.0, rows))
    status = OUT_OF_TIME if options.expired and _rank(best)[0] else best.status
    return replace(best, status=status, seconds=time.perf_counter() - started, attempts=tuple(search.attempts))


def _rank(run: Run) -> tuple[bool, float]:
    return run.certificate is None or not run.certificate.holds, run.gap


class _Search:
    def __init__(self, formulation: str, solver: str, options: Options) -> None:
        self.formulation, self.solver, self.options = formulation, solver, options
        self.attempts: list[Attempt] = []
        self.runs: list[Run] = []  # Each is certified on all rows, if it has arrays.

    def climb(self, stage: Stage) -> Stage | None:
        """Try the rungs on one stage, and return the stage to try next, if there is one."""
        missed: list[tuple[str, Solution, Certificate]] = []
        first = (
            [_AS_WRITTEN] if stage.reduction is None else [_RESCALED] * DIALECTS.get(self.solver, Dialect()).interior
        )
        for rung in (*first, *_LADDER):
            if self.options.expired:
                break
            status, solution, own = self._attempt(stage, rung)
            if solution is None or own is None:
                self.runs.append(Run(self.formulation, self.solver, status, None, None, 0.0, len(stage)))
            elif not own.holds:  # A pass over all rows is dear, so only the best miss gets one.
                missed.append((status, solution, own))
            else:
                full = self._judge(stage, status, solution, own)
                self.attempts[-1] = replace(self.attempts[-1], gap=full.gap)
                if full.holds:
                    return None
                if wider := stage.widened(full, own.intercept):
                    return wider
        if missed:
            self._judge(stage, *min(missed, key=lambda miss: miss[2].gap))
        return stage.reduced(self.options)

    def _attempt(self, stage: Stage, rung: Rung) -> tuple[str, Solution | None, Certificate | None]:
        started, options, dialect = time.perf_counter(), self.options, DIALECTS.get(self.solver, Dialect())
        options.tell(f"{self.formulation} with {self.solver} on {len(stage):,} rows, attempt {len(self.attempts) + 1}")
        accuracy, design = min(options.tol, 1e-6) * rung.tighter, stage.design(rung.form)
        status, solution = solve_design(self.formulation, design, self.solver, options, accuracy, rung.careful)
        if solution is not None and solution.multipliers is None:  # The hinge problem borrows its lower bound.
            solution = solution.but(multipliers=stage.multipliers, limit_multipliers=stage.guess.limit_multipliers)
        own = None if solution is None else certify(stage.task, solution, options.tol)
        settings = f"{rung.form}, tolerance {max(accuracy, dialect.tightest):.0e}" if dialect.tolerances else rung.form
        self.attempts.append(
            Attempt(settings, status, own.gap if own else math.inf, time.perf_counter() - started, len(stage))
        )
        return status, solution, own

    def _judge(self, stage: Stage, status: str, solution: Solution, own: Certificate) -> Certificate:
        full = stage.on_all_rows(solution, own, borrowed=self.formulation == "hinge")
        self.runs.append(Run(self.formulation, self.solver, status, solution.value, full, 0.0, len(stage)))
        return full


def status_of(task: Task, formulation: str, solver: str, options: Options) -> Run:
    """What the solver says of a problem that is known to have no optimum."""
    started = time.perf_counter()
    status, _ = call(formulations.BY_NAME[formulation](task), solver, options)
    return Run(formulation, solver, status, None, None, time.perf_counter() - started, len(task))
