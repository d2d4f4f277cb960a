"""``solve``, ``verify`` and ``compare`` for any convex ``cvxpy.Problem``."""

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from cvxsvm.arrays import Array
from cvxsvm.data.matrices import dense
from cvxsvm.errors import InputError
from cvxsvm.formulations.stated import Statement, prices
from cvxsvm.known_formulations import FORMULATIONS, OWN_DUAL
from cvxsvm.options import Options
from cvxsvm.solution import Price
from cvxsvm.solvers.conic.attempts import INFEASIBLE, Attempts, ConicRun, leave, rank
from cvxsvm.solvers.registry import with_cones
from cvxsvm.solvers.run import OPTIMAL
from cvxsvm.verifier import Check, verdict
from cvxsvm.verifier.agreement import dual_agrees, values_agree
from cvxsvm.verifier.conic.certifying import ConicCertificate
from cvxsvm.workflows.displayed import Displayed
from cvxsvm.workflows.evidence import Plan


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ProgramResult(Displayed):
    """The certified point is also in the problem's own variables, and its multipliers are in the constraints."""

    kind = "program"
    command: str
    verdict: str
    runs: tuple[ConicRun, ...]
    checks: tuple[Check, ...]  # Across the runs.
    certificate: ConicCertificate | None
    variables: Mapping[str, Array] = field(default_factory=dict)  # By name.
    prices: tuple[Price, ...] = ()
    shown: str | None = None  # "infeasible" or "unbounded", by a ray that the verifier checked.
    causes: tuple[str, ...] = ()
    maximises: bool
    tol: float
    seconds: float

    @property
    def objective(self) -> float:
        return math.nan if self.certificate is None else self.certificate.objective

    @property
    def gap(self) -> float:
        return math.inf if self.certificate is None else self.certificate.gap

    @property
    def constraint_multipliers(self) -> list[Array]:
        return [price.multiplier for price in self.prices]

    def __repr__(self) -> str:
        return f"<{self.command}: {self.verdict}, {self.shown or f'gap {self.gap:.1e}'}>"


def no_optimum(shown: str) -> str:
    if shown == INFEASIBLE:
        return "It is infeasible: a checked combination of its constraints is a contradiction."
    return "It is unbounded: from a feasible point, the objective improves without end along a checked direction."


def verdict_of(run: ConicRun) -> str:
    return verdict.of_no_optimum() if run.shown else run.verdict


def agreement(runs: Sequence[ConicRun], tol: float) -> list[Check]:
    answered = [run for run in runs if run.status == OPTIMAL and run.value is not None and run.bounds is not None]
    if len(answered) < 2:
        return []
    zero_scale = max(run.bounds.scale * run.bounds.at_zero for run in answered if run.bounds)
    return [values_agree([run.value or 0.0 for run in answered], tol, zero_scale)]


def certified(command: str, problem: Any, plan: Plan, options: Options, own_dual: Any = None) -> ProgramResult:
    started, statement, runs = time.perf_counter(), Statement(problem), []
    others = None if own_dual is None else Statement(own_dual)
    solvers = with_cones(plan.solvers, statement.form.cones, named=plan.named)
    for solver in solvers:
        for name in plan.formulations:
            attempts = Attempts(statement, solver, options, from_defaults=plan.from_defaults)
            runs.append(attempts.run(name, dual=FORMULATIONS[name].is_dual))
            if runs[-1].shown:  # Then the dual has no optimum either.
                break
    best, checks = min(runs, key=rank), agreement(runs, options.tol)
    if not best.holds:
        best = next((run for run in runs if run.shown), best)
    causes = [no_optimum(best.shown)] if best.shown else []
    verdicts = list(map(verdict_of, runs))
    if others is not None and best.proof is not None and best.proof.holds:
        (solver,) = with_cones(solvers, others.form.cones, named=True)
        runs.append(theirs := Attempts(others, solver, options).run(OWN_DUAL.name))
        found, cause = _against_own_dual(best.proof, theirs, statement.sign, same_sense=statement.sign == others.sign)
        checks, causes = checks + found, causes + cause
        verdicts.append(verdict_of(theirs))
    leave(statement, best)
    return ProgramResult(
        command=command,
        verdict=verdict.of_margin(verdicts, best.proof, checks),
        runs=tuple(runs),
        checks=tuple(checks),
        certificate=best.proof,
        variables=_values(problem) if best.proof else {},
        prices=prices(problem.constraints) if best.proof else (),
        shown=best.shown,
        causes=tuple(causes),
        maximises=statement.sign < 0,
        tol=options.tol,
        seconds=time.perf_counter() - started,
    )


def _values(problem: Any) -> dict[str, Array]:
    """Variables with one name are told apart by a number."""
    found: dict[str, Array] = {}
    for number, variable in enumerate(problem.variables()):
        name = f"{variable.name()} ({number})" if variable.name() in found else variable.name()
        found[name] = np.array(dense(variable.value))
    return found


def _against_own_dual(
    primal: ConicCertificate, theirs: ConicRun, sign: float, *, same_sense: bool
) -> tuple[list[Check], list[str]]:
    """A dual with the primal's sense is taken to be negated, as textbooks often write it."""
    if theirs.shown:
        hint = "a constraint too many, or a wrong sign" if theirs.shown == INFEASIBLE else "a constraint too few"
        return [], [f"Your dual is {theirs.shown} although the primal has an optimum: look for {hint}."]
    if theirs.proof is None or not theirs.proof.holds:
        return [], ["Your dual's own optimum could not be certified."]
    value = -theirs.proof.objective if same_sense else theirs.proof.objective
    check = dual_agrees(primal.objective, value, primal.tol, primal.scale * primal.at_zero)
    causes = ["Your dual has the primal's sense, so its value is negated."] if same_sense else []
    if not check.holds:
        side = "above" if value > primal.objective else "below"
        meaning = (
            "so it breaks weak duality: look for a missing constraint, or a wrong sign or factor"
            if sign * (value - primal.objective) > 0
            else "so it is a bound but not the best: look for a constraint too many, or a wrong factor"
        )
        causes.append(f"Your dual's optimum {value:.10g} is {side} the primal's {primal.objective:.10g}, {meaning}.")
    return [check], causes


def formulations_of(formulation: Any, *, both: bool) -> list[str]:
    """Such a problem has itself, and the dual that is derived from it."""
    if formulation is None:
        return ["primal", "dual"] if both else ["primal"]
    if (name := str(formulation).lower()) not in ("primal", "dual"):
        raise InputError(f"A problem of your own has the formulations primal and dual, but not {formulation!r}.")
    return [name]
