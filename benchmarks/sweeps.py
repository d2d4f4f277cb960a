"""Tuning against GridSearchCV, and a path against separate fits."""

from functools import partial

import numpy as np
from sklearn.model_selection import GridSearchCV, StratifiedKFold

import cvxsvm
from benchmarks.data import load
from benchmarks.peers import Ratios, fastest, kernel_peers
from benchmarks.timing import print_table, timed
from cvxsvm.workflows.grids import natural_C

CS = [0.1, 1, 10, 100, 1000]


def tune(cases=("svmguide3", "svmguide1.t std", "phishing 4000", "beans std 5000", "letter.t std")):
    ratios, folds = Ratios(), StratifiedKFold(5, shuffle=True, random_state=0)

    def rows():
        for case in cases:
            X, y = load(case)
            gammas = (cvxsvm.Problem(X, y, "rbf").kernel.gamma * np.array([1 / 16, 1 / 4, 1, 4])).tolist()
            peers = kernel_peers(X)
            if len(peers) > 1 and X.shape[0] * X.shape[1] > 1e6:
                del peers["SVC"]  # It takes minutes here.
            searches = {
                name: partial(
                    GridSearchCV(peer, {"C": CS, "gamma": gammas}, cv=folds, n_jobs=-1 if name == "SVC" else None).fit,
                    X,
                    y,
                )
                for name, peer in peers.items()
            }
            name, theirs, search = fastest(searches)
            seconds, ours = timed(partial(cvxsvm.SVCCV(Cs=CS, gammas=gammas, cv=folds).fit, X, y))
            difference = np.abs(ours.cv_results_["mean_test_score"] - search.cv_results_["mean_test_score"]).max()
            yield [case, name, *ratios.add(theirs, seconds), f"{difference:.4f}"]

    print_table(["Case", "Fastest peer", "Its seconds", "Ours", "Ratio", "Largest difference in score"], rows())
    ratios.report()


def path_row(case, kernel, ratios):
    X, y = load(case)
    Cs = natural_C(cvxsvm.Problem(X, y, kernel)) * np.logspace(-2, 3, 21)
    seconds, result = timed(lambda: cvxsvm.path(cvxsvm.Problem(X, y, kernel), Cs), 1)
    separate, fits = timed(lambda: [cvxsvm.solve(cvxsvm.Problem(X, y, kernel, C)) for C in Cs], 1)
    assert result.verdict == "verified"
    assert max(abs(point.objective / fit.objective - 1) for point, fit in zip(result.points, fits)) < 2e-8
    return [f"{case}, {kernel}", *ratios.add(separate, seconds)]


def path():
    """Over the default five decades and 21 points."""
    ratios = Ratios()
    cases = [(case, "rbf") for case in ("a1a", "spambase std", "svmguide1", "usps", "magic04 std")]
    cases += [(case, "linear") for case in ("spambase std", "a9a", "usps")]
    print_table(["Case", "Separate fits, seconds", "Path", "Ratio"], (path_row(*case, ratios) for case in cases))
    ratios.report()
