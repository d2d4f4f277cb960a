"""Tasks with the user's additions. Linear constraints are certified; for the rest we say what could be checked."""

from __future__ import annotations

import math
import time
from dataclasses import replace

import numpy as np

from cvxsvm import formulations
from cvxsvm.data.gram import LinearGram
from cvxsvm.errors import InputError
from cvxsvm.options import Options
from cvxsvm.solvers.calling import call
from cvxsvm.solvers.native import Native
from cvxsvm.solvers.polish import snapped
from cvxsvm.solvers.run import Run
from cvxsvm.solvers.stage import Stage
from cvxsvm.solvers.via_cvxpy import solve_with
from cvxsvm.task import Task
from cvxsvm.verifier import FAILED, INCONCLUSIVE, Check, certify
from cvxsvm.verifier.agreement import values_agree
from cvxsvm.verifier.separability import from_answer
from cvxsvm.workflows.groups import Plan, solve_group
from cvxsvm.workflows.margins import solve_task
from cvxsvm.workflows.results import Group, TaskResult

_UNPROVED = "The verifier has no lower bound for additions other than linear constraints, so optimality is not proved."


def solve_constrained(task: Task, total_rows: int, plan: Plan, options: Options) -> TaskResult:
    if task.plain:
        return solve_task(task, total_rows, plan, options)
    if task.hard:
        free = solve_task(replace(task, limits=None, additions=None), total_rows, Plan(["native"], []), options)
        if free.separable is False:
            return free
    group = _unproved(task, plan, options) if task.additions is not None else _certified(task, plan, options)
    if group.certificate is None or group.verdict == FAILED:
        _explain_infeasible(task, plan.solvers[0], options)
    if group.certificate is None:
        cause = "The solver found no separator that meets the constraints." if task.hard else "The solver gave up."
        return TaskResult.of(task, total_rows, group, causes=(cause,))
    separability, causes = from_answer(group.certificate), (_UNPROVED,) * (task.additions is not None)
    return TaskResult.of(task, total_rows, group, separability=separability, causes=causes)


def _certified(task: Task, plan: Plan, options: Options) -> Group:
    """The answer without the constraints guides a first solve, which is then the guess for the others."""
    free = Native(replace(task, limits=None)).solve(task.C, replace(options, tol=1e-4)).certificate
    assert free is not None
    first = solve_with(Stage.choose(task, free, options), "hard" if task.hard else "soft", plan.solvers[0], options)
    if first.certificate is None or "the user's constraints" in first.certificate.failures:
        return Group(first.verdict, (first,))
    guess = replace(first, certificate=replace(first.certificate, multipliers=snapped(task, first.certificate)))
    return solve_group(task, plan, guess, options, done=first)


def _unproved(task: Task, plan: Plan, options: Options) -> Group:
    names = [name for name in plan.of(task) if "dual" not in name] or plan.of(task)
    runs = [_run(task, name, solver, options) for solver in plan.solvers for name in names]
    answered = [run.certificate for run in runs if run.certificate is not None]
    checks = [values_agree([each.upper for each in answered], options.tol)] if len(answered) > 1 else []
    broken = [check for each in answered for check in each.checks[1:] if not check.holds] + [
        c for c in checks if not c.holds
    ]
    best = min(answered, key=lambda each: (len(each.failures), each.upper), default=None)
    return Group(FAILED if broken else INCONCLUSIVE, tuple(runs), tuple(checks), certificate=best)


def _run(task: Task, formulation: str, solver: str, options: Options) -> Run:
    """Recompute the objective and the constraints at the solver's point, which is all that can be done."""
    started, program = time.perf_counter(), formulations.BY_NAME[formulation](task)
    status, solution = call(program, solver, options, options.tol / 1000)
    certificate = None
    if solution is not None:
        plain = certify(task, solution, options.tol)
        upper = plain.upper + (0.0 if program.penalty is None else float(program.penalty.value))
        violation = max((float(np.max(rule.violation())) for rule in program.added), default=0.0)
        tolerance, claimed = max(options.tol, 1e-6), solution.value or 0.0
        checks = (
            Check("duality gap", "a lower bound is known", math.inf, options.tol),
            *(
                replace(c, tolerance=tolerance)
                for c in plain.checks
                if c.name in ("primal feasibility", "the user's constraints")
            ),
            Check("the user's other constraints", "they hold at the solver's point", violation, tolerance),
            Check(
                "claimed value",
                "it is the objective at that point",
                abs(upper - claimed) / (abs(upper) or 1),
                tolerance,
            ),
        )
        interval = (plain.intercept, plain.intercept)
        certificate = replace(
            plain,
            lower=-math.inf,
            upper=upper,
            gap=math.inf,
            rounding=0.0,
            checks=checks,
            intercept_interval=interval,
            multipliers=snapped(task, plain),
        )
    value = solution.value if solution else None
    return Run(formulation, solver, status, value, certificate, time.perf_counter() - started, len(task))


def _explain_infeasible(task: Task, solver: str, options: Options) -> None:
    """The soft margin can meet any w and b, so if it is infeasible, the additions are."""
    design = formulations.Design.of(task.at(1.0))
    if task.additions is None and task.limits is not None and isinstance(task.gram, LinearGram):
        # Without the data, whose scale can hide the contradiction.
        empty, limits = np.zeros((2, design.features.shape[1])), task.limits.centred(-task.gram.centre)
        design = replace(design, features=empty, y=np.array([1.0, -1.0]), costs=np.ones(2), limits=limits)
    if call(formulations.soft_margin(design), solver, options)[0].startswith("infeasible"):
        raise InputError(f"The added constraints are infeasible: {solver} finds no w and b that meet them all.")
