"""One formulation under one CVXPY solver: solve, certify, and try again while the true gap is too large."""

from __future__ import annotations

import math
import time
from dataclasses import dataclass, replace

import numpy as np

from cvxsvm import formulations
from cvxsvm.data.gram import KernelGram
from cvxsvm.known_formulations import FORMULATIONS
from cvxsvm.options import CVXPY_TOL, SOLVERS_SHARE, Options
from cvxsvm.solvers.cvxpy.calling import Reply, call
from cvxsvm.solvers.cvxpy.stage import Stage
from cvxsvm.solvers.cvxpy.worker import solve_design
from cvxsvm.solvers.registry import dialect_of
from cvxsvm.solvers.run import OUT_OF_TIME, Attempt, Run
from cvxsvm.task import Task
from cvxsvm.verifier import Certificate, certify_mended

_WIDENINGS = 30  # A backstop: each can double the rows kept.


@dataclass(frozen=True)
class Rung:
    form: str
    tighter: float  # The solver's tolerance over ours.
    careful: bool = False


_AS_WRITTEN, _RESCALED = Rung("as written", SOLVERS_SHARE), Rung("rescaled", SOLVERS_SHARE)
_LADDER = (
    Rung("whitened", SOLVERS_SHARE),
    Rung("whitened", 1e-6, careful=True),
    Rung("rescaled", 1e-4, careful=True),
    Rung("as written", 1e-6, careful=True),
)


def solve_with(stage: Stage, formulation: str, solver: str, options: Options) -> Run:
    """The best of the attempts. Each starts cold, and none uses another solver."""
    started, search = time.perf_counter(), _Search(formulation, solver, options)
    rows, current = len(stage), stage
    for _ in range(_WIDENINGS):
        if isinstance(stage.full.gram, KernelGram) and np.float64().itemsize * len(current) ** 2 > options.memory:
            search.runs.append(Run(formulation=formulation, solver=solver, status="memory_limit", rows=len(current)))
            break
        if (following := search.climb(current)) is None:
            break
        current = following
    best = min(
        search.runs, key=_rank, default=Run(formulation=formulation, solver=solver, status=OUT_OF_TIME, rows=rows)
    )
    status = OUT_OF_TIME if options.expired and _rank(best)[0] else best.status
    return replace(best, status=status, seconds=time.perf_counter() - started, attempts=tuple(search.attempts))


def _rank(run: Run) -> tuple[bool, float]:
    return run.certificate is None or not run.certificate.holds, run.gap


class _Search:
    def __init__(self, formulation: str, solver: str, options: Options) -> None:
        self.formulation, self.solver, self.options = formulation, solver, options
        self.dialect = dialect_of(solver)
        self.attempts: list[Attempt] = []
        self.runs: list[Run] = []  # Each is certified on all rows, if it has arrays.

    def climb(self, stage: Stage) -> Stage | None:
        """Try the rungs on one stage, and return the stage to try next, if there is one."""
        missed: list[tuple[Reply, Certificate]] = []
        rungs = list(_LADDER)
        if stage.reduction is None:
            rungs.insert(0, _AS_WRITTEN)
        elif self.dialect.interior:
            rungs.insert(0, _RESCALED)
        for rung in rungs:
            if self.options.expired:
                break
            reply, own = self._attempt(stage, rung)
            if own is None:
                self._record(stage, reply, None)
            elif not own.holds:  # A pass over all rows is dear, so only the best miss gets one.
                missed.append((reply, own))
            else:
                full = self._judge(stage, reply, own)
                self.attempts[-1] = replace(self.attempts[-1], gap=full.gap)
                if full.holds:
                    return None
                if wider := stage.widened(full, own):
                    return wider
        if missed:
            self._judge(stage, *min(missed, key=lambda miss: miss[1].gap))
        return stage.reduced(self.options)

    def _attempt(self, stage: Stage, rung: Rung) -> tuple[Reply, Certificate | None]:
        started, options, dialect = time.perf_counter(), self.options, self.dialect
        options.tell(f"{self.formulation} with {self.solver} on {len(stage):,} rows, attempt {len(self.attempts) + 1}")
        accuracy, design = min(options.tol, CVXPY_TOL) * rung.tighter, stage.design(rung.form)
        reply = solve_design(self.formulation, design, self.solver, options, accuracy, careful=rung.careful)
        if reply.solution is not None and reply.solution.multipliers is None:  # The hinge problem borrows its λ.
            borrowed = reply.solution.but(
                multipliers=stage.multipliers, constraint_multipliers=stage.guess.constraint_multipliers
            )
            reply = replace(reply, solution=borrowed)
        own = None if reply.solution is None else certify_mended(stage.task, reply.solution, options.tol)
        settings = f"{rung.form}, tolerance {max(accuracy, dialect.tightest):.0e}" if dialect.tolerances else rung.form
        self.attempts.append(
            Attempt(settings, reply.status, own.gap if own else math.inf, time.perf_counter() - started, len(stage))
        )
        return reply, own

    def _judge(self, stage: Stage, reply: Reply, own: Certificate) -> Certificate:
        assert reply.solution is not None
        full = stage.on_all_rows(reply.solution, own, borrowed=not FORMULATIONS[self.formulation].has_multipliers)
        self._record(stage, reply, full)
        return full

    def _record(self, stage: Stage, reply: Reply, certificate: Certificate | None) -> None:
        self.runs.append(run_of(reply, self.formulation, self.solver, certificate, rows=len(stage)))


def run_of(
    reply: Reply, formulation: str, solver: str, certificate: Certificate | None, *, rows: int, seconds: float = 0.0
) -> Run:
    return Run(
        formulation=formulation,
        solver=solver,
        status=reply.status,
        value=reply.solution.value if reply.solution and certificate else None,
        certificate=certificate,
        seconds=seconds,
        rows=rows,
        message=reply.message,
        tightened=certificate is None or dialect_of(solver).can_reach(certificate.tol),
    )


def status_of(task: Task, formulation: str, solver: str, options: Options) -> Run:
    """What the solver says of a problem that is known to have no optimum."""
    started = time.perf_counter()
    reply = call(formulations.BY_NAME[formulation](task), solver, options)
    return run_of(reply, formulation, solver, None, rows=len(task), seconds=time.perf_counter() - started)
