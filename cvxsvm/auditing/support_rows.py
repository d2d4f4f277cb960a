"""A fitted model's support vectors must be rows of the data that it is audited on."""

import copy
from typing import Any

import numpy as np
from scipy import sparse

from cvxsvm.arrays import Array, Matrix
from cvxsvm.auditing.claims import Claim
from cvxsvm.data.kernels import Function, Precomputed
from cvxsvm.data.matrices import dense, sample, widened
from cvxsvm.data.objects import OnObjects
from cvxsvm.errors import InputError
from cvxsvm.losses import Kind
from cvxsvm.model import Model
from cvxsvm.problem import Problem

_SAME_ROW = 1e-6  # LIBSVM's files round support vectors to eight digits.
_NOT_ITS_DATA = "audit it on its training data, scaled and weighted as they were for training."


def support_rows(claim: Claim, problem: Problem) -> Array | None:
    """The training row of each of the claim's support vectors, if it has any."""
    if claim.coefficients is None:
        return None
    assert claim.vector_classes is not None
    if claim.support is None and not isinstance(problem.kernel, Precomputed):
        return _matching_rows(problem, claim.vectors, claim.vector_classes)
    rows = np.asarray(claim.vectors)[:, 0].astype(int) if claim.support is None else claim.support
    if rows.max(initial=0) >= len(problem.codes):
        raise InputError(f"The model was trained on more rows than these; {_NOT_ITS_DATA}")
    if (problem.codes[rows] != claim.vector_classes).any() or not problem.costs[rows].all():
        raise InputError(f"The rows that the model names as its support vectors are other rows here; {_NOT_ITS_DATA}")
    return rows


def _matching_rows(problem: Problem, vectors: Matrix, classes: Array) -> Array:
    """By value, among the rows of each vector's own class."""
    from scipy.spatial import KDTree

    X, rows = problem.X, np.zeros(len(classes), dtype=int)
    if vectors.shape[1] > X.shape[1]:
        raise InputError(f"The model takes {vectors.shape[1]:,} columns, but the data have {X.shape[1]:,}.")
    vectors, sizes = widened(vectors, X.shape[1]), dense(abs(X).max(axis=0)).ravel()
    directions = np.random.default_rng(0).normal(size=(X.shape[1], 4)) / np.where(sizes > 0, sizes, 1.0)[:, None]
    keys = X @ directions
    for code in np.unique(classes):
        own, theirs = np.flatnonzero((problem.codes == code) & (problem.costs > 0)), classes == code
        rows[theirs] = own[KDTree(keys[own]).query(vectors[theirs] @ directions)[1]]
    vectors = sparse.csr_array(vectors)
    beyond = abs(sparse.csr_array(X[rows]) - vectors) > _SAME_ROW * abs(vectors)
    if (far := beyond.sum(axis=1) > 0).any():
        raise InputError(
            f"{far.sum():,} of the model's {len(far):,} support vectors are not rows of these data; {_NOT_ITS_DATA}"
        )
    return rows


def check_same_function(estimator: Any, model: Model, problem: Problem) -> None:
    """Under a kernel function an estimator shows only its support vectors' numbers, so ask it for some decisions."""
    asked, rows = copy.copy(estimator), sample(problem.X)
    given = problem.kernel.handed(rows) if isinstance(problem.kernel, Function) else None
    if isinstance(problem.kernel, OnObjects):
        given, rows = problem.kernel.rows, problem.X
    asked.decision_function_shape = "ovo"
    decisions = asked.predict(given) if model.kind is Kind.NUMBERS else asked.decision_function(given)
    theirs = np.reshape(decisions, (rows.shape[0], -1)) * (1 if len(model.pairs) == 1 else -1)
    if not np.allclose(theirs, model.decisions(rows), rtol=_SAME_ROW, atol=_SAME_ROW):
        raise InputError(f"The model's support vectors are not rows of these data; {_NOT_ITS_DATA}")
