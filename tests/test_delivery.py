"""What is verified is what the user gets, and only the verifier says so."""

import ast
import copy
import pickle
from pathlib import Path

import numpy as np
import pytest
from pytest import approx
from scipy import sparse
from sklearn.metrics.pairwise import rbf_kernel

import cvxsvm
from cvxsvm import Problem, Solution, certify
from cvxsvm.data.expansion import Expansion
from tests.examples import LINE, blobs, gaussians

PACKAGE = Path(cvxsvm.__file__).parent
OUTSIDE = [path for path in PACKAGE.rglob("*.py") if "verifier" not in path.parts]


def test_only_the_verifier_makes_evidence_or_decides_a_verdict():
    verdicts, offences = {"VERIFIED", "INCONCLUSIVE", "FAILED"}, []
    for path in OUTSIDE:
        tree = ast.parse(path.read_text(encoding="utf-8"))
        compared = {id(part) for node in ast.walk(tree) if isinstance(node, ast.Compare) for part in ast.walk(node)}
        for node in ast.walk(tree):
            name = getattr(node, "id", None) or getattr(node, "attr", None)
            if name in verdicts and id(node) not in compared:
                offences.append((path.name, node.lineno))
            if isinstance(node, ast.Call):
                called, keywords = ast.unparse(node.func), {keyword.arg for keyword in node.keywords}
                edits = called == "replace" and keywords & {"lower", "upper", "gap", "margins", "separable"}
                made = called in ("Certificate", "Check", "Check.by_row") or (called == "Separability" and node.args)
                if made or (edits and "attempts" not in ast.unparse(node)):
                    offences.append((path.name, node.lineno))
    assert len(OUTSIDE) > 100 and offences == []


def test_certify_does_not_improve_the_point():
    short = Solution(np.array([0.999991]), -2 * 0.999991, np.array([0, 0.5, 0.5, 0]))
    certificate = certify(Problem(*LINE, C=1e6).task(), short, 1e-6)
    assert not certificate.holds and certificate.upper == approx(18.499991)


@pytest.mark.parametrize("storage", [np.array, sparse.csr_array])
@pytest.mark.parametrize("when", ["before", "after"])
def test_changing_the_rows_does_not_change_the_model(tmp_path, when, storage):
    original, y = gaussians(80, 2, 1.5)
    X = storage(original.copy())
    values = X.data if sparse.issparse(X) else X
    problem = Problem(X, y, "rbf(0.5)")
    values -= 5 * (when == "before")
    result = cvxsvm.solve(problem)
    values -= 5
    cvxsvm.save_model(result, tmp_path / "m")
    expected = rbf_kernel(original, gamma=0.5) @ (result.multipliers * y) + result.intercept
    assert cvxsvm.load_model(tmp_path / "m").decision_function(original) == approx(expected, abs=1e-9)


@pytest.mark.parametrize("again", [lambda fit: fit, copy.deepcopy, lambda fit: pickle.loads(pickle.dumps(fit))])
def test_no_array_that_is_handed_out_can_change_the_model(again):
    X, y = gaussians(40, 2, 1)
    linear, kernel = (again(cvxsvm.SVC(kernel=name).fit(X, y)) for name in ("linear", "rbf"))
    result = again(cvxsvm.solve(Problem(X, y)))
    before = [fit.decision_function(X) for fit in (linear, kernel, result.model)]
    with pytest.raises(ValueError, match="read-only"):
        linear.coef_[0] *= -1
    arrays = [
        getattr(fit, name) for fit in (linear, kernel) for name in ("intercept_", "dual_coef_", "support_vectors_")
    ]
    for array in (*arrays, result.weights, result.certificate.multipliers, result.model.weights, X):
        if array.flags.writeable:
            array *= -1
    assert np.array_equal([fit.decision_function(-X) for fit in (linear, kernel, result.model)], before)
    assert result.weights == approx(result.model.weights[0])


@pytest.mark.parametrize("classes", [2, 6])
def test_a_model_that_computes_another_function_fails(monkeypatch, classes):
    honest = Expansion.scores
    monkeypatch.setattr(Expansion, "scores", lambda expansion, X: honest(expansion, X) + 1e-4)
    result = cvxsvm.solve(Problem(*blobs(300, 2, classes), "rbf"))
    assert {task.verdict for task in result.tasks} == {"failed"} and "the model's predictions" in result.summary
    assert result.model.training["verdict"] == "failed"


def test_a_kernel_function_that_depends_on_its_batch_is_caught():
    result = cvxsvm.solve(Problem(*gaussians(200, 2, 1), lambda A, B: rbf_kernel(A, B, gamma=1 / B.var())))
    assert result.verdict == "failed"


def test_a_kernel_function_cannot_write_into_the_data():
    def careless(A, B):
        K = A @ B.T
        A *= 0
        return K

    result = cvxsvm.solve(Problem(*LINE, careless))
    assert result.verdict == "verified" and result.model.decision_function(LINE[0]) == approx([-2, -1, 1, 2])


def normalised(A, B, degree):
    lengths = [np.sqrt((rows**2).sum(axis=1) + 1) for rows in (A, B)]
    return ((A @ B.T + 1) / np.outer(*lengths)) ** degree


@pytest.mark.parametrize(
    ("kernel", "scale", "matrix"),
    [
        ("normalized(poly(degree=5, gamma=1, coef0=1))", 4000, lambda A, B: normalised(A, B, 5)),
        ("normalized(poly(degree=3, gamma=1, coef0=0))", 1e-8, lambda A, B: normalised(1e20 * A, 1e20 * B, 3)),
        ("damped(exp(2*linear), gamma=1)", 2.2, lambda A, B: rbf_kernel(A, B, gamma=1)),
        ("1e-60*poly(degree=2, gamma=1e30, coef0=1e30)", 1, lambda A, B: (A @ B.T + 1) ** 2),
    ],
)
def test_predictions_are_the_sign_of_f_where_float32_would_overflow(kernel, scale, matrix):
    X, y = gaussians(1200, 4, 0.15)
    X *= scale * np.random.default_rng(1).uniform(0.1, 1.3, (len(X), 1))
    fit = cvxsvm.SVC(kernel=kernel).fit(X, y)
    f = matrix(X, fit.support_vectors_) @ fit.dual_coef_[0] + fit.intercept_
    assert fit.predict(X).tolist() == np.sign(f).tolist()
    assert np.concatenate([fit.predict(batch) for batch in np.split(X, 12)]).tolist() == np.sign(f).tolist()


def test_spambase_is_predicted_alike_in_any_batch(data):
    problem = cvxsvm.load_problem(data / "spambase.libsvm", kernel="normalized(poly(degree=5, gamma=1, coef0=1))")
    model, X = cvxsvm.solve(problem).model, problem.X.toarray()
    f = normalised(X, sparse.csr_array(model.vectors).toarray(), 5) @ model.coefficients.toarray()[0] + model.intercepts
    assert model.predict(X).tolist() == model.classes[(f > 0).astype(int)].tolist()
