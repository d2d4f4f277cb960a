"""An audit in exact arithmetic: when it is asked for, and where float64 cannot decide."""

from dataclasses import replace
from decimal import Decimal
from numbers import Rational
from typing import Any

import numpy as np
from flint import fmpq, fmpz
from scipy import sparse

from cvxsvm.arrays import Array, Matrix
from cvxsvm.auditing.claims import Claim
from cvxsvm.auditing.typed import as_text
from cvxsvm.data.exact.numbers import as_binary, objects, read_all
from cvxsvm.data.exact.work import NoExactAnswer
from cvxsvm.data.kernels import Precomputed
from cvxsvm.data.matrices import dense, take_rows, widened
from cvxsvm.errors import InputError
from cvxsvm.model import Model
from cvxsvm.options import Options
from cvxsvm.problem import Problem
from cvxsvm.solvers.exact.systems import MOST_DIGITS
from cvxsvm.task import Task
from cvxsvm.verifier import Certificate, verdict
from cvxsvm.verifier.exact import floats
from cvxsvm.verifier.exact.marking import Fitted, Typed
from cvxsvm.workflows import rounding
from cvxsvm.workflows.exact import job_for, outcome_of, with_exact
from cvxsvm.workflows.exact_answers import ExactBounds, ExactOverlap
from cvxsvm.workflows.results import TaskResult

_UNCLEAR = "But rounding in float64 may spoil its predictions; scale the columns, and fit it again."


def typed_of(claim: Claim, task: Task) -> Typed:
    numbers = {name: objects(map(_number, each.entries)) for name, each in claim.typed.items()}
    rows = task.rows[: len(task) // task.loss.copies]
    return Typed(
        weights=numbers.get("weights"),
        intercept=numbers["intercept"][0] if "intercept" in numbers else None,
        multipliers=numbers["multipliers"][rows] if "multipliers" in numbers else None,
        objective=None if claim.typed_objective is None else _number(claim.typed_objective),
    )


def _number(entry: Any) -> fmpq:
    if isinstance(entry, Rational):
        return fmpq(int(entry.numerator), int(entry.denominator))
    top, _, bottom = as_text(entry).partition("/")
    return _decimal(top) / _decimal(bottom or "1")


def _decimal(text: str) -> fmpq:
    sign, digits, exponent = Decimal(text).as_tuple()
    if not isinstance(exponent, int) or len(digits) + abs(exponent) > 2 * MOST_DIGITS:
        raise InputError(f"The answer has a number that is not finite, or has over {2 * MOST_DIGITS:,} digits.")
    return (-1) ** sign * fmpz("".join(map(str, digits))) * fmpq(10) ** exponent


def fitted_of(
    problem: Problem, model: Model, support: Array | None, task: Task, number: int, certificate: Certificate
) -> Fitted:
    """``certificate`` is the model's in floats, which has the ρ or ε that is best for it."""
    if model.weights is not None:
        weights = model.weights[number]
    else:
        assert model.coefficients is not None and support is not None
        if not isinstance(model.kernel, Precomputed) and not _same(model.vectors, take_rows(problem.X, support)):
            raise NoExactAnswer("The model's file has rounded its support vectors, so it cannot be audited exactly.")
        by_row = np.bincount(support, dense(model.coefficients[[number]])[0], len(problem.codes))
        weights = by_row[task.rows[: len(task) // task.loss.copies]]
    return Fitted(weights, float(model.intercepts[number]), certificate.split, certificate.tol)


def _same(vectors: Matrix, rows: Matrix) -> bool:
    width = max(vectors.shape[1], rows.shape[1])
    return not (sparse.csr_array(widened(vectors, width)) != sparse.csr_array(widened(rows, width))).nnz


def marked(
    problem: Problem, task: Task, audited: TaskResult, reference: TaskResult, claimed: Typed | Fitted, options: Options
) -> TaskResult:
    """``audited`` with the verdict of exact arithmetic."""
    outcome = outcome_of(job_for(problem, task, reference.main, reference.separability, claimed=claimed), options)
    if isinstance(outcome.answer, ExactOverlap):
        return with_exact(problem, task, reference, options, thorough=False)
    if not isinstance(outcome.answer, ExactBounds) or outcome.answer.marks is None:
        unfinished = replace(audited.main, verdict=verdict.worst_verdict([audited.verdict], finished=False))
        return replace(audited, main=unfinished, causes=(*audited.causes, str(outcome.cause)))
    right = outcome.answer.marks.holds
    clear = isinstance(claimed, Typed) or (audited.certificate is not None and audited.certificate.predicts_clearly)
    main = replace(audited.main, verdict=verdict.of_marks(right=right, predicts_clearly=clear), exact=outcome.answer)
    return replace(audited, main=main, causes=audited.causes if not right else () if clear else (_UNCLEAR,))


def settled(task: Task, claim: Claim, fitted: Fitted | None, certificate: Certificate, options: Options) -> Certificate:
    """``certificate`` without the allowance for rounding, if that verifies the answer's own w and b."""
    exact = rounding.binary_task(task, options)
    if fitted is not None:
        point = floats.model_point(exact, fitted.weights, fitted.intercept, fitted.split)
    elif claim.weights is not None and claim.intercepts is not None and claim.objective is None:
        weights, intercept = read_all(claim.weights[0], as_binary), as_binary(claim.intercepts[0])
        point = floats.point_of(exact, weights, intercept, as_binary(certificate.split))
    else:
        return certificate
    return floats.of_point(exact, certificate, point)
