"""One task from start to verdict: its own margin, and the hard margin beside a soft one."""

import math
import time
from dataclasses import dataclass, replace

import numpy as np

from cvxsvm.known_formulations import FORMULATIONS, main_primal
from cvxsvm.options import Options
from cvxsvm.solvers import witnesses
from cvxsvm.solvers.guess import Guess
from cvxsvm.solvers.native.thresholds import TINY
from cvxsvm.solvers.run import Run
from cvxsvm.task import Task
from cvxsvm.verifier import verdict
from cvxsvm.verifier.agreement import margins_agree
from cvxsvm.verifier.delivery import as_delivered
from cvxsvm.verifier.separability import Separability, check_overlap, from_answer, from_hard_margin
from cvxsvm.workflows.evidence import Plan, gather_evidence, guess_for
from cvxsvm.workflows.overlap import refuse_small_nu
from cvxsvm.workflows.results import Evidence, TaskResult


@dataclass(frozen=True, kw_only=True)
class Effort:
    """The seconds for a hard margin that nobody asked for.

    Most large data are separable only by a margin too thin to compute with, so it must not outlast the job by much.
    """

    tiny: float  # A tiny task needs a small part of this, so a busy machine gives it the same answer.
    least: float
    share: float  # Of the time that the job itself took.

    def seconds(self, task: Task, spent: float) -> float:
        return self.tiny if len(task) <= TINY else self.least + self.share * spent


_DECIDING = Effort(tiny=5, least=0.05, share=1 / 3)
_SOLVING = Effort(tiny=10, least=1, share=2)


def solve_task(task: Task, total_rows: int, plan: Plan, options: Options) -> TaskResult:
    if task.hard:
        separability, evidence = _hard_margin(task, plan, Separability(), options)
        return TaskResult.of(task, total_rows, evidence, separability=separability)
    started = time.perf_counter()
    guess = guess_for(task, plan, options)
    if task.loss.has_totals and not plan.exact:
        refuse_small_nu(task, guess.certificate)
    soft = gather_evidence(task, plan, guess, options)
    assert soft.certificate is not None
    separability, hard = from_answer(task, soft.certificate), None
    if plan.thorough and any(FORMULATIONS[name].hard for name in plan.formulations):
        spent = time.perf_counter() - started
        search, solving = _DECIDING.seconds(task, spent), _SOLVING.seconds(task, spent)
        separability, hard = _hard_margin(
            task.at(math.inf), replace(plan, beside=True), separability, options.within(solving), search
        )
    return TaskResult.of(task, total_rows, soft, separability=separability, hard=hard)


def _hard_margin(
    task: Task, plan: Plan, known: Separability, options: Options, search: float = math.inf
) -> tuple[Separability, Evidence]:
    """``search`` bounds the seconds for deciding separability, where the hard margin is only shown beside another."""
    separability, guess = _separate(task, plan, known, options if known.separable else options.within(search))
    if separability.separable is False:
        return separability, Evidence(
            verdict=verdict.of_missing_margin(asked_for=not plan.beside),
            runs=_without_optimum(task, plan, separability, options),
        )
    assert guess is not None
    if not separability.separable or (plan.beside and not guess.certificate.holds):
        usable = (
            as_delivered(task, guess.certificate) if separability.separable and math.isfinite(guess.run.gap) else None
        )
        runs = () if plan.through_cvxpy else (guess.run,)
        return separability, Evidence(
            verdict=verdict.of_margin([], None), runs=runs, guess=guess.run, certificate=usable
        )
    evidence = gather_evidence(task, replace(plan, thorough=plan.thorough and not plan.beside), guess, options)
    assert evidence.certificate is not None
    if evidence.certificate.holds:
        separability = from_hard_margin(task, separability, evidence.certificate)
        if plan.thorough:
            evidence = _with_soft_margin(task, plan, evidence, options)
    return separability, evidence


def _separate(task: Task, plan: Plan, known: Separability, options: Options) -> tuple[Separability, Guess | None]:
    """Decide separability, and unless the answer is no, solve the hard margin natively."""
    options.tell("deciding separability")
    if known.separable is None:
        known = witnesses.from_twins(task)
    if known.separable is None:
        with np.errstate(all="ignore"):
            known = witnesses.from_hulls(task, options)
    if known.separable is False:
        return known, None
    guess = guess_for(task, plan, options)
    _ = guess.run  # Now, so that it keeps to the time that this search has.
    if known.separable is None:
        found = from_answer(task, guess.certificate)
        if not found.separable:
            found = min(known, check_overlap(task, guess.certificate.multipliers), key=lambda each: each.margin_limit)
        known = found
    if known.separable is None and not options.expired:
        from cvxsvm.workflows import rounding

        known = rounding.separability(task, known, guess.certificate, options)
    return known, guess


def _without_optimum(task: Task, plan: Plan, separability: Separability, options: Options) -> tuple[Run, ...]:
    """Each solver should say infeasible or unbounded."""
    if not plan.through_cvxpy:
        return ()
    assert separability.rows is not None
    route = plan.route(task, guess_for(task, plan, replace(options, deadline=math.inf)), options)
    witness = task.subset(np.searchsorted(task.rows, separability.rows))
    return tuple(route.status(name, solver, witness) for solver in plan.through_cvxpy for name in plan.of(task))


def _with_soft_margin(task: Task, plan: Plan, hard: Evidence, options: Options) -> Evidence:
    """With C above every hard-margin λ, the soft margin must give the same optimum."""
    assert hard.certificate is not None
    C = 2 * float(np.max(hard.certificate.multipliers / task.costs))
    soft, name = task.at(C), main_primal(task.loss.name, hard=False).name
    one = replace(plan, solvers=plan.solvers[:1], from_defaults=False)
    guess = guess_for(soft, one, options)
    run = one.route(soft, guess, options).run(name, one.solvers[0]) if one.through_cvxpy else guess.run
    value = math.nan if run.certificate is None else run.certificate.upper
    check = margins_agree(hard.certificate.upper, value, C, options.tol)
    return replace(
        hard,
        verdict=verdict.of_margin([hard.verdict, run.verdict], hard.certificate, [check]),
        checks=(*hard.checks, check),
        extra=(*hard.extra, (f"the soft margin at C = {C:.3g}", run)),
    )
