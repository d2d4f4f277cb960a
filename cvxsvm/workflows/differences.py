"""How far the runs' answers are from each other: primal against dual, and solver against solver."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from cvxsvm.data.gram import LinearGram
from cvxsvm.known_formulations import FORMULATIONS
from cvxsvm.solvers.run import Run
from cvxsvm.task import Task
from cvxsvm.workflows.results import Difference


def differences(task: Task, runs: Sequence[Run]) -> tuple[Difference, ...]:
    """Each primal against its own solver's dual, then each run against the first solver's of that formulation."""
    answered = {(run.formulation, run.solver): run for run in runs if run.certificate is not None}
    first = {run.formulation: run for run in reversed(answered.values())}
    pairs = [(run, answered.get((FORMULATIONS[run.formulation].dual or "", run.solver))) for run in answered.values()]
    pairs += [(run, first[run.formulation]) for run in answered.values()]
    return tuple(_between(task, run, other) for run, other in pairs if other is not None and other is not run)


def _between(task: Task, run: Run, other: Run) -> Difference:
    one, two = run.certificate, other.certificate
    assert one is not None and two is not None
    change = one.weights - two.weights
    scores = (one.margins - two.margins) * task.signs - (one.intercept - two.intercept)
    distance = math.sqrt(abs(change @ (change if isinstance(task.gram, LinearGram) else scores)))
    multipliers = None
    if all(FORMULATIONS[each.formulation].has_multipliers for each in (run, other)):
        multipliers = float(np.abs(one.multipliers - two.multipliers).max() / (two.multipliers.max() or 1.0))
    # Where w = 0 is optimal, measure against the size that the objective allows.
    length = max(one.norm, two.norm, math.sqrt(2 * one.tol * two.lower)) or 1.0
    intercept = abs(task.users_intercept(change, one.intercept - two.intercept))
    return Difference(
        run, other, distance / length, intercept, multipliers, int(((one.margins > 0) != (two.margins > 0)).sum())
    )
