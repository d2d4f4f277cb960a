"""The manual's example of a loss, which no other file knows, gets the engine, the reduction and every check."""

import re
from pathlib import Path

import cvxpy as cp
import numpy as np
import pytest
from pytest import approx

import cvxsvm
from cvxsvm import Problem
from cvxsvm.verifier import Condition
from tests.examples import rbf_factor, sample_for


@pytest.fixture(scope="module")
def huber():
    page = (Path(__file__).parents[1] / "docs/architecture.md").read_text(encoding="utf-8")
    code = re.search(r"## Adding a loss.*?```python\n(.*?)```", page, re.DOTALL)[1]
    assert len(code.splitlines()) <= 35
    exec(code, names := {"__name__": __name__})
    return names["Huber"]


def by_hand(features, y, s, delta):
    w, b = cp.Variable(features.shape[1]), cp.Variable()
    loss = s @ cp.huber(y - features @ w - b, delta) / (2 * delta)
    return cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + 2 * loss)).solve(solver="CLARABEL")


@pytest.mark.parametrize(("rows", "kernel"), [(40, "linear"), (3000, "linear"), (40, "rbf(0.5)"), (400, "rbf(0.5)")])
def test_it_is_verified_by_every_route(huber, rows, kernel):
    X, y, s = sample_for("squared", rows, 2)
    optimum = by_hand(X if kernel == "linear" else rbf_factor(X, 0.5), y, s, 0.05)
    problem = Problem(X, y, kernel, 2, loss=huber(0.05), sample_weight=s)
    for result in (cvxsvm.verify(problem, "native"), cvxsvm.verify(problem, "clarabel", reduce=rows > 100)):
        assert result.verdict == "verified" and result.objective == approx(optimum, rel=1e-7)
        made = {check.condition for check in (*result.certificate.checks, *result.tasks[0].main.checks)}
        assert {Condition.SLACKNESS_LAMBDA, Condition.SUPPORT_ALONE, Condition.PREDICTIONS} < made
    assert rows < 100 or all(run.rows < rows / 2 for run in result.runs)


def test_it_is_saved_swept_audited_and_reported(huber, tmp_path):
    X, y, _ = sample_for("squared", 40)
    problem = Problem(X, y, loss=huber(0.3))
    result = cvxsvm.solve(problem)
    cvxsvm.save_model(result, tmp_path / "m")
    assert np.array_equal(cvxsvm.load_model(tmp_path / "m").predict(X), result.model.predict(X))
    assert cvxsvm.path(problem, [0.1, 1]).verdict == cvxsvm.tune(problem, [0.1, 1]).verdict == "verified"
    assert cvxsvm.audit(tmp_path / "m", problem).verdict == "verified" and "huber, delta = 0.3" in result.to_html()
    assert cvxsvm.audit((result.weights, result.intercept + 0.1), problem).verdict == "failed"


def test_a_primal_that_is_not_the_duals_is_caught(huber):
    class Wrong(huber):
        def expression(self, residuals):
            return cp.huber(residuals, self.delta)

    X, y, _ = sample_for("squared", 40)
    assert cvxsvm.verify(Problem(X, y, loss=Wrong(0.3))).verdict == "failed"
