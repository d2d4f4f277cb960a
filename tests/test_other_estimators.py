"""The estimators beside SVC, against scikit-learn's own checks and its tightly converged fits."""

import numpy as np
import pytest
from pytest import approx
from scipy import sparse
from sklearn import svm
from sklearn.utils.estimator_checks import parametrize_with_checks

import cvxsvm
from cvxsvm import SVR, LinearSVC, LinearSVR, NuSVC, NuSVR, OneClassSVM
from cvxsvm.data.matrices import dense
from tests.examples import blobs, sample_for

NAMES = ["SVR", "NuSVC", "NuSVR", "OneClassSVM", "LinearSVC", "LinearSVR"]
INFEASIBLE = (
    "check_class_weight_classifiers",
    "check_sample_weight_equivalence_on_dense_data",
    "check_sample_weight_equivalence_on_sparse_data",
)


@parametrize_with_checks([SVR(), NuSVC(), NuSVR(), OneClassSVM(), LinearSVC(), LinearSVR()])
def test_scikit_learns_own_checks(estimator, check):
    if isinstance(estimator, NuSVC) and check.func.__name__ in INFEASIBLE:
        with pytest.raises(cvxsvm.InputError, match=r"nu = 0\.5 is infeasible"):
            check(estimator)
    else:
        check(estimator)


@pytest.mark.parametrize("name", NAMES)
def test_the_defaults_are_scikit_learns(name):
    ours, theirs = getattr(cvxsvm, name)().get_params(), getattr(svm, name)().get_params()
    on_purpose = {"tol", "cache_size", "break_ties", "probability"}
    assert theirs.keys() <= ours.keys() and {key for key in theirs if ours[key] != theirs[key]} <= on_purpose


def data_for(name, classes=2):
    if name.endswith("SVC"):
        return blobs(61, 3, classes)
    X, y, _ = sample_for("epsilon", 67)
    return X[:61], y[:61]


def assert_alike(ours, theirs, X):
    names = [name for name in [*vars(theirs), "coef_", "n_support_"] if name.endswith("_") and name[0] != "_"]
    for name in filter(lambda name: hasattr(theirs, name), names):
        own, other = getattr(ours, name), getattr(theirs, name)
        assert sparse.issparse(own) == sparse.issparse(other) and np.shape(own) == np.shape(other), name
        assert name == "n_iter_" or dense(own) == approx(dense(other), abs=5e-4), name
    for method in ("decision_function", "score_samples", "predict"):
        assert hasattr(ours, method) == hasattr(theirs, method)
        if hasattr(theirs, method):
            assert getattr(ours, method)(X) == approx(getattr(theirs, method)(X), abs=2e-4), method
    assert ours.certificate_.verdict == "verified"


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize(
    ("name", "classes"), [("SVR", 0), ("NuSVR", 0), ("OneClassSVM", 0), ("NuSVC", 2), ("NuSVC", 4)]
)
def test_the_kernel_estimators_match(name, classes, kernel, container):
    X, y = data_for(name, classes)
    settings = {"kernel": kernel} | ({"decision_function_shape": "ovo", "nu": 0.6} if classes else {})
    ours = getattr(cvxsvm, name)(**settings, **({"break_ties": False} if classes else {})).fit(container(X), y)
    assert_alike(ours, getattr(svm, name)(tol=1e-10, **settings).fit(container(X), y), container(X + 0.05))


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize(
    ("name", "classes", "settings"),
    [
        ("LinearSVC", 2, {"class_weight": "balanced"}),
        ("LinearSVC", 4, {}),
        ("LinearSVC", 3, {"loss": "hinge"}),
        ("LinearSVR", 0, {}),
        ("LinearSVR", 0, {"loss": "squared_epsilon_insensitive", "epsilon": 0.3}),
    ],
)
def test_the_linear_estimators_match_without_an_intercept(name, classes, settings, container):
    (X, y), settings = data_for(name, classes), settings | {"fit_intercept": False, "C": 0.5}
    theirs = getattr(svm, name)(tol=1e-11, max_iter=10**7, random_state=0, **settings).fit(X, y)
    assert_alike(getattr(cvxsvm, name)(**settings).fit(container(X), y), theirs, X)


@pytest.mark.parametrize("name", ["LinearSVC", "LinearSVR"])
def test_a_free_intercept_is_scikit_learns_with_almost_no_penalty(name):
    X, y = data_for(name, 3)
    settings = {"loss": "squared_epsilon_insensitive"} if name == "LinearSVR" else {}
    theirs = getattr(svm, name)(tol=1e-14, dual=False, intercept_scaling=300, max_iter=10**5, **settings).fit(X, y)
    assert_alike(getattr(cvxsvm, name)(**settings).fit(X, y), theirs, X)


@pytest.mark.parametrize("name", ["SVR", "NuSVR", "OneClassSVM", "NuSVC"])
def test_weights_are_repeated_rows(name):
    (X, y), weights = data_for(name), np.arange(61) % 3
    theirs = getattr(svm, name)(tol=1e-10).fit(X.repeat(weights, axis=0), y.repeat(weights))
    ours, method = getattr(cvxsvm, name)().fit(X, y, weights), "predict" if name.endswith("R") else "decision_function"
    assert getattr(ours, method)(X) == approx(getattr(theirs, method)(X), abs=1e-4)


def test_precomputed_kernels_solvers_and_probabilities():
    X, y = data_for("SVR")
    expected = svm.SVR(kernel="linear", tol=1e-10).fit(X, y).predict(X)
    assert SVR(kernel="precomputed").fit(X @ X.T, y).predict(X @ X.T) == approx(expected, abs=1e-4)
    assert LinearSVR(epsilon=0.1, solver="osqp").fit(X, y).predict(X) == approx(expected, abs=1e-4)
    X, y = data_for("NuSVC")
    assert (NuSVC(probability=True, random_state=0).fit(X, y).predict_proba(X).argmax(axis=1) == y).mean() > 0.8


@pytest.mark.parametrize("settings", [{"penalty": "l0"}, {"loss": "log"}, {"multi_class": "crammer_singer"}])
def test_a_setting_that_is_not_offered_is_refused(settings):
    with pytest.raises(cvxsvm.InputError, match=next(iter(settings))):
        LinearSVC(**settings).fit(*data_for("LinearSVC"))
