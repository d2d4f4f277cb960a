import pickle

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import sparse
from sklearn import config_context, svm
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from cvxsvm import SVC, SVCCV
from cvxsvm.data.matrices import dense
from tests.examples import LINE, blobs, gaussians


@pytest.mark.filterwarnings("ignore:The least populated class")
@parametrize_with_checks([SVC(), SVC(kernel="linear"), SVC(multiclass="ovr"), SVCCV(Cs=[1], gammas=[0.5], cv=2)])
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize(
    "settings", [{}, {"kernel": "linear"}, {"kernel": "poly", "coef0": 1, "class_weight": "balanced"}]
)
def test_attributes_are_scikit_learns_in_shape_and_sign(settings, classes, container):
    X, y = blobs(61, 3, classes)
    X, settings = container(X), settings | {"decision_function_shape": "ovo"}
    ours, theirs = SVC(**settings).fit(X, y), svm.SVC(tol=1e-10, **settings).fit(X, y)
    for name in [
        "support_",
        "support_vectors_",
        "n_support_",
        "dual_coef_",
        "intercept_",
        "classes_",
        "class_weight_",
        "coef_",
    ]:
        assert hasattr(ours, name) == hasattr(theirs, name)
        if hasattr(theirs, name):
            assert sparse.issparse(getattr(ours, name)) == sparse.issparse(getattr(theirs, name))
            assert dense(getattr(ours, name)) == approx(dense(getattr(theirs, name)), abs=2e-4), name
    for shape in ("ovo", "ovr"):
        decisions = [each.set_params(decision_function_shape=shape).decision_function(X) for each in (ours, theirs)]
        assert decisions[0] == approx(decisions[1], abs=1e-4)


def test_one_vs_rest_is_scikit_learns():
    X, y = blobs(400, 3, 4)
    ours, theirs = (
        SVC(gamma=0.3, multiclass="ovr").fit(X, y),
        OneVsRestClassifier(svm.SVC(gamma=0.3, tol=1e-9)).fit(X, y),
    )
    assert ours.decision_function(X) == approx(theirs.decision_function(X), abs=1e-4)
    assert ours.certificate_.gap == max(task.gap for task in ours.certificate_.tasks) <= 1e-8


@pytest.mark.parametrize("names", ["abc", "bca", "cab", "cba"])
def test_a_tied_vote_does_not_go_by_the_labels_names(names):
    X, y = [(0, 0), (4, 0), (6, 3), (6, 5), (0, 4), (1, 7)], np.repeat(list(names), 2)
    theirs = svm.SVC(kernel="linear", C=100, break_ties=True).fit(X, y)
    assert theirs.decision_function([(3, 2.5)]).round().tolist() == [[1, 1, 1]]  # One vote for each class.
    assert SVC(kernel="linear", C=100).fit(X, y).predict([(3, 2.5)]) == theirs.predict([(3, 2.5)]) == [names[1]]


@pytest.mark.parametrize("settings", [{"gamma": 0.2, "class_weight": "balanced"}, {"gamma": "scale"}])
def test_weights_equal_repeated_rows(settings):
    X, y, weights = np.array([[0.0], [1], [2], [3], [4], [9]]), np.array([0, 0, 1, 0, 1, 1]), [5, 1, 1, 1, 1, 1]
    repeated = svm.SVC(tol=1e-10, **settings).fit(X.repeat(weights, axis=0), y.repeat(weights))
    assert SVC(**settings).fit(X, y, weights).decision_function(X) == approx(repeated.decision_function(X), abs=1e-6)


@pytest.mark.parametrize("multiclass", ["ovo", "ovr"])
@pytest.mark.parametrize("classes", [3, 4])
def test_a_class_with_no_weight_is_never_predicted(multiclass, classes):
    X, y = blobs(60, 2, classes)
    fit = SVC(multiclass=multiclass).fit(X, y, sample_weight=y != 0)
    theirs = svm.SVC(tol=1e-9, break_ties=True)
    theirs = theirs if multiclass == "ovo" else OneVsRestClassifier(theirs)
    assert (fit.predict(X) == theirs.fit(X[y != 0], y[y != 0]).predict(X)).all()
    assert (fit.decision_function(X).argmax(axis=1) == fit.predict(X)).all() and len(fit.classes_) == classes


def test_every_kind_of_input_gives_one_model():
    X, y = gaussians(40, 3, 0.5)
    X = X.astype(np.float32).astype(float)
    wide = sparse.csr_array(X)
    wide.indices, wide.indptr = wide.indices.astype(np.int64), wide.indptr.astype(np.int64)
    frame, expected = pd.DataFrame(X, columns=list("abc")), svm.SVC(tol=1e-10).fit(X, y).decision_function(X)
    for rows in (X.astype(np.float32), np.asfortranarray(X), sparse.csc_matrix(X), wide, X.tolist(), frame):
        fit = pickle.loads(pickle.dumps(clone(SVC()).fit(rows, y)))
        assert fit.decision_function(rows) == approx(expected, abs=1e-5)
    assert fit.feature_names_in_.tolist() == list("abc")


def test_it_works_inside_other_estimators():
    X, y = blobs(90, 3, 3)
    searches = [
        GridSearchCV(make_pipeline(StandardScaler(), each), {"svc__C": [0.1, 10]}, cv=3).fit(X, y)
        for each in (SVC(), svm.SVC(tol=1e-9, break_ties=True))
    ]
    assert searches[0].cv_results_["mean_test_score"] == approx(searches[1].cv_results_["mean_test_score"])
    calibrated = CalibratedClassifierCV(svm.SVC(tol=1e-9)).fit(X, y).predict_proba(X)
    assert CalibratedClassifierCV(SVC()).fit(X, y).predict_proba(X) == approx(calibrated, abs=1e-4)
    scores = cross_val_score(svm.SVC(kernel="linear", tol=1e-9, break_ties=True), X, y)
    assert cross_val_score(SVC(kernel="precomputed"), X @ X.T, y) == approx(scores)


def test_probabilities_are_there_when_asked_for():
    X, y = gaussians(80, 2, 1.5)
    assert not hasattr(SVC(), "predict_proba")
    probabilities = SVC(probability=True, random_state=0).fit(X, y).predict_proba([[3, 3], [-1.5, -1.5]])
    assert probabilities.sum(axis=1) == approx(1) and probabilities[0, 1] > 0.5 > probabilities[1, 1]


@pytest.mark.parametrize("settings", [{"solver": "OSQP"}, {"formulation": "hinge"}, {"formulation": "hard"}])
def test_a_fit_can_go_through_cvxpy(settings):
    fit = SVC(kernel="linear", **settings).fit(LINE[0][:, None] + 1e5, LINE[1])
    assert (fit.coef_[0, 0], fit.intercept_[0]) == approx((1, -100002))
    assert fit.certificate_.tasks[0].runs[0].solver == settings.get("solver", "clarabel").lower()


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_a_fit_that_is_cut_short_warns_with_an_honest_gap(kernel):
    X, y = gaussians(4000, 4, 0.3)
    optimum = SVC(kernel=kernel).fit(X, y).certificate_.objective
    for limit, named, other in (({"max_iter": 1}, "max_iter", "time"), ({"time_limit": 1e-9}, "time", "max_iter")):
        with pytest.warns(ConvergenceWarning, match="gap is") as caught:
            certificate = SVC(kernel=kernel, **limit).fit(X, y).certificate_
        assert certificate.verdict == "inconclusive"
        assert certificate.objective * (1 - certificate.gap) <= optimum < certificate.objective
        assert named in str(caught[0].message) and other not in str(caught[0].message)


@pytest.mark.parametrize("multiclass", ["ovo", "ovr"])
@pytest.mark.parametrize("classes", [2, 6])
def test_predictions_in_float32_are_those_of_float64_even_at_the_boundary(classes, multiclass):
    X, y = blobs(1500, 2, classes)
    fit = SVC(C=100, multiclass=multiclass).fit(X, y)
    one, other = X[:1400], X[1:1401]
    for _ in range(26):  # Bisect toward the boundary.
        middle = (one + other) / 2
        same = (fit.predict(middle) == fit.predict(one))[:, None]
        one, other = np.where(same, middle, one), np.where(same, other, middle)
    decisions = fit.decision_function(one)
    assert (fit.predict(one) == (decisions > 0 if classes == 2 else decisions.argmax(axis=1))).all()


@pytest.mark.parametrize("names", [(1, 2), ("no", "yes"), (-1, 1)])
def test_probabilities_do_not_depend_on_the_classes_names(names):
    X, y = gaussians(80, 2, 0.5)
    codes = (y > 0).astype(int)

    def probabilities(names):
        fit = SVC(probability=True, class_weight={names[0]: 8}, random_state=0).fit(X, np.array(names)[codes])
        return fit.predict_proba(X)

    assert probabilities(names) == approx(probabilities((0, 1)))
    with config_context(enable_metadata_routing=True):
        assert probabilities(names) == approx(probabilities((0, 1)))
