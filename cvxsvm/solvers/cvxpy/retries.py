"""One formulation under one CVXPY solver: solve, certify, and try again while the true gap is too large."""

import math
from dataclasses import replace

import numpy as np

from cvxsvm.data.gram import KernelGram
from cvxsvm.options import SOLVERS_SHARE, Options
from cvxsvm.solvers.cvxpy.calling import Reply, explained
from cvxsvm.solvers.cvxpy.rungs import AS_WRITTEN, DEFAULTS, PLAIN, RESCALED, WHITENED, Rung
from cvxsvm.solvers.cvxpy.stage import Stage
from cvxsvm.solvers.cvxpy.worker import entries_of, solve_design
from cvxsvm.solvers.registry import dialect_of
from cvxsvm.solvers.run import OPTIMAL, OUT_OF_TIME, Attempt, Run
from cvxsvm.verifier import Certificate, certify_mended
from cvxsvm.verifier.certificate import Bounds

_WIDENINGS = 30  # A backstop: each can double the rows kept.
_FACTORISING_STEP = 300  # An interior-point step costs about as much as this many cheap ones.
_FEWEST_CHEAP_STEPS = 500  # Fewer are not worth an attempt.
_TELLING_GAP = 0.9  # An answer with a larger gap does not even show the sizes of λ and f.


_RESCALED = Rung(RESCALED, SOLVERS_SHARE)
_LADDER = (
    Rung(WHITENED, SOLVERS_SHARE),
    Rung(WHITENED, 1e-6, careful=True),
    Rung(RESCALED, 1e-4, careful=True),
    Rung(AS_WRITTEN, 1e-6, careful=True),
)


class Search:
    """A ``lender`` is the certificate whose λ serves a formulation that has none."""

    def __init__(self, formulation: str, solver: str, options: Options, *, from_defaults: bool = False) -> None:
        self.formulation, self.solver, self.options, self.from_defaults = formulation, solver, options, from_defaults
        self.dialect = dialect_of(solver)
        self.attempts: list[Attempt] = []
        self.runs: list[Run] = []  # Each is certified on all rows, if it has arrays.

    def best(self, rows: int) -> Run:
        best = min(self.runs, key=_rank, default=self._without_answer(OUT_OF_TIME, rows))
        status = OUT_OF_TIME if self.options.expired and not best.holds else best.status
        return replace(best, status=status).after(self.attempts)

    def once(self, stage: Stage, budget: float) -> Run:
        """One attempt, whose arrays are not looked at."""
        if not self.options.expired:
            rung = DEFAULTS if self.from_defaults else PLAIN
            reply = self._call(stage, rung, most_iterations=self._affordable(stage, budget))
            self.attempts.append(attempt_of(reply, rung.described(self.solver, self.options), None, rows=len(stage)))
            self._record(stage, rung, reply, None)
        return self.best(len(stage))

    def on_whole(self, stage: Stage, lender: Certificate | None, budget: float) -> bool:
        """With no help from the native engine. ``budget`` is in entries read. Returns whether an answer holds."""
        entries = entries_of(stage.design(AS_WRITTEN))
        for rung in [DEFAULTS] * self.from_defaults + [PLAIN, *_LADDER]:
            last = self.attempts[-1] if self.attempts else None
            if rung is PLAIN and last and last.status != OPTIMAL:  # It could not even reach its own tolerance.
                continue
            most = self._affordable(stage, budget / 2 if rung is PLAIN else budget)
            if self.options.expired or (last and (budget <= 0 or most <= _FEWEST_CHEAP_STEPS)):
                break
            told = [run.certificate for run in self.runs if run.gap < _TELLING_GAP] + [lender] * bool(lender)
            sizes = min(filter(None, told), key=lambda each: each.gap, default=None)
            reply, own = self._attempt(stage, rung, lender, sizes, most)
            self._record(stage, rung, reply, own)
            if own is not None and own.holds:
                return True
            spent = entries * (reply.iterations or 0) * (1 if self.dialect.first_order else _FACTORISING_STEP)
            # What a user's own call costs is free, and earns as much again.
            budget = max(budget, spent) if rung is DEFAULTS else budget - spent
        return False

    def with_guess(self, stage: Stage, lender: Certificate | None) -> None:
        """On a stage that the native engine's answer has scaled, and as a rule reduced."""
        current: Stage | None = stage
        for _ in range(_WIDENINGS):
            if current is None:
                break
            too_large = np.float64().itemsize * len(current) ** 2 > self.options.memory
            if too_large and isinstance(stage.full.gram, KernelGram):
                self.runs.append(self._without_answer("memory_limit", len(current)))
                break
            current = self._climb(current, lender)

    def _climb(self, stage: Stage, lender: Certificate | None) -> Stage | None:
        """Try the rungs on one stage, and return the stage to try next, if there is one."""
        missed: list[tuple[Rung, Reply, Certificate]] = []
        rungs = [_RESCALED, *_LADDER] if self.dialect.interior else list(_LADDER)
        if self.from_defaults and not self.attempts:
            rungs.insert(0, DEFAULTS)
        for rung in rungs:
            if self.options.expired:
                break
            reply, own = self._attempt(stage, rung, lender)
            if own is None:
                self._record(stage, rung, reply, None)
            elif not own.holds:  # A pass over all rows is dear, so only the best miss gets one.
                missed.append((rung, reply, own))
            else:
                full = self._judge(stage, lender, rung, reply, own)
                self.attempts[-1] = replace(self.attempts[-1], gap=full.gap)
                if full.holds:
                    return None
                if wider := stage.widened(full, own):
                    return wider
        if missed:
            self._judge(stage, lender, *min(missed, key=lambda miss: miss[2].gap))
        return None

    def _affordable(self, stage: Stage, work: float) -> float:
        """How many steps. Only the cheap kind can be rationed."""
        if not self.dialect.first_order:
            return math.inf
        return max(work / entries_of(stage.design(AS_WRITTEN)), _FEWEST_CHEAP_STEPS)

    def _call(
        self, stage: Stage, rung: Rung, sizes: Certificate | None = None, most_iterations: float = math.inf
    ) -> Reply:
        self.options.tell(
            f"{self.formulation} with {self.solver} on {len(stage):,} rows, attempt {len(self.attempts) + 1}"
        )
        settings = rung.settings(self.solver, self.options, most_iterations)
        return solve_design(self.formulation, stage.design(rung.form, sizes), self.solver, settings, self.options)

    def _attempt(
        self,
        stage: Stage,
        rung: Rung,
        lender: Certificate | None,
        sizes: Certificate | None = None,
        most: float = math.inf,
    ) -> tuple[Reply, Certificate | None]:
        reply = self._call(stage, rung, sizes, most)
        if reply.solution is not None and lender is not None:
            borrowed = {
                "multipliers": stage.multipliers(lender),
                "constraint_multipliers": lender.constraint_multipliers,
            }
            reply = replace(reply, solution=reply.solution.but(**borrowed))
        own = None if reply.solution is None else certify_mended(stage.task, reply.solution, self.options.tol)
        attempt = attempt_of(reply, rung.described(self.solver, self.options), own, rows=len(stage))
        self.attempts.append(replace(attempt, guided=stage.guess is not None))
        return reply, own

    def _judge(
        self, stage: Stage, lender: Certificate | None, rung: Rung, reply: Reply, own: Certificate
    ) -> Certificate:
        assert reply.solution is not None
        full = stage.on_all_rows(reply.solution, own, lender)
        self._record(stage, rung, reply, full)
        return full

    def _record(self, stage: Stage, rung: Rung, reply: Reply, certificate: Certificate | None) -> None:
        run = run_of(reply, self.formulation, self.solver, certificate, rows=len(stage))
        self.runs.append(run if rung.tightens(self.solver, self.options) else replace(run, tightened=False))

    def _without_answer(self, status: str, rows: int) -> Run:
        return Run(formulation=self.formulation, solver=self.solver, status=status, rows=rows)


def _rank(run: Run) -> tuple[bool, float]:
    return not run.holds, run.gap


def attempt_of(reply: Reply, settings: str, certificate: Bounds | None, *, rows: int) -> Attempt:
    return Attempt(
        settings=settings,
        status=reply.status,
        value=reply.solution.value if reply.solution and certificate else None,
        gap=certificate.gap if certificate else math.inf,
        iterations=reply.iterations,
        seconds=reply.compile_seconds + reply.solve_seconds,
        compile_seconds=reply.compile_seconds,
        solve_seconds=reply.solve_seconds,
        rows=rows,
    )


def run_of(reply: Reply, formulation: str, solver: str, certificate: Certificate | None, *, rows: int) -> Run:
    return Run(
        formulation=formulation,
        solver=solver,
        status=reply.status,
        value=reply.solution.value if reply.solution and certificate else None,
        certificate=certificate,
        seconds=reply.compile_seconds + reply.solve_seconds,
        rows=rows,
        message=explained(reply, solver),
        tightened=certificate is None or dialect_of(solver).can_reach(certificate.tol),
    )
