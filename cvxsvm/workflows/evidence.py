"""One margin of one task: guess, solve each formulation, polish, and check."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from cvxsvm.known_formulations import FORMULATIONS
from cvxsvm.options import NATIVE_TOL, Options
from cvxsvm.solution import Solution
from cvxsvm.solvers.guess import Guess
from cvxsvm.solvers.native.engine import Native
from cvxsvm.solvers.native.smo.sharing import Sharing
from cvxsvm.solvers.polish import polish, snapped
from cvxsvm.solvers.run import NATIVE, OPTIMAL, OUT_OF_ROUNDS, Run
from cvxsvm.solvers.witnesses import multipliers_unique
from cvxsvm.task import Task
from cvxsvm.verifier import VERIFIED, Certificate, Check, Condition, certify_mended, support, verdict, zero
from cvxsvm.verifier.agreement import values_agree
from cvxsvm.verifier.delivery import as_delivered
from cvxsvm.workflows.results import Evidence

if TYPE_CHECKING:
    from cvxsvm.solvers.cvxpy.route import Route

_NEAR_ENOUGH_TO_POLISH = 1e-2  # From a larger gap, the polish would be solving the problem anew.


@dataclass(frozen=True)
class Plan:
    solvers: Sequence[str]
    formulations: Sequence[str]  # Of both margins; each task picks its own.
    thorough: bool = False  # Also check the support vectors and the hard margin.
    sharing: Sharing | None = None
    small: bool = True  # Whether the problem is small enough to hand to a solver whole.
    from_defaults: bool = False  # Whether each run begins as a user's own call to CVXPY would,
    uncentred: Task | None = None  # which is on these rows.
    named: bool = True  # Whether the user chose each solver.
    beside: bool = False  # Whether the task is only shown beside the one that was asked for.
    exact: bool = False  # Whether exact arithmetic will follow.
    starts: Sequence[Solution | None] = ()  # What the engine found for each task when it solved them together,
    start: Solution | None = None  # and for the one at hand.

    def of(self, task: Task) -> list[str]:
        return [name for name in self.formulations if FORMULATIONS[name].hard == task.hard]

    @property
    def through_cvxpy(self) -> list[str]:
        return [solver for solver in self.solvers if solver != NATIVE]

    def route(self, task: Task, guess: Guess, options: Options) -> Route:
        from cvxsvm.solvers.cvxpy.route import Route

        uncentred = self.uncentred and replace(self.uncentred, C=task.C)
        return Route(
            task=task,
            guess=guess,
            options=options,
            small=self.small,
            from_defaults=self.from_defaults,
            uncentred=uncentred,
            beside=self.beside,
        )


def guess_for(task: Task, plan: Plan, options: Options) -> Guess:
    """The native answer: the result itself, or else a guide to the reduction and the scaling, should they be needed."""
    if plan.through_cvxpy:
        options = replace(options, tol=min(options.tol, NATIVE_TOL))
    guess = Guess(lambda: Native(task, sharing=plan.sharing).solve(options, plan.start))
    if options.deadline < math.inf:  # A solver may take all the time, and there must still be bounds to give.
        _ = guess.run
    return guess


def gather_evidence(task: Task, plan: Plan, guess: Guess, options: Options, done: Run | None = None) -> Evidence:
    """``done`` is a run that has been made already."""
    if not task.loss.has_margins and task.plain:  # Only the engine's w is exactly 0, as an optimum of 0 needs.
        task = zero.informed(task, guess.certificate)
    runs, extra = _runs(task, plan, guess, options, done)
    if plan.through_cvxpy or plan.thorough or plan.exact:
        certificate = _polished(task, runs, guess, options)
    else:
        certificate = as_delivered(task, guess.certificate)
    cut_short = options.expired or any(run.status == OUT_OF_ROUNDS for run in runs)
    if task.plain and not cut_short and (not certificate.holds or any(map(_undecidable, runs))):
        from cvxsvm.workflows import rounding

        runs, certificate = rounding.settled(task, runs, certificate, options)
    checks: list[Check] = []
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
        guess=guess.run if guess.consulted and plan.through_cvxpy else None,
        extra=tuple(extra),
        certificate=certificate,
        support=support.classify(task, certificate, unique),
    )


def _undecidable(run: Run) -> bool:
    return run.certificate is not None and run.certificate.undecidable


def _runs(
    task: Task, plan: Plan, guess: Guess, options: Options, done: Run | None
) -> tuple[list[Run], list[tuple[str, Run]]]:
    """The runs that were asked for, and any others that those needed."""
    if not plan.through_cvxpy:
        return [guess.run], []
    route, runs = plan.route(task, guess, options), []
    if done is not None:
        route.runs[done.formulation, done.solver] = done
    for solver in plan.solvers:
        runs += [guess.run] if solver == NATIVE else [route.run(name, solver) for name in plan.of(task)]
    others = (run for run in route.runs.values() if run not in runs and run is not done)
    return runs, [("the hinge problem's lower bound", run) for run in others]


def _polished(task: Task, runs: list[Run], guess: Guess, options: Options) -> Certificate:
    """Exact zeros for the best run's point. If no run got near the optimum, the guess gives the best bounds."""
    best = min(
        runs, key=lambda run: (run.verdict != VERIFIED, not FORMULATIONS[run.formulation].has_multipliers, run.gap)
    )
    candidates = []

    def certified(point: Solution) -> Certificate:
        return as_delivered(task, certify_mended(task, point, options.tol, intercept="middle"))

    def flaws(each: Certificate) -> tuple[bool, bool]:
        return bool(each.missed - {Condition.KERNEL_AS_GIVEN}), not support.implications(task, each).holds

    def starts() -> Iterator[Certificate | None]:
        yield best.certificate
        yield guess.consult()

    for start in () if task.zero_scale else starts():  # There the guess has w = 0 exactly, which no polish improves on.
        if start is not None and start.gap < _NEAR_ENOUGH_TO_POLISH and not options.expired:
            options.tell("polishing")
            with np.errstate(all="ignore"):
                point = (
                    polish(task, start, options) if task.plain else start.solution.but(multipliers=snapped(task, start))
                )
            candidates.append(certified(point))
            if not any(flaws(candidates[-1])):
                return candidates[-1]
    candidates.append(certified(guess.consult().solution))
    if not candidates[-1].holds and best.certificate is not None:
        candidates.append(as_delivered(task, best.certificate))
    near_zero = any(each.maybe_zero for each in candidates)  # Then every relative gap is about 1.
    if holding := [each for each in candidates if each.holds]:
        return min(holding, key=lambda each: (flaws(each), each.gap))
    return min(candidates, key=lambda each: (each.breaks_additions, each.upper - each.lower if near_zero else each.gap))


def _on_support_vectors(task: Task, certificate: Certificate, options: Options) -> Run:
    options.tell("solving again on the support vectors alone")
    alone = task.subset(np.flatnonzero(certificate.multipliers))
    return Native(alone).solve(replace(options, progress=None))
