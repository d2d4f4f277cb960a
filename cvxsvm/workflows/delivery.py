"""From the tasks' certified points to the model that predicts and is saved, which the verifier then checks."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from cvxsvm.arrays import Array
from cvxsvm.losses import OPTIONS
from cvxsvm.model import Model, SupportVectors
from cvxsvm.problem import Problem
from cvxsvm.verifier import verdict
from cvxsvm.verifier.delivery import prediction_checks
from cvxsvm.workflows.results import Result, Summary, TaskResult


def deliver(problem: Problem, tasks: Sequence[TaskResult]) -> tuple[tuple[TaskResult, ...], Model | None]:
    """The tasks with the check of the model among their checks, and the model, unless some task has none."""
    reached = {number: task for number, task in enumerate(tasks) if task.reached}
    certified = [
        (at, task.rows[task.once], task.y, task.certificate) for at, task in reached.items() if task.certificate
    ]
    if len(certified) < len(reached):
        return tuple(tasks), None
    model, checked = assembled(problem, tasks), list(tasks)
    for number, check in prediction_checks(problem, model, certified):
        task = checked[number]  # An exact answer stands, whatever becomes of its rounding.
        outcome = task.verdict if task.proved else verdict.with_check(task.verdict, check)
        checked[number] = replace(task, main=replace(task.main, verdict=outcome, checks=(*task.main.checks, check)))
    return tuple(checked), replace(model, training=record_of(problem, checked))


def assembled(problem: Problem, tasks: Sequence[TaskResult]) -> Model:
    intercepts = np.zeros(len(tasks))
    parts: dict[str, Any] = {}
    if problem.linear:
        parts["weights"] = np.zeros((len(tasks), problem.X.shape[1]))
    else:
        parts = support_of(problem, tasks).fields(problem.X, problem.kernel)
    for number, task in enumerate(tasks):
        if task.certificate is not None:
            weights, intercepts[number] = task.model_terms
            if problem.linear:
                parts["weights"][number] = weights
    return model_for(problem, intercepts, parts)


def model_for(problem: Problem, intercepts: Array, parts: dict[str, Any]) -> Model:
    about: dict[str, Any] = {"loss": problem.loss.name, "kind": problem.loss.kind}
    return Model(problem.classes, problem.pairs, problem.kernel, intercepts, problem.preparation, **parts | about)


def support_of(problem: Problem, tasks: Sequence[TaskResult]) -> SupportVectors:
    """Its coefficients are β, or the certified α under a kernel, on the model's scale."""
    values, rows, counts = [np.zeros(0)], [np.zeros(0, dtype=int)], np.zeros(len(tasks) + 1, dtype=int)
    for number, task in enumerate(tasks):
        if task.certificate is not None:
            scale = task.loss.decision_scale(task.certificate.split)
            own = scale * task.coefficients if task.linear else task.model_terms[0]
            used = np.flatnonzero(own != 0)
            values.append(own[used])
            rows.append(task.rows[used])
            counts[number + 1] = len(used)
    return SupportVectors.of(np.concatenate(values), np.concatenate(rows), np.cumsum(counts), problem.codes)


def record_of(problem: Problem, tasks: Sequence[TaskResult]) -> dict[str, Any]:
    gap = max(math.inf if task.certificate is None else task.certificate.gap for task in tasks)
    return training_record(problem, verdict.worst_verdict(task.model_verdict for task in tasks), gap)


def training_record(problem: Problem, outcome: str, gap: float) -> dict[str, Any]:
    record = {
        "C": problem.C,
        **{name: value for name, value in problem.loss.options.items() if name in OPTIONS},
        "intercept": problem.intercept,
        "class_weights": problem.class_weights.tolist(),
        "verdict": outcome,
        "gap": gap,
        "weighted": bool(((problem.sample_weights != 0) & (problem.sample_weights != 1)).any()),
        "additions": not problem.plain,
    }
    if problem.origin is not None and problem.origin.examples.weight is not None:
        record["weight"] = problem.origin.examples.weight
    return record


def summary_of(result: Result) -> Summary:
    if result.together is not None:
        return result.together
    tasks = result.tasks
    rounds = np.array([max((run.rounds for run in task.main.runs), default=1) for task in tasks])
    objective = sum(task.objective for task in tasks)
    return Summary(result.verdict, result.gap, objective, rounds, support_of(result.problem, tasks))
