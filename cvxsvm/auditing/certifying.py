"""``certify``: whether an answer's own w, b and multipliers prove each other optimal. Nothing is solved."""

from typing import Any

import numpy as np

from cvxsvm import verifier
from cvxsvm.auditing import answers
from cvxsvm.auditing.claims import PARTS, claim_of
from cvxsvm.errors import InputError
from cvxsvm.options import CVXPY_TOL, positive
from cvxsvm.problem import Problem, check_is_problem
from cvxsvm.solution import Solution
from cvxsvm.task import Task
from cvxsvm.workflows.results import Result
from cvxsvm.workflows.solving import task_with_additions


def certify(problem: Problem | Task, solution: Any, tol: float = CVXPY_TOL) -> verifier.Certificate:
    """``solution`` is a result, a ``Solution``, a triple (w, b, λ), or a dict as for ``audit``.

    With a Problem the arrays are as a result gives them, or as a formulation of that Problem does. Under a kernel, w
    may be None. With one of its tasks, they are a ``Solution`` on that task's own rows, which may be centred.
    """
    positive("The tolerance", tol)
    if isinstance(problem, Task):
        if not isinstance(solution, Solution) or solution.weights is None:
            raise InputError("A task takes a Solution with weights; for any other answer, pass the Problem itself.")
        return verifier.certify(problem, solution, tol)
    check_is_problem(problem)
    task = task_with_additions(problem, None)
    if problem.formulation is not None or not task.linearly_constrained:
        raise InputError("These arrays cannot prove such a problem's optimum; solve and verify certify it.")
    if isinstance(solution, Result):
        if (own := solution.tasks[0].certificate) is None:
            raise InputError("This result has no solution to certify.")
        weights = solution.weights
        solution = Solution(
            weights, solution.intercept, solution.multipliers, constraint_multipliers=own.constraint_multipliers
        )
    if task.constraints is not None and getattr(solution, "constraint_multipliers", None) is None:
        raise InputError("With added constraints their multipliers are part of the proof; pass the result itself.")
    return verifier.certify(task, _on_task(problem, task, solution), tol)


def _on_task(problem: Problem, task: Task, given: Any) -> Solution:
    is_solution = isinstance(given, Solution)
    if is_solution and _from_a_formulation(problem, task, given):
        return task.centred(given)
    claim = claim_of({name: getattr(given, name) for name in PARTS} if is_solution else given)
    if claim.multipliers is None:
        raise InputError("Only multipliers prove an answer optimal; for w and b alone, or a fitted model, use audit.")
    answers.check_shapes(claim, problem)
    found = answers.typed_answer(claim, task).solution
    return found.but(value=given.value, constraint_multipliers=given.constraint_multipliers) if is_solution else found


def _from_a_formulation(problem: Problem, task: Task, solution: Solution) -> bool:
    """Its arrays are over the task's rows, which leave out those of weight 0, and may stand twice."""
    if solution.weights is None or solution.multipliers is None or len(solution.multipliers) != len(task):
        return False
    if np.shape(solution.weights) != ((problem.X.shape[1],) if problem.linear else (len(task),)):
        return False
    return bool(solution.split) or len(task.sums) < 2 or task.loss.copies > 1
