"""That what was certified is what the user gets: on their own kernel, and from the model that predicts."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from cvxsvm.arrays import Array
from cvxsvm.data.gram import ROUNDING
from cvxsvm.data.kernels import Precomputed
from cvxsvm.data.matrices import take_rows
from cvxsvm.losses import Kind, Loss
from cvxsvm.model import Model
from cvxsvm.problem import Problem
from cvxsvm.task import Task
from cvxsvm.verifier.bounds import relative_gap, upper_bound
from cvxsvm.verifier.certificate import Certificate
from cvxsvm.verifier.check import Check, Condition

if TYPE_CHECKING:
    from cvxsvm.verifier.stacked import StackedBounds

# Mending a rounded kernel is harmless if it moves the model's objective by less than this.
HARMLESS = 1e-3
# A fault in assembling a model shows on almost any row, so a sample finds it without a second pass over the data.
_SAMPLE_ROWS, _SAMPLE_DECISIONS = 64, 2**22
_ROWS_SORTED_FOR_ONE = 100  # Enough to meet the classes, without sorting all the rows.
# The model centres and orders its sums otherwise than the verifier, so their rounding differs.
_SAME_DECISION, _ROUNDINGS = 1e-7, 1000


@np.errstate(all="ignore")
def as_delivered(task: Task, certificate: Certificate) -> Certificate:
    """The certificate of a point that is to become a model. Centring or mending the kernel must not have misled it."""
    gram, weights, tol = task.gram, certificate.weights, certificate.tol
    if (drift := gram.drift(weights)) is None:  # The change in f on each row under the kernel as the user gave it.
        return certificate
    squared_norm = certificate.norm**2 + float(weights @ drift) + math.fsum(weights) * gram.offset(weights)
    certified = _objective(task, certificate, certificate.norm**2, certificate.margins)
    objective = _objective(task, certificate, squared_norm, certificate.margins + task.signs * drift)
    change = relative_gap(certified, objective, certificate.scale * certificate.at_zero)
    tolerance = max(HARMLESS, tol) if gram.rounded else tol
    check = Check(Condition.KERNEL_AS_GIVEN, "the model's objective is the same on it", change, tolerance)
    return replace(certificate, checks=(*certificate.checks, check))


def _objective(task: Task, certificate: Certificate, squared_norm: float, margins: Array) -> float:
    if task.hard:
        return squared_norm / 2 / float(margins.min()) ** 2 if margins.min() > 0 else math.inf
    intercepts = task.intercepts(certificate.intercept, certificate.split)
    return upper_bound(task, squared_norm, task.residuals(margins, certificate.split), intercepts)


def delivered_offset(task: Task, certificate: Certificate) -> float:
    """Our b minus the user's, from the weights as the model will hold them, whose rounding moves f by a constant."""
    scale = 1.0 if task.loss.is_sphere else task.loss.decision_scale(certificate.split)
    return -task.users_intercept(scale * certificate.weights, 0.0) / scale


def model_terms(
    loss: Loss, certificate: Certificate, offset: float, displacement: Array | float | None
) -> tuple[Array, float]:
    """The weights and the intercept that a Model holds for this certificate.

    ``displacement`` is the task's under the linear kernel. Under any other it is None, and each row has one weight.
    """
    weights, scale = certificate.weights, loss.decision_scale(certificate.split)
    if displacement is not None and loss.is_sphere:  # Its centre, and the square of its radius.
        return weights + displacement, 2 * certificate.intercept + certificate.norm**2
    if displacement is None and loss.copies > 1:
        weights = weights.reshape(loss.copies, -1).sum(axis=0)
    return scale * weights, scale * (certificate.intercept - offset)


def certified_decisions(loss: Loss, y: Array, certificate: Certificate, places: Array | None = None) -> Array:
    """f as the model is to give it: for each of the user's rows in the task, or for those at ``places``."""
    rows = slice(len(y) // loss.copies) if places is None else places
    margins, y = certificate.margins[rows], y[rows]
    decisions = loss.decision_scale(certificate.split) * (margins * y if loss.kind is Kind.CLASSES else margins)
    return decisions - y if loss.is_sphere else decisions


def prediction_checks(
    problem: Problem, model: Model, certified: Sequence[tuple[int, Array, Array, Certificate]]
) -> Iterator[tuple[int, Check]]:
    """Whether ``model`` computes the certified f on a sample of the training rows.

    ``certified`` holds each task's number, its rows once each, its y and its certificate. A check comes back for each
    task in the sample.
    """
    sample, loss = _sample(problem), problem.loss
    X = take_rows(problem.X, sample)
    if loss.is_sphere and isinstance(problem.kernel, Precomputed):  # Such a model cannot know K(x, x), but we do.
        decisions = model.scores(X) + model.intercepts - problem.X.diagonal()[sample, None]
    else:
        decisions = model.decisions(X)
    for number, rows, y, certificate in certified:
        places = np.minimum(rows.searchsorted(sample), len(rows) - 1)
        own = (rows[places] == sample).nonzero()[0]
        if not len(own):
            continue
        places, scale = places[own], loss.decision_scale(certificate.split)
        expected = certified_decisions(loss, y, certificate, places)
        if problem.gram.mended and (drift := problem.task(number).gram.drift(certificate.weights)) is not None:
            expected = expected + scale * drift[places]
        errors = _errors(decisions[own, number], expected, scale * certificate.margin_error, scale * certificate.unit)
        yield number, _check(errors, sample[own])


def _errors(decisions: Array, expected: Array, rounding: Any, unit: Any) -> Array:
    return (np.abs(decisions - expected) - _ROUNDINGS * rounding) / (unit + np.abs(expected))


def _check(errors: Array, rows: Array) -> Check:
    return Check.by_row(Condition.PREDICTIONS, "its f is the certified one", errors, rows, _SAME_DECISION)


@dataclass(frozen=True, eq=False)
class StackedPredictions:
    """The same check for all the tasks of a Stack."""

    errors: Array  # For each of the stack's rows that is in the sample,
    rows: Array  # with its place in the user's data,
    numbers: Array  # and its task.

    @classmethod
    def of(cls, problem: Problem, model: Model, bounds: StackedBounds) -> StackedPredictions:
        sample, stack, places = _sample(problem), bounds.stack, np.full(len(problem.codes), -1)
        places[sample] = np.arange(len(sample))
        own = (places[stack.rows] >= 0).nonzero()[0]
        rows, numbers = stack.rows[own], stack.numbers[own]
        scales, intercepts = bounds.scales[numbers], bounds.intercepts[numbers]
        expected = scales * (bounds.measures.scores[own] + intercepts)
        rounding = scales * (bounds.measures.score_errors[own] + ROUNDING * np.abs(intercepts))
        unit = scales if problem.loss.has_margins else np.abs(expected).max()
        decisions = model.decisions(take_rows(problem.X, sample))[places[rows], numbers]
        return cls(_errors(decisions, expected, rounding, unit), rows, numbers)

    @property
    def hold(self) -> bool:
        return bool(self.errors.max() <= _SAME_DECISION)

    def checks(self, number: int) -> tuple[Check, ...]:
        own = slice(*self.numbers.searchsorted([number, number + 1]))
        return (_check(self.errors[own], self.rows[own]),) if own.stop > own.start else ()


def _sample(problem: Problem) -> Array:
    """Rows that take part, spread evenly over each class in turn."""
    rows = np.flatnonzero(problem.costs > 0)
    count = min(max(_SAMPLE_ROWS, 2 * len(problem.classes)), _SAMPLE_DECISIONS // len(problem.pairs), len(rows))
    if count == len(rows):
        return rows
    of_each = np.full(len(problem.classes) if len(problem.pairs) > 1 else 0, rows[0])
    if 0 < len(of_each) <= count:  # A rare class must have a row too, or its tasks would go unchecked.
        of_each[problem.codes[rows]] = rows
    rows = rows[:: max(1, len(rows) // (_ROWS_SORTED_FOR_ONE * count))]
    by_class = rows[np.argsort(problem.codes[rows], kind="stable")]
    return np.union1d(by_class[np.arange(count) * (len(rows) - 1) // max(count - 1, 1)], of_each)
