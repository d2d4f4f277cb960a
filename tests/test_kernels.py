import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.metrics import pairwise

import cvxsvm
from cvxsvm import RBF, InputError, Linear, Polynomial, parse_kernel
from cvxsvm.data.matrices import distinct_rows
from tests.examples import LINE, gaussians, recomputed_gap, textbook_optimum

A, B = np.random.default_rng(1).normal(size=(2, 7, 3))
DOT, GAUSS = A @ B.T, pairwise.rbf_kernel(A, B, 0.5)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("linear", DOT),
        ("RBF(gamma=0.5)", GAUSS),
        ("laplacian(0.3)", pairwise.laplacian_kernel(A, B, 0.3)),
        ("poly(degree=5, gamma=0.2, coef0=1)", pairwise.polynomial_kernel(A, B, 5, 0.2, 1)),
        ("sigmoid(gamma=0.1, coef0=-1)", pairwise.sigmoid_kernel(A, B, 0.1, -1)),
        ("rbf", pairwise.rbf_kernel(A, B, 1 / (3 * B.var()))),
        ("2*rbf(1/2) + linear/4 + 1", 2 * GAUSS + DOT / 4 + 1),
        ("rbf(0.5)*linear", GAUSS * DOT),
        ("(1 + linear)^3 + linear**2", (1 + DOT) ** 3 + DOT**2),
        ("exp(linear)", np.exp(DOT)),
        ("series(linear, 1, 0, 0.5)", 1 + DOT**2 / 2),
        ("columns(linear, 0, 2)", A[:, [0, 2]] @ B[:, [0, 2]].T),
        ("normalized(linear)", pairwise.cosine_similarity(A, B)),
        ("damped(exp(linear), gamma=0.5)", GAUSS),
    ],
)
def test_expressions_give_their_matrices_and_print_as_they_parse(text, expected):
    kernel = parse_kernel(text)
    assert kernel(A, B) == pytest.approx(expected, rel=1e-12, abs=1e-13)
    assert parse_kernel(str(kernel)) == kernel


def test_operators_build_the_same_kernels_as_text():
    built = 2 * RBF(0.5) + (Linear() * Polynomial(2)).on([1]) ** 2 + Linear().exp()
    assert built == parse_kernel("2*rbf(0.5) + columns(linear*poly(2), 1)^2 + exp(linear)")


def test_any_function_may_weight_a_kernel():
    kernel = cvxsvm.Weighted(Linear(), lambda rows: np.sin(rows[:, 0]))
    assert kernel(A, B) == pytest.approx(np.sin(A[:, :1]) * DOT * np.sin(B[:, 0]))


@pytest.mark.parametrize("text", ["rbf(0.3)", "laplacian(0.3)", "poly(2, 1, 1)", "columns(rbf(1), 0, 900)"])
def test_wide_sparse_rows_give_the_dense_matrix(text):
    X = sparse.hstack([np.random.default_rng(0).normal(size=(80, 2)), sparse.random(80, 2000, 0.005, rng=0)]).tocsr()
    assert parse_kernel(text)(X[:30], X) == pytest.approx(parse_kernel(text)(X[:30].toarray(), X.toarray()))


def test_rbf_is_accurate_for_close_rows_far_from_the_others():
    X = np.vstack([A, A + 1e7, A - 3e8])
    assert RBF(1)(X) == pytest.approx(np.exp(-cdist(X, X, "sqeuclidean")), abs=1e-14)


@pytest.mark.parametrize("kernel", ["linear + rbf(1)", "3*columns(linear, 1) + laplacian(1)"])
def test_a_shift_changes_only_b_when_the_kernel_has_a_linear_part(kernel):
    X, y = gaussians(30, 2, 0.5)
    near, far = (cvxsvm.solve(cvxsvm.Problem(X + shift, y, kernel)) for shift in (10, 1e5))
    assert far.verdict == "verified" and far.objective == pytest.approx(near.objective, rel=1e-8)
    assert far.model.decision_function(X + 1e5) == pytest.approx(near.model.decision_function(X + 10), abs=1e-6)
    assert recomputed_gap(parse_kernel(kernel)(X + 10), y, 1.0, near.multipliers, near.intercept) < 1e-8


def test_the_feature_map_is_the_truncated_series_and_converges():
    damping = np.exp(-0.1 * (A**2).sum(axis=1))[:, None] * np.exp(-0.1 * (B**2).sum(axis=1))
    products = {
        degree: cvxsvm.rbf_features(A, 0.1, degree) @ cvxsvm.rbf_features(B, 0.1, degree).T for degree in (3, 20)
    }
    assert products[3] == pytest.approx(damping * sum((0.2 * DOT) ** k / math.factorial(k) for k in range(4)))
    assert products[20] == pytest.approx(pairwise.rbf_kernel(A, B, 0.1), abs=1e-13)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("linear - linear^2", "difference"),
        ("-2*rbf", "positive"),
        ("rbf^0.5", "whole number"),
        ("rbf(gamma=0)", "gamma"),
        ("rbf(sigma=1)", "sigma"),
        ("series(rbf, 1, -1)", "coefficient"),
        ("cubic", "Unknown kernel"),
        ("__import__('os').getcwd()", "Cannot read"),
        ("9^9^9^9", "Cannot read"),
        ("3", "only a number"),
        ("columns(rbf, 5)", "column 5"),
        ("2*precomputed", "cannot be combined"),
        ("exp(exp(exp(linear)))", "overflows"),
    ],
)
def test_what_is_not_a_kernel_is_refused(text, cause):
    with pytest.raises(InputError, match=cause):
        cvxsvm.Problem(*LINE, text)


def test_matrices_are_checked_relative_to_their_scale_and_precision():
    X, y = gaussians(40, 2, 1)
    single = (100 * X).astype(np.float32)
    assert cvxsvm.Problem(single @ single.T, y, "precomputed").kernel == cvxsvm.Precomputed()
    hidden = np.diag([1e14, 1.0, 1, 1])
    hidden[1, 2] = hidden[2, 1] = 2
    for matrix, cause in (
        (hidden, "eigenvalue"),
        (1e-20 * hidden, "eigenvalue"),
        (np.triu(np.ones((4, 4))), "not symmetric"),
    ):
        with pytest.raises(InputError, match=cause):
            cvxsvm.Problem(matrix, LINE[1], "precomputed")


def test_a_callable_and_a_matrix_give_the_named_kernels_answer():
    X, y = gaussians(40, 2, 0.5)
    results = [
        cvxsvm.verify(cvxsvm.Problem(rows, y, kernel))
        for rows, kernel in ((X, "rbf(0.5)"), (X, pairwise.rbf_kernel), (pairwise.rbf_kernel(X), "precomputed"))
    ]
    optimum = textbook_optimum(pairwise.rbf_kernel(X, gamma=0.5), y, 1)
    assert [result.verdict for result in results] == ["verified"] * 3
    assert [result.objective for result in results] == pytest.approx([optimum] * 3, rel=1e-9)


@given(
    st.lists(st.lists(st.sampled_from([0.0, -0.0, 1.0, 1e-30, 1e30]), min_size=3, max_size=3), min_size=1),
    st.booleans(),
)
def test_distinct_rows_are_found_exactly(rows, as_sparse):
    X = np.array(rows)
    first, copy_of = distinct_rows(sparse.csr_array(X) if as_sparse else X)
    assert (X[first][copy_of] == X).all() and len(first) == len(set(map(tuple, rows)))
