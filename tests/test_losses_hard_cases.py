"""Small problems whose answers are derived by hand, on which other tools go wrong; and bad input."""

import math

import numpy as np
import pytest
from pytest import approx
from sklearn import svm

import cvxsvm
from cvxsvm import InputError, Problem
from tests.examples import LINE, gaussians, sample_for, textbook_primal, write_csv

SOLVERS = ["native", "clarabel", "osqp"]


@pytest.fixture(params=SOLVERS)
def verified(request):
    def run(*arguments, **settings):
        result = cvxsvm.verify(Problem(*arguments, **settings), request.param)
        assert result.verdict == "verified"
        return result

    return run


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("loss", ["epsilon", "squared-epsilon"])
def test_a_tube_that_holds_every_row(verified, loss, kernel):
    """With w = 0 and ε = 0.1, every b from 1.1 − ε to 1 + ε has no loss."""
    result = verified([0, 1, 2], [1, 1.02, 1.1], kernel, loss=loss)
    assert result.objective == approx(0, abs=1e-12) and result.intercept_interval == approx((1, 1.1))
    assert len(result.support) == 0 and "tube holds every row" in result.summary
    assert result.model.predict([[7]]) == approx([1.05])


@pytest.mark.parametrize("loss", ["epsilon", "nu-epsilon", "squared", "quantile"])
def test_a_constant_target(verified, loss):
    result = verified([0, 1, 2], [5, 5, 5], loss=loss)
    assert result.objective == approx(0, abs=1e-12) and result.model.predict([[9]]) == approx([5])


def test_the_linear_estimators_leave_the_intercept_free():
    """The bundled problems `tube` and `squared-hinge` derive these."""
    fit = cvxsvm.LinearSVR(epsilon=0.1).fit([[-1], [0], [1]], [999, 1000, 1001])
    assert (*fit.coef_, *fit.intercept_, fit.certificate_.objective) == approx((0.9, 1000, 0.405))
    fit = cvxsvm.LinearSVC().fit([[9], [11]], [-1, 1])
    assert (fit.coef_[0, 0], *fit.intercept_, fit.certificate_.objective) == approx((0.8, -8, 0.4))


def test_the_largest_nu_works_and_a_larger_one_names_it(verified):
    """Each class's λ sum to νS/2, and the lone row allows 1. Then w = 6 − 3, and the optimum is −½w²."""
    X, y = [0, 1, 2, 3, 6], [-1, -1, -1, -1, 1]
    result = verified(X, y, loss="nu-hinge", nu=0.4)
    assert result.objective == approx(-4.5) and result.model.predict(np.c_[X]).tolist() == y
    assert "∞" in str(result) and None in result.to_dict()["intercept_interval"]
    with pytest.raises(InputError, match=r"nu = 0.5 is infeasible.* at most 0.4\.$"):
        cvxsvm.solve(Problem(X, y, loss="nu-hinge"))


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_nu_that_is_too_small_for_the_overlap(solver):
    """The classes' hulls, shrunk to at most 1/(νS/2) of each row, are [0, 2] and [1, 3] at ν = ½, and part at ν = ⅔."""
    with pytest.raises(InputError, match=r"too small for how far the classes overlap.* from 0.66\d to 1\.$"):
        cvxsvm.verify(Problem([0, 2, 1, 3], [-1, -1, 1, 1], loss="nu-hinge", nu=0.5), solver)
    assert cvxsvm.verify(Problem([0, 2, 1, 3], [-1, -1, 1, 1], loss="nu-hinge", nu=0.67), solver).verdict == "verified"


def test_class_weights_under_nu_are_repeated_rows():
    X, y = np.c_[[0, 1, 2, 4, 3, 5, 6, 7]], np.repeat([-1, 1], 4)
    fit = cvxsvm.NuSVC(nu=0.45, kernel="linear", class_weight={-1: 3}).fit(X, y)
    repeated = svm.NuSVC(nu=0.45, kernel="linear", tol=1e-10).fit(X.repeat(2 - y, axis=0), y.repeat(2 - y))
    assert (fit.coef_[0, 0], fit.intercept_[0]) == approx((repeated.coef_[0, 0], repeated.intercept_[0]))
    theirs = svm.NuSVC(nu=0.45, kernel="linear", class_weight={-1: 3}).fit(X, y)
    assert "class weights" in cvxsvm.audit(theirs, X, y).causes[0]


def test_the_width_of_the_tube_is_reported():
    """The bundled problem `nu-tube` derives these."""
    fit = cvxsvm.NuSVR(C=10, nu=0.25, kernel="linear").fit(np.c_[:4], [0, 2, 1, 3])
    assert (fit.coef_[0, 0], fit.intercept_[0], fit.epsilon_, fit.certificate_.objective) == approx(
        (0.5, 0.75, 0.75, 7.625)
    )


def test_a_row_on_the_boundary_is_inside(verified):
    """The β sum to 3ν, and the two ends, which are the least alike, share that equally."""
    X = np.c_[[0, 0.1, 0.2]]
    result = verified(X, None, "rbf(1)", loss="one-class", nu=0.01)
    assert result.multipliers == approx([0.015, 0, 0.015]) and result.model.predict(X).tolist() == [1, 1, 1]
    assert verified(X, None, "rbf(1)", loss="one-class", nu=1).multipliers == approx([1, 1, 1])
    assert cvxsvm.OneClassSVM(gamma=1, nu=0.01).fit_predict(X).tolist() == [1, 1, 1]


def assert_the_interval_from_1_to_5(result, offset=0):
    assert (result.weights[0] - offset, result.radius, result.objective) == approx((3, 2, 4), rel=1e-5)
    assert result.model.predict(np.c_[[0.9, 1, 5, 5.1]] + offset).tolist() == [-1, 1, 1, -1]


def test_the_smallest_interval(verified):
    assert_the_interval_from_1_to_5(verified([1, 2, 5], loss="svdd", nu=0.1))


@pytest.mark.parametrize(("offset", "verdict"), [(1e6, "verified"), (1e8, "inconclusive")])
def test_the_smallest_interval_far_from_the_origin(offset, verdict):
    """R² is raised by some roundings of the offset, so that no row falls outside. At 1e8 they exceed the tolerance."""
    result = cvxsvm.solve(Problem(np.c_[[1, 2, 5]] + offset, loss="svdd", nu=0.1), tol=1e-6)
    assert result.verdict == verdict and result.gap < 1e-5
    assert_the_interval_from_1_to_5(result, offset)


def test_optima_of_zero_without_labels(verified):
    assert "surround the origin" in verified([-1, 1, -2, 2], loss="one-class").summary
    assert verified([[3, 4]] * 3, loss="svdd").radius == approx(0, abs=1e-6)


def test_a_hard_margin_without_an_intercept(verified):
    """w·(−1) ≤ −1 and 2w ≥ 1 leave w = 1."""
    result = verified([-1, 2], [-1, 1], C=math.inf, intercept=False)
    assert (result.weights[0], result.intercept, result.objective) == approx((1, 0, 0.5))


@pytest.mark.parametrize("solver", SOLVERS)
def test_classes_that_only_an_intercept_separates(solver):
    result = cvxsvm.verify(Problem([1, 2], [-1, 1], C=math.inf, intercept=False), solver)
    assert (result.verdict, result.separable) == ("failed", False) and "with b = 0" in result.summary
    shares = result.separability.shares
    assert shares.min() > 0 and shares @ [-1, 2] == approx(0) and "<html" in result.to_html()


@pytest.mark.parametrize(
    ("y", "settings", "cause"),
    [
        (list("abab"), {"loss": "epsilon"}, "predicts numbers, but y holds text such as 'a'"),
        ([1, 2, np.nan, 4], {"loss": "squared"}, "row 2 .* is NaN"),
        (None, {"loss": "quantile"}, "needs y"),
        (LINE[1], {"loss": "huber"}, "must be one of hinge, "),
        (LINE[1], {"epsilon": 0.1}, "hinge loss has no epsilon, which is an option of epsilon, squared-epsilon"),
        (LINE[1], {"loss": "nu-epsilon", "epsilon": 0.1}, "has no epsilon"),
        (LINE[1], {"loss": "nu-hinge", "C": 2}, "has no C"),
        (LINE[1], {"loss": "nu-hinge", "nu": 0}, "above 0 and at most 1"),
        (None, {"loss": "svdd", "nu": 1.5}, "above 0 and at most 1"),
        (None, {"loss": "one-class", "intercept": False}, "always has an intercept"),
        (LINE[1], {"loss": "epsilon", "epsilon": -1}, "from 0 to"),
        (LINE[1], {"loss": "quantile", "quantile": 1}, "below 1"),
        (LINE[1], {"loss": "squared-hinge", "C": math.inf}, "only the hinge has a hard margin"),
        (LINE[1], {"loss": "squared", "class_weight": "balanced"}, "no class_weight"),
    ],
)
def test_bad_input_gets_one_sentence(y, settings, cause):
    with pytest.raises(InputError, match=cause) as caught:
        Problem(LINE[0], y, **settings)
    assert ". " not in str(caught.value)


def test_bad_input_on_the_command_line(refused, tmp_path):
    numbers = write_csv(tmp_path / "numbers.csv", *sample_for("squared", 30)[:2])
    refused("holds text such as 'setosa'", "solve", "iris", "--loss", "epsilon")
    refused("--loss epsilon", "solve", numbers)
    refused("has no quantile", "verify", "tube", "--quantile", "0.3")
    refused("primal and dual, but not soft", "verify", "tube", "--formulation", "soft")
    refused("has no C", "path", "nu-line", "-C", "1,2")
    refused("has no nu", "path", "line", "--nu", "0.5")
    refused("give one nu", "tune", "nu-tube", "--nu", "0.2,0.5")
    refused("no labels to score against", "tune", "circle")
    refused("try r2", "tune", numbers, "--loss", "epsilon", "--scoring", "accuracy")
    refused("needs the hinge loss", "compare", "tube", "--ridge")
    overlapping = write_csv(tmp_path / "overlapping.csv", *gaussians(400, 2, 0.3))
    refused("too small", "solve", overlapping, "--loss", "nu-hinge", "--nu", "0.1")


@pytest.mark.parametrize("rows", [7, 20, 49])
def test_bounds_that_add_up_to_the_total_only_within_rounding(rows):
    """At ν = 1 every β is 1/n, so the centre is the mean and the objective is the variance."""
    X = sample_for("svdd", rows)[0]
    result = cvxsvm.solve(Problem(X, loss="svdd", nu=1))
    assert (result.verdict, result.objective) == ("verified", approx(X.var(axis=0).sum()))
    assert result.tasks[0].at_bound.all()


def test_dividing_by_rho_far_from_the_origin_moves_no_decision():
    X, y, _ = sample_for("nu-hinge", 30)
    near, far = (cvxsvm.solve(Problem(X + shift, y, "2*linear", loss="nu-hinge", nu=0.8)) for shift in (0, 1e5))
    assert near.verdict == far.verdict == "verified"
    assert far.model.decision_function(X + 1e5) == approx(near.model.decision_function(X), abs=1e-8)


def test_the_range_of_nu_suits_every_task():
    """Classes 0 and 1 need ν above ⅔, as before. The lone row of class 2 allows no more than ⅔."""
    with pytest.raises(InputError, match=r"takes 0.66\d, but the classes' sizes allow at most 0.666,"):
        cvxsvm.solve(Problem([0, 2, 1, 3, 9], [0, 0, 1, 1, 2], loss="nu-hinge"))


def test_a_one_class_model_that_passes_anything_says_so(tmp_path):
    with pytest.warns(UserWarning, match="surround the origin"):
        fit = cvxsvm.OneClassSVM(kernel="linear").fit([[-1], [1], [-2], [2]])
    cvxsvm.export_libsvm(fit, tmp_path / "m")
    assert cvxsvm.load_model(tmp_path / "m").decision_function([[5]]) > 0  # As LIBSVM needs for an inlier.


@pytest.mark.parametrize("loss", ["epsilon", "squared-epsilon"])
def test_a_tube_of_no_width(verified, loss):
    X, y, s = sample_for(loss, 40)
    optimum, _ = textbook_primal(loss, X, y, s, epsilon=0)
    assert verified(X, y, loss=loss, epsilon=0, sample_weight=s).objective == approx(optimum, rel=1e-7)
