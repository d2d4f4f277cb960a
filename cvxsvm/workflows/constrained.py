"""Tasks with the user's additions. Linear constraints are certified; for the rest we say what could be checked."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from cvxsvm import formulations
from cvxsvm.data.gram import LinearGram
from cvxsvm.errors import InputError
from cvxsvm.known_formulations import FORMULATIONS, HINGE, main_primal
from cvxsvm.losses import LOSSES
from cvxsvm.options import SOLVERS_SHARE, Options
from cvxsvm.solvers.cvxpy.calling import call
from cvxsvm.solvers.cvxpy.retries import attempt_of, run_of
from cvxsvm.solvers.guess import Guess
from cvxsvm.solvers.native.engine import Native
from cvxsvm.solvers.polish import snapped
from cvxsvm.solvers.registry import dialect_of
from cvxsvm.solvers.run import NATIVE, Run
from cvxsvm.task import Task
from cvxsvm.verifier import Certificate, Condition, certify_mended, verdict
from cvxsvm.verifier.agreement import values_agree
from cvxsvm.verifier.delivery import as_delivered
from cvxsvm.verifier.separability import from_answer
from cvxsvm.workflows.evidence import Plan, gather_evidence
from cvxsvm.workflows.margins import solve_task
from cvxsvm.workflows.results import Evidence, TaskResult

_UNPROVED = "The verifier has no lower bound for additions other than linear constraints, so optimality is not proved."
_ROUGH_GAP = 1e-4  # Enough for an answer that only guides the reduction and the scaling.


def solve_constrained(task: Task, total_rows: int, plan: Plan, options: Options) -> TaskResult:
    if task.plain:
        return solve_task(task, total_rows, plan, options)
    if task.hard:
        free = solve_task(task.without_additions(), total_rows, Plan([NATIVE], []), options)
        if free.separable is False:
            return free
    linear = task.additions is None or task.additions.linear
    evidence = _certified(task, plan, options) if linear else _unproved(task, plan, options)
    if not _feasible(evidence.certificate):
        _explain_infeasible(task, plan.solvers[0], options)
    if evidence.certificate is None:
        said_infeasible = task.hard and any(run.status.startswith("infeasible") for run in evidence.runs)
        causes = ("The solver found no separator that meets the constraints.",) if said_infeasible else ()
        return TaskResult.of(task, total_rows, evidence, causes=causes)
    separability = from_answer(task, evidence.certificate)
    return TaskResult.of(task, total_rows, evidence, separability=separability, causes=() if linear else (_UNPROVED,))


def _feasible(certificate: Certificate | None) -> bool:
    """A point that breaks the user's constraints is no model of their problem, and is never handed out."""
    return certificate is not None and not certificate.breaks_additions


def _certified(task: Task, plan: Plan, options: Options) -> Evidence:
    """The native engine takes no constraints. Where a guess is needed, its answer without them guides a first solve."""
    free = Guess(lambda: Native(task.without_additions()).solve(replace(options, tol=_ROUGH_GAP)))
    route, solver = plan.route(task, free, options), plan.solvers[0]
    first = route.run(main_primal(task.loss.name, hard=task.hard).name, solver)
    if first.certificate is None or not _feasible(first.certificate):
        return Evidence(verdict=verdict.of_margin([first.verdict], None), runs=(first,))
    exact_zeros = first.certificate.solution.but(multipliers=snapped(task, first.certificate))
    guess = Guess(lambda: replace(first, certificate=certify_mended(task, exact_zeros, options.tol)))
    evidence = gather_evidence(task, plan, guess, options, done=first)
    return replace(evidence, guess=free.run if free.consulted else None)


def _unproved(task: Task, plan: Plan, options: Options) -> Evidence:
    names = [name for name in plan.of(task) if not FORMULATIONS[name].is_dual] or plan.of(task)
    runs = [_run(task, name, solver, options) for solver in plan.solvers for name in names]
    answered = [run.certificate for run in runs if run.certificate is not None and _feasible(run.certificate)]
    checks = [values_agree([each.upper for each in answered], options.tol)] if len(answered) > 1 else []
    best = min(answered, key=lambda each: (Condition.PRIMAL_FEASIBILITY in each.missed, each.upper), default=None)
    best = None if best is None else as_delivered(task, best)
    outcome = verdict.of_margin((run.verdict for run in runs), best, checks)
    return Evidence(verdict=outcome, runs=tuple(runs), checks=tuple(checks), certificate=best)


def _run(task: Task, formulation: str, solver: str, options: Options) -> Run:
    """Recompute the objective and the constraints at the solver's point, which is all that can be done."""
    settings = dialect_of(solver).settings(SOLVERS_SHARE * options.tol, careful=False)
    reply = call(partial(formulations.BY_NAME[formulation], task), solver, settings, options)
    certificate = None
    if (solution := reply.solution) is not None:
        exact_zeros = snapped(task, certify_mended(task, solution, options.tol))
        certificate = certify_mended(task, solution.but(multipliers=exact_zeros), options.tol)
    attempt = attempt_of(reply, "as written", certificate, rows=task.row_count)
    return replace(run_of(reply, formulation, solver, certificate, rows=task.row_count), attempts=(attempt,))


def _explain_infeasible(task: Task, solver: str, options: Options) -> None:
    """With a finite C any loss can meet any w and b, so if it is infeasible, the additions are."""
    design = formulations.Design.of(replace(task, C=1.0))
    if design.additions is None and task.constraints is not None and isinstance(task.gram, LinearGram):
        # Without the data, whose scale can hide the contradiction.
        empty, constraints = np.zeros((2, design.features.shape[1])), task.constraints.centred(-task.gram.centre)
        y = np.array([1.0, -1.0])
        design = replace(
            design, features=empty, loss=LOSSES[HINGE], y=y, signs=y, costs=np.ones(2), constraints=constraints
        )
    if call(partial(formulations.primal, design), solver, {}, options).status.startswith("infeasible"):
        raise InputError(f"The added constraints are infeasible: {solver} finds no w and b that meet them all.")
