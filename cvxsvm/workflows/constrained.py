"""Tasks with the user's additions. Linear constraints keep the reduction, and the rest go by the conic route."""

from dataclasses import replace

import numpy as np

from cvxsvm import formulations
from cvxsvm.data.gram import LinearGram
from cvxsvm.errors import InputError
from cvxsvm.formulations.stated import Statement
from cvxsvm.known_formulations import HINGE, main_primal
from cvxsvm.losses import LOSSES
from cvxsvm.options import Options
from cvxsvm.problem import Problem
from cvxsvm.solvers.conic.attempts import INFEASIBLE, Attempts
from cvxsvm.solvers.guess import Guess
from cvxsvm.solvers.native.engine import Native
from cvxsvm.solvers.polish import snapped
from cvxsvm.solvers.run import NATIVE
from cvxsvm.task import Task
from cvxsvm.verifier import Certificate, certify_mended, verdict, zero
from cvxsvm.verifier.separability import from_answer
from cvxsvm.workflows import general, l1
from cvxsvm.workflows.evidence import Plan, gather_evidence
from cvxsvm.workflows.margins import solve_task
from cvxsvm.workflows.programs import no_optimum
from cvxsvm.workflows.results import Evidence, TaskResult

_ROUGH_GAP = 1e-4  # Enough for an answer that only guides the reduction and the scaling.


def solve_constrained(problem: Problem, task: Task, plan: Plan, options: Options) -> TaskResult:
    total_rows = len(problem.codes)
    if problem.formulation is not None:
        evidence = general.of_own_formulation(problem.formulation, task, plan, options)
        causes = (no_optimum(evidence.shown),) if evidence.shown else ()
        return TaskResult.of(task, total_rows, evidence, causes=causes, own=True)
    if task.plain and not task.l1:
        return solve_task(task, total_rows, plan, options)
    if task.hard:
        free = solve_task(task.without_additions(), total_rows, Plan([NATIVE], []), options)
        if free.separable is False:
            return free
    if not task.linearly_constrained:
        evidence = general.with_additions(task, plan, options)
    else:
        evidence = l1.with_l1_norm(task, plan, options) if task.l1 else _certified(task, plan, options)
    if _feasible(evidence.certificate):
        assert evidence.certificate is not None
        return TaskResult.of(task, total_rows, evidence, separability=from_answer(task, evidence.certificate))
    if not task.plain and not options.expired:
        _refuse_infeasible(task, plan.solvers[0], options)
    causes = (no_optimum(evidence.shown),) if evidence.shown else ()
    if task.hard and not causes and any(run.status.startswith("infeasible") for run in evidence.runs):
        causes = ("The solver found no separator that meets the constraints.",)
    return TaskResult.of(task, total_rows, evidence, causes=causes)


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
    if not first.holds and (flat := _at_zero(task, first.certificate, free)) is not None:
        guess = Guess(lambda: replace(first, certificate=flat))
        evidence = gather_evidence(zero.informed(task, flat), plan, guess, options)
        return replace(evidence, guess=free.run, prices=general.prices_of(task, flat.constraint_multipliers))
    exact_zeros = first.certificate.solution.but(multipliers=snapped(task, first.certificate))
    guess = Guess(lambda: replace(first, certificate=certify_mended(task, exact_zeros, options.tol)))
    evidence = gather_evidence(zero.informed(task, first.certificate), plan, guess, options, done=first)
    prices = general.prices_of(task, evidence.certificate.constraint_multipliers) if evidence.certificate else ()
    return replace(evidence, guess=free.run if free.consulted else None, prices=prices)


def _at_zero(task: Task, near: Certificate, free: Guess) -> Certificate | None:
    """The proof that w = 0 is optimal and costs nothing, if the constraints allow it. A solver only comes ``near``."""
    if task.loss.has_margins or not free.certificate.at_zero:
        return None
    solution = free.consult().solution.but(intercept=near.intercept, split=near.split)
    flat = certify_mended(task, solution, near.tol, intercept="nearest")
    return flat if flat.holds and flat.at_zero else None


def _refuse_infeasible(task: Task, solver: str, options: Options) -> None:
    """With a finite C any loss can meet any w and b, so if it is infeasible, the additions are."""
    design = formulations.Design.of(replace(task, C=1.0))
    if design.additions is None and task.constraints is not None and isinstance(task.gram, LinearGram):
        # Without the data, whose scale can hide the contradiction.
        empty, constraints = np.zeros((2, design.features.shape[1])), task.constraints.centred(-task.gram.centre)
        y = np.array([1.0, -1.0])
        design = replace(
            design, features=empty, loss=LOSSES[HINGE], y=y, signs=y, costs=np.ones(2), constraints=constraints
        )
    if Attempts(Statement(formulations.primal(design)), solver, options).run("primal").shown == INFEASIBLE:
        raise InputError("The added constraints are infeasible: a checked combination of them is a contradiction.")
