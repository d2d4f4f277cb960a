"""One margin of one task: guess, solve each formulation, polish, and check."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cvxsvm.options import NATIVE_TOL, Options
from cvxsvm.solvers.native import Native
from cvxsvm.solvers.native.sharing import Sharing
from cvxsvm.solvers.polish import polish, snapped
from cvxsvm.solvers.run import NATIVE, Run
from cvxsvm.solvers.witnesses import multipliers_unique
from cvxsvm.task import Task
from cvxsvm.verifier import FAILED, INCONCLUSIVE, VERIFIED, Certificate, Check, certify, support, worst_verdict
from cvxsvm.verifier.agreement import values_agree
from cvxsvm.workflows.results import Group

SOFT, HARD = ("soft", "hinge", "dual"), ("hard", "hard-dual")


@dataclass(frozen=True)
class Plan:
    solvers: Sequence[str]
    formulations: Sequence[str]  # Of both margins; each group picks its own.
    thorough: bool = False  # Also check the support vectors and the hard margin.
    sharing: Sharing | None = None

    def of(self, task: Task) -> list[str]:
        return [name for name in self.formulations if (name in HARD) == task.hard]

    @property
    def through_cvxpy(self) -> list[str]:
        return [solver for solver in self.solvers if solver != NATIVE]


def guess_for(task: Task, plan: Plan, options: Options) -> Run:
    """The native answer: the result itself, or else only a guide to the reduction and the scaling."""
    if plan.through_cvxpy:
        options = replace(options, tol=min(options.tol, NATIVE_TOL))
    return Native(task, sharing=plan.sharing).solve(task.C, options)


def solve_group(task: Task, plan: Plan, guess: Run, options: Options, done: Run | None = None) -> Group:
    """``done`` is a run of the plan that has been made already."""
    runs = _runs(task, plan, guess, options, done)
    certificate = _polished(task, runs, guess, options) if plan.through_cvxpy or plan.thorough else guess.certificate
    assert certificate is not None
    checks: list[Check] = []
    extra: list[tuple[str, Run]] = []
    unique = None
    if len(values := [run.value for run in runs if run.status == "optimal" and run.value is not None]) > 1:
        checks.append(values_agree(values, options.tol))
    verdicts = [run.verdict for run in runs] + [VERIFIED if certificate.holds else INCONCLUSIVE]
    if checks and not checks[0].holds:
        verdicts.append(INCONCLUSIVE if certificate.undecidable else FAILED)
    if plan.thorough and task.plain and options.expired:
        verdicts.append(INCONCLUSIVE)  # No time is left for the support vectors' checks.
    elif plan.thorough and task.plain and certificate.holds:
        alone = _on_support_vectors(task, certificate, options)
        extra.append(("the support vectors alone", alone))
        own = [
            support.implications(task, certificate),
            support.others_have_no_effect(task, certificate),
            support.same_optimum_alone(task, certificate, alone.certificate.solution if alone.certificate else None),
        ]
        # These rest on our own polish and engine, so a miss contradicts no solver.
        verdicts.append(VERIFIED if all(check.holds for check in own) else INCONCLUSIVE)
        checks, unique = checks + own, multipliers_unique(task, certificate)
    return Group(
        worst_verdict(verdicts),
        tuple(runs),
        tuple(checks),
        guess if plan.through_cvxpy and task.plain else None,
        tuple(extra),
        certificate,
        support.classify(task, certificate, unique),
    )


def _runs(task: Task, plan: Plan, guess: Run, options: Options, done: Run | None) -> list[Run]:
    if not plan.through_cvxpy:
        return [guess]
    from cvxsvm.solvers.stage import Stage
    from cvxsvm.solvers.via_cvxpy import solve_with

    assert guess.certificate is not None
    stage, runs = Stage.choose(task, guess.certificate, options), []
    for solver in plan.solvers:
        if solver == NATIVE:
            runs.append(guess)
            continue
        for name in plan.of(task):
            known = done if done and (done.formulation, done.solver) == (name, solver) else None
            runs.append(known or solve_with(stage, name, solver, options))
    return runs


def _polished(task: Task, runs: list[Run], guess: Run, options: Options) -> Certificate:
    """Exact zeros for the best run's point. If no run got near the optimum, the guess gives the best bounds."""
    assert guess.certificate is not None
    best = min(runs, key=lambda run: (run.verdict != VERIFIED, run.formulation == "hinge", run.gap))
    candidates = []
    for start in (best.certificate, guess.certificate):
        if start is not None and start.gap < 1e-2 and not options.expired:
            options.tell("polishing")
            with np.errstate(all="ignore"):
                point = (
                    polish(task, start, options) if task.plain else start.solution.but(multipliers=snapped(task, start))
                )
            candidates.append(certify(task, point, options.tol, intercept="middle"))
            if candidates[-1].holds and support.implications(task, candidates[-1]).holds:
                return candidates[-1]
    candidates.append(certify(task, guess.certificate.solution, options.tol, intercept="middle"))
    if not candidates[-1].holds and best.certificate is not None:
        candidates.append(best.certificate)
    return min(candidates, key=lambda each: (not each.holds, support.implications(task, each).value > 1e-6, each.gap))


def _on_support_vectors(task: Task, certificate: Certificate, options: Options) -> Run:
    options.tell("solving again on the support vectors alone")
    alone = task.subset(np.flatnonzero(certificate.multipliers))
    return Native(alone).solve(task.C, replace(options, progress=None))
