"""How far the runs' answers are from each other: primal against dual, and solver against solver."""

import math
from collections.abc import Sequence

import numpy as np

from cvxsvm.data.gram import LinearGram
from cvxsvm.known_formulations import FORMULATIONS
from cvxsvm.losses import Kind
from cvxsvm.solvers.run import Run
from cvxsvm.task import Task
from cvxsvm.verifier.delivery import certified_decisions
from cvxsvm.workflows.results import Difference


def differences(task: Task, runs: Sequence[Run], *, own: bool = False) -> tuple[Difference, ...]:
    """Each primal against its own solver's dual, then each run against the first solver's of that formulation."""
    answered = {(run.formulation, run.solver): run for run in runs if run.certificate is not None}
    first = {run.formulation: run for run in reversed(answered.values())}
    pairs = [(run, answered.get((FORMULATIONS[run.formulation].dual or "", run.solver))) for run in answered.values()]
    pairs += [(run, first[run.formulation]) for run in answered.values()]
    return tuple(_between(task, run, other, own=own) for run, other in pairs if other is not None and other is not run)


def _between(task: Task, run: Run, other: Run, *, own: bool) -> Difference:
    one, two = run.certificate, other.certificate
    assert one is not None and two is not None
    change = one.weights - two.weights
    scores = one.scores(task) - two.scores(task)
    distance = math.sqrt(abs(change @ (change if isinstance(task.gram, LinearGram) else scores)))
    multipliers = None
    if all(FORMULATIONS[each.formulation].has_multipliers for each in (run, other)) and not own:
        multipliers = float(np.abs(one.multipliers - two.multipliers).max() / (np.abs(two.multipliers).max() or 1.0))
    # Where w = 0 is optimal, measure against the size that the objective allows.
    length = max(one.norm, two.norm, math.sqrt(2 * one.tol * two.scale)) or 1.0
    intercept = abs(one.intercept - two.intercept - task.gram.offset(change))
    first, second = (certified_decisions(task.loss, task.y, each) for each in (one, two))
    # A gap of tol leaves f uncertain by its root, and rows on the boundary of the inliers lie at f = 0.
    differing = np.abs(first - second) > math.sqrt(one.tol) * one.unit
    if task.loss.kind is not Kind.NUMBERS:
        differing = ((first > 0) != (second > 0)) & (differing | (task.loss.kind is Kind.CLASSES))
    return Difference(run, other, distance / length, intercept, multipliers, int(differing.sum()))
