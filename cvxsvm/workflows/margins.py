"""One task from start to verdict: its own margin, and the hard margin beside a soft one."""

from __future__ import annotations

import math
import time
from dataclasses import replace

import numpy as np

from cvxsvm.options import Options
from cvxsvm.solvers import witnesses
from cvxsvm.solvers.native.kernel import TINY
from cvxsvm.solvers.run import Run
from cvxsvm.task import Task
from cvxsvm.verifier import FAILED, INCONCLUSIVE, VERIFIED, worst_verdict
from cvxsvm.verifier.agreement import values_agree
from cvxsvm.verifier.separability import Separability, check_overlap, from_answer
from cvxsvm.workflows.groups import HARD, Plan, guess_for, solve_group
from cvxsvm.workflows.results import Group, TaskResult


def solve_task(task: Task, total_rows: int, plan: Plan, options: Options) -> TaskResult:
    if task.hard:
        separability, group = _hard_group(task, plan, Separability(), options)
        verdict = FAILED if separability.separable is False else group.verdict
        return TaskResult.of(task, total_rows, replace(group, verdict=verdict), separability=separability)
    started = time.perf_counter()
    soft = solve_group(task, plan, guess_for(task, plan, options), options)
    assert soft.certificate is not None
    separability, hard = from_answer(soft.certificate), None
    if plan.thorough and set(plan.formulations) & set(HARD):
        # Most large data are separable only by a margin too thin to compute with, so the effort is bounded.
        spent = time.perf_counter() - started
        search, solving = (5.0, 10.0) if len(task) <= TINY else (0.05 + spent / 3, 1.0 + 2 * spent)
        separability, hard = _hard_group(task.at(math.inf), plan, separability, options.within(solving), search)
    return TaskResult.of(task, total_rows, soft, separability=separability, hard=hard)


def _hard_group(
    task: Task, plan: Plan, known: Separability, options: Options, search: float = math.inf
) -> tuple[Separability, Group]:
    separability, guess = _separate(task, plan, known, options if known.separable else options.within(search))
    if separability.separable is False:
        return separability, Group(VERIFIED, _without_optimum(task, plan, separability, options))
    assert guess is not None and guess.certificate is not None
    if not separability.separable or (search < math.inf and not guess.certificate.holds):
        usable = guess.certificate if separability.separable and math.isfinite(guess.gap) else None
        return separability, Group(INCONCLUSIVE, (guess,) * (not plan.through_cvxpy), guess=guess, certificate=usable)
    group = solve_group(task, replace(plan, thorough=plan.thorough and search == math.inf), guess, options)
    assert group.certificate is not None
    if group.certificate.holds:
        separability = max(separability, from_answer(group.certificate), key=lambda each: each.margin)
        separability = replace(separability, margin_limit=1 / math.sqrt(2 * group.certificate.lower))
        if plan.thorough:
            group = _with_soft_margin(task, plan, group, options)
    return separability, group


def _separate(task: Task, plan: Plan, known: Separability, options: Options) -> tuple[Separability, Run | None]:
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
    assert guess.certificate is not None
    if known.separable is None:
        found = from_answer(guess.certificate)
        if not found.separable:
            found = min(known, check_overlap(task, guess.certificate.multipliers), key=lambda each: each.margin_limit)
        known = found
    return known, guess


def _without_optimum(task: Task, plan: Plan, separability: Separability, options: Options) -> tuple[Run, ...]:
    """Each solver should say infeasible or unbounded. The witness's rows are enough to show that."""
    if not plan.through_cvxpy:
        return ()
    from cvxsvm.solvers.stage import WHOLE_ROWS
    from cvxsvm.solvers.via_cvxpy import status_of

    assert separability.rows is not None
    if len(task) > WHOLE_ROWS // 3:
        task = task.subset(np.searchsorted(task.rows, separability.rows))
    return tuple(status_of(task, name, solver, options) for solver in plan.through_cvxpy for name in plan.of(task))


def _with_soft_margin(task: Task, plan: Plan, hard: Group, options: Options) -> Group:
    """With C above every hard-margin λ, the soft margin must give the same optimum."""
    assert hard.certificate is not None
    C = 2 * float(np.max(hard.certificate.multipliers / task.costs))
    soft, one = task.at(C), Plan(plan.solvers[:1], ["soft"])
    if one.through_cvxpy:
        from cvxsvm.solvers.stage import Stage
        from cvxsvm.solvers.via_cvxpy import solve_with

        run = solve_with(Stage.choose(soft, hard.certificate, options), "soft", one.solvers[0], options)
    else:
        run = guess_for(soft, one, options)
    values = [hard.certificate.upper, math.nan if run.certificate is None else run.certificate.upper]
    check = values_agree(values, options.tol, "agreement with the soft margin", f"the same optimum at C = {C:.3g}")
    verdict = run.verdict if check.holds or run.verdict != VERIFIED else FAILED
    return replace(
        hard,
        verdict=worst_verdict([hard.verdict, verdict]),
        checks=(*hard.checks, check),
        extra=(*hard.extra, (f"the soft margin at C = {C:.3g}", run)),
    )
