"""Any convex problem, or its dual, under one solver: solve, certify, and try again while the true gap is too large."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from cvxsvm.arrays import Array
from cvxsvm.conic import ConicForm
from cvxsvm.formulations.restated import Restated
from cvxsvm.formulations.stated import Statement
from cvxsvm.options import SOLVERS_SHARE, Options
from cvxsvm.rewrites.equilibration import Equilibration
from cvxsvm.solution import Price
from cvxsvm.solvers.conic.mending import mended
from cvxsvm.solvers.cvxpy.calling import Reply, explained, solved_warm
from cvxsvm.solvers.cvxpy.retries import attempt_of
from cvxsvm.solvers.cvxpy.rungs import AS_GIVEN, AS_WRITTEN, DEFAULTS, PLAIN, RESCALED, Rung
from cvxsvm.solvers.registry import dialect_of
from cvxsvm.solvers.run import OUT_OF_TIME, Run
from cvxsvm.verifier.certificate import Bounds
from cvxsvm.verifier.check import Condition
from cvxsvm.verifier.conic.certifying import ConicCertificate, certify
from cvxsvm.verifier.conic.duality import DualPoint, proves_infeasible

INFEASIBLE, UNBOUNDED = "infeasible", "unbounded"  # As CVXPY spells them.
_LADDER = (
    PLAIN,
    Rung(RESCALED, SOLVERS_SHARE),
    Rung(AS_WRITTEN, 1e-6, careful=True),
    Rung(RESCALED, 1e-6, careful=True),
)
_CLEARLY = 0.05  # Of the mean multiplier. A constraint with a larger one is taken to be active at the optimum.
_SMALL = 1e-4  # Of the largest variable. No larger one is taken for a solver's dust.


@dataclass(frozen=True, eq=False, kw_only=True)
class ConicRun(Run):
    """Its ``certificate`` is that of the task which the problem stands for, if there is one."""

    proof: ConicCertificate | None = None
    shown: str | None = None  # "infeasible" or "unbounded", by a ray that the verifier checked.
    prices: tuple[Price, ...] = ()

    @property
    def bounds(self) -> Bounds | None:
        return self.certificate or self.proof


class Attempts:
    def __init__(self, statement: Statement, solver: str, options: Options, *, from_defaults: bool = False) -> None:
        self.statement, self.solver, self.options, self.from_defaults = statement, solver, options, from_defaults

    def run(self, formulation: str, *, dual: bool = False) -> ConicRun:
        """The best attempt, whose point is left in the problem's variables."""
        runs: list[ConicRun] = []
        for rung in (DEFAULTS, *_LADDER) if self.from_defaults else _LADDER:
            if self.options.expired or any(run.shown or run.holds for run in runs):
                break
            self.options.tell(f"{formulation} with {self.solver}, attempt {len(runs) + 1}")
            units = self._units(rung, min(runs, key=rank).proof if runs else None)
            runs += self._on_rung(formulation, rung, units, dual=dual)
        best = min(runs, key=rank, default=self._run(formulation, status=OUT_OF_TIME))
        if runs and runs[-1].shown:
            best = runs[-1]
        elif self.options.expired and not best.holds:
            best = replace(best, status=OUT_OF_TIME)
        leave(self.statement, best)
        return best.after(run.attempts[0] for run in runs)

    def _on_rung(self, formulation: str, rung: Rung, units: Equilibration, *, dual: bool) -> Iterator[ConicRun]:
        """A solver of many cheap steps finds the active constraints long before it settles on them. So it gets a
        second attempt with those as equations, which is certified on the problem as it was."""
        form, active = units.form.dual() if dual else units.form, None
        for again in (False, True):
            reply, answer = self._solved(form, rung, active)
            proof = None
            if answer is not None and reply.value is not None:
                value = units.value * (-reply.value if dual else reply.value)
                proof = self._proof(*units.restore(*(units.form.from_dual(*answer) if dual else answer)), value)
                reply = replace(reply, value=self.statement.sign * value)
            run = self._described(formulation, rung, reply, proof, ", active set fixed" if again else "")
            if not again and reply.status.startswith((INFEASIBLE, UNBOUNDED)) and (shown := self._no_optimum(rung)):
                run = replace(run, shown=shown, solvable=False)
            yield replace(run, tightened=False) if again and not run.holds else run
            if answer is None or run.holds or rung is DEFAULTS or self.options.expired:
                return
            if not dialect_of(self.solver).first_order or not len(active := _clearly_active(form, *answer)):
                return

    def _run(self, formulation: str, **found: Any) -> ConicRun:
        return ConicRun(formulation=formulation, solver=self.solver, rows=len(self.statement.form.b), **found)

    def _units(self, rung: Rung, known: ConicCertificate | None) -> Equilibration:
        form = self.statement.form
        if rung.form in (AS_GIVEN, AS_WRITTEN):
            return Equilibration.none(form)
        if known is None or not math.isfinite(known.objective):
            return Equilibration.of(form)
        return Equilibration.of(form, known.x, abs(known.objective))

    def _solved(
        self, form: ConicForm, rung: Rung, active: Array | None = None
    ) -> tuple[Reply, tuple[Array, Array] | None]:
        started, restated = time.perf_counter(), Restated(form, active)
        built = time.perf_counter() - started
        reply = solved_warm(restated.problem, self.solver, rung.settings(self.solver, self.options), self.options)
        return replace(reply, compile_seconds=built + reply.compile_seconds), restated.answer()

    def _proof(self, x: Array, y: Array, value: float) -> ConicCertificate:
        point, tol, tried = mended(self.statement.form, x, y, self.options), self.options.tol, []
        for candidate in _with_exact_zeros(x, point, abs(value), tol):
            tried.append(certify(self.statement, candidate, point, tol, claimed_y=y, claimed_value=value))
            if tried[-1].holds:
                break
        return min(tried, key=lambda each: (not each.holds, each.breaks_additions, each.gap))

    def _described(
        self, formulation: str, rung: Rung, reply: Reply, proof: ConicCertificate | None, remark: str
    ) -> ConicRun:
        solver, options, value = self.solver, self.options, reply.value if proof else None
        attempt = attempt_of(reply, rung.described(solver, options) + remark, proof, rows=len(self.statement.form.b))
        return self._run(
            formulation,
            status=reply.status,
            value=value,
            proof=proof,
            attempts=(replace(attempt, value=value),),
            message=explained(reply, solver),
            tightened=rung.tightens(solver, options) and dialect_of(solver).can_reach(options.tol),
        )

    def _no_optimum(self, rung: Rung) -> str | None:
        """A problem is unbounded if its dual is infeasible and it has a feasible point."""
        form, rung = self.statement.form, PLAIN if rung is DEFAULTS else rung
        if self._has_ray(form, rung):
            return INFEASIBLE
        if not self._has_ray(form.dual(), rung):
            return None
        _, answer = self._solved(nothing := form.without_objective(), rung)
        if answer is None:
            return None
        x, y = answer[0], np.zeros(len(form.b))
        proof = certify(self.statement, x, DualPoint.of(nothing, x, y), self.options.tol, claimed_y=y, claimed_value=0)
        return None if Condition.WRITTEN_CONSTRAINTS in proof.missed else UNBOUNDED

    def _has_ray(self, form: ConicForm, rung: Rung) -> bool:
        """Seeks the ray with the least b·y + ½‖y‖². That always has an optimum, which is 0 if there is no ray."""
        if not len(form.b):
            return False
        nothing = form.without_objective()
        units = Equilibration.of(nothing)
        _, answer = self._solved(replace(units.form.dual(), P=sparse.eye_array(len(form.b), format="csr")), rung)
        if answer is None:
            return False
        x, y = np.zeros(len(form.c)), answer[0]
        for floor in (_SMALL, 0.0):
            kept = units.restore(x, np.where(np.abs(y) > floor * np.abs(y).max(), y, 0.0))[1]
            if proves_infeasible(form, mended(nothing, x, kept, self.options, lift=False).y):
                return True
        return False


def leave(statement: Statement, run: ConicRun) -> None:
    """Put this run's point into the problem's variables."""
    if run.proof is None:
        statement.clear(run.shown or "")
    else:
        statement.place(run.proof.x, run.proof.y, verified=run.proof.holds)


def rank(run: ConicRun) -> tuple[bool, bool, float]:
    return not run.holds, run.proof is None or run.proof.breaks_additions, run.gap


def _clearly_active(form: ConicForm, x: Array, y: Array) -> Array:
    rows = np.arange(form.cones.zero, form.cones.linear)
    pulls, slacks = y[rows], np.abs(form.b - form.A @ x)[rows]
    if not (pulls > 0).any():
        return rows[:0]
    return rows[(pulls > _CLEARLY * pulls[pulls > 0].mean()) & (slacks <= _CLEARLY**2 * slacks.mean())]


def _with_exact_zeros(x: Array, dual: DualPoint, value: float, tol: float) -> Iterator[Array]:
    """Points to try in turn. Solvers return dust for 0, which is small and has next to no effect on the objective."""
    small, effects = np.abs(x) <= _SMALL * max(float(np.abs(x).max()), 1.0), np.abs(x) * dual.sizes
    tried: set[int] = set()
    for most in (tol * value, SOLVERS_SHARE * tol * value, -1.0, math.inf):  # The last serves an optimum of 0.
        dust = small & (effects <= most) & (x != 0)
        if (count := int(dust.sum())) not in tried:
            tried.add(count)
            yield np.where(dust, 0.0, x)
