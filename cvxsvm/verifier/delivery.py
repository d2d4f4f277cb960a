"""That what was certified is what the user gets: on their own kernel, and from the model that predicts."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from cvxsvm.arrays import Array
from cvxsvm.data.gram import Gram
from cvxsvm.data.matrices import take_rows
from cvxsvm.model import Model
from cvxsvm.problem import Problem
from cvxsvm.task import Task
from cvxsvm.verifier.bounds import relative_gap, upper_bound
from cvxsvm.verifier.certificate import Certificate
from cvxsvm.verifier.check import Check, Condition

# Mending a rounded kernel is harmless if it moves the model's objective by less than this.
HARMLESS = 1e-3
# A fault in assembling a model shows on almost any row, so a sample finds it without a second pass over the data.
_SAMPLE_ROWS, _SAMPLE_DECISIONS = 64, 2**22
_ROWS_SORTED_FOR_ONE = 100  # Enough to meet the classes, without sorting all the rows.
# The model centres and orders its sums otherwise than the verifier, so their rounding differs.
_SAME_DECISION, _ROUNDINGS = 1e-7, 1000


def as_given(gram: Gram, weights: Array, squared_norm: float) -> tuple[Array, float] | None:
    """The change in f on each row, and ‖w‖², under the kernel as the user gave it. None if nothing changes."""
    if (drift := gram.drift(weights)) is None:
        return None
    return drift, squared_norm + float(weights @ drift) + math.fsum(weights) * gram.offset(weights)


def kernel_check(gram: Gram, certified: float, objective: float, tol: float, zero_scale: float = 0.0) -> Check:
    """``objective`` is the model's under the kernel as given."""
    change = relative_gap(certified, objective, zero_scale)
    tolerance = max(HARMLESS, tol) if gram.rounded else tol
    return Check(Condition.KERNEL_AS_GIVEN, "the model's objective is the same on it", change, tolerance)


@np.errstate(all="ignore")
def as_delivered(task: Task, certificate: Certificate) -> Certificate:
    """The certificate of a point that is to become a model. Centring or mending the kernel must not have misled it."""
    given = as_given(task.gram, certificate.weights, certificate.norm**2)
    if given is None:
        return certificate
    drift, squared_norm = given
    certified = _objective(task, certificate, certificate.norm**2, certificate.margins)
    objective = _objective(task, certificate, squared_norm, certificate.margins + task.signs * drift)
    check = kernel_check(task.gram, certified, objective, certificate.tol, certificate.scale * certificate.at_zero)
    return replace(certificate, checks=(*certificate.checks, check))


def _objective(task: Task, certificate: Certificate, squared_norm: float, margins: Array) -> float:
    if task.hard:
        return squared_norm / 2 / float(margins.min()) ** 2 if margins.min() > 0 else math.inf
    intercepts = task.intercepts(certificate.intercept, certificate.split)
    return upper_bound(task, squared_norm, task.residuals(margins, certificate.split), intercepts)


def prediction_checks(
    problem: Problem, model: Model, certified: Sequence[tuple[int, Array, Array, Certificate]]
) -> Iterator[tuple[int, Check]]:
    """Whether ``model`` computes the certified f on a sample of the training rows.

    ``certified`` holds each task's number, rows, signs and certificate. A check comes back for each task in the sample.
    """
    sample = _sample(problem)
    decisions = model.decisions(take_rows(problem.X, sample))
    for number, rows, signs, certificate in certified:
        places = np.searchsorted(rows, sample).clip(max=len(rows) - 1)
        own = rows[places] == sample
        if not own.any():
            continue
        places = places[own]
        expected = certificate.margins[places] * signs[places]
        if problem.gram.mended and (drift := problem.task(number).gram.drift(certificate.weights)) is not None:
            expected = expected + drift[places]
        allowance = _ROUNDINGS * certificate.margin_error
        errors = np.maximum(np.abs(decisions[own, number] - expected) - allowance, 0) / (1 + np.abs(expected))
        statement = "its f is the certified one"
        yield number, Check.by_row(Condition.PREDICTIONS, statement, errors, sample[own], _SAME_DECISION)


def _sample(problem: Problem) -> Array:
    """Rows that take part, spread evenly over each class in turn."""
    rows = np.flatnonzero(problem.costs)
    count = min(max(_SAMPLE_ROWS, 2 * len(problem.classes)), _SAMPLE_DECISIONS // len(problem.pairs), len(rows))
    rows = rows[:: max(1, len(rows) // (_ROWS_SORTED_FOR_ONE * count))]
    by_class = rows[np.argsort(problem.codes[rows], kind="stable")]
    return np.unique(by_class[np.linspace(0, len(rows) - 1, count).astype(int)])
