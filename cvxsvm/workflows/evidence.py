"""One margin of one task: guess, solve each formulation, polish, and check."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cvxsvm.known_formulations import FORMULATIONS
from cvxsvm.options import NATIVE_TOL, Options
from cvxsvm.solution import Solution
from cvxsvm.solvers.native.engine import Native
from cvxsvm.solvers.native.smo.sharing import Sharing
from cvxsvm.solvers.polish import polish, snapped
from cvxsvm.solvers.run import NATIVE, OPTIMAL, Run
from cvxsvm.solvers.witnesses import multipliers_unique
from cvxsvm.task import Task
from cvxsvm.verifier import VERIFIED, Certificate, Check, Condition, certify_mended, support, verdict, zero
from cvxsvm.verifier.agreement import values_agree
from cvxsvm.verifier.delivery import as_delivered
from cvxsvm.workflows.results import Evidence

_NEAR_ENOUGH_TO_POLISH = 1e-2  # From a larger gap, the polish would be solving the problem anew.


@dataclass(frozen=True)
class Plan:
    solvers: Sequence[str]
    formulations: Sequence[str]  # Of both margins; each task picks its own.
    thorough: bool = False  # Also check the support vectors and the hard margin.
    sharing: Sharing | None = None

    def of(self, task: Task) -> list[str]:
        return [name for name in self.formulations if FORMULATIONS[name].hard == task.hard]

    @property
    def through_cvxpy(self) -> list[str]:
        return [solver for solver in self.solvers if solver != NATIVE]


def guess_for(task: Task, plan: Plan, options: Options) -> Run:
    """The native answer: the result itself, or else only a guide to the reduction and the scaling."""
    if plan.through_cvxpy:
        options = replace(options, tol=min(options.tol, NATIVE_TOL))
    return Native(task, sharing=plan.sharing).solve(options)


def gather_evidence(task: Task, plan: Plan, guess: Run, options: Options, done: Run | None = None) -> Evidence:
    """``done`` is a run of the plan that has been made already."""
    assert guess.certificate is not None
    task = zero.informed(task, guess.certificate)
    runs = _runs(task, plan, guess, options, done)
    if plan.through_cvxpy or plan.thorough:
        certificate = _polished(task, runs, guess, options)
    else:
        certificate = as_delivered(task, guess.certificate)
    checks: list[Check] = []
    extra: list[tuple[str, Run]] = []
    unique, finished = None, True
    if len(values := [run.value for run in runs if run.status == OPTIMAL and run.value is not None]) > 1:
        checks.append(values_agree(values, options.tol, task.zero_scale))
    if plan.thorough and task.plain and options.expired:
        finished = False  # No time is left for the support vectors' checks.
    elif plan.thorough and task.plain and certificate.holds:
        resolved = None
        if certificate.multipliers.any():
            alone = _on_support_vectors(task, certificate, options)
            extra.append(("the support vectors alone", alone))
            resolved = alone.certificate.solution if alone.certificate else None
        checks += [
            support.implications(task, certificate),
            support.others_have_no_effect(task, certificate),
            support.same_optimum_alone(task, certificate, resolved),
        ]
        unique = multipliers_unique(task, certificate)
    return Evidence(
        verdict=verdict.of_margin((run.verdict for run in runs), certificate, checks, finished=finished),
        runs=tuple(runs),
        checks=tuple(checks),
        guess=guess if plan.through_cvxpy and task.plain else None,
        extra=tuple(extra),
        certificate=certificate,
        support=support.classify(task, certificate, unique),
    )


def _runs(task: Task, plan: Plan, guess: Run, options: Options, done: Run | None) -> list[Run]:
    if not plan.through_cvxpy:
        return [guess]
    from cvxsvm.solvers.cvxpy.retries import solve_with
    from cvxsvm.solvers.cvxpy.stage import Stage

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
    best = min(
        runs, key=lambda run: (run.verdict != VERIFIED, not FORMULATIONS[run.formulation].has_multipliers, run.gap)
    )
    candidates = []

    def certified(point: Solution) -> Certificate:
        return as_delivered(task, certify_mended(task, point, options.tol, intercept="middle"))

    def flaws(each: Certificate) -> tuple[bool, bool]:
        return bool(each.missed - {Condition.KERNEL_AS_GIVEN}), not support.implications(task, each).holds

    # At an optimum of 0 the guess has w = 0 exactly, which no polish improves on.
    for start in () if guess.certificate.at_zero else (best.certificate, guess.certificate):
        if start is not None and start.gap < _NEAR_ENOUGH_TO_POLISH and not options.expired:
            options.tell("polishing")
            with np.errstate(all="ignore"):
                point = (
                    polish(task, start, options) if task.plain else start.solution.but(multipliers=snapped(task, start))
                )
            candidates.append(certified(point))
            if not any(flaws(candidates[-1])):
                return candidates[-1]
    candidates.append(certified(guess.certificate.solution))
    if not candidates[-1].holds and best.certificate is not None:
        candidates.append(as_delivered(task, best.certificate))
    if holding := [each for each in candidates if each.holds]:
        return min(holding, key=lambda each: (flaws(each), each.gap))
    return min(candidates, key=lambda each: (each.breaks_additions, each.gap))


def _on_support_vectors(task: Task, certificate: Certificate, options: Options) -> Run:
    options.tell("solving again on the support vectors alone")
    alone = task.subset(np.flatnonzero(certificate.multipliers))
    return Native(alone).solve(replace(options, progress=None))
