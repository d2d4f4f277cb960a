"""Tuning against GridSearchCV, and a path against separate fits."""

from functools import partial

import numpy as np
from sklearn.model_selection import GridSearchCV, StratifiedKFold

import cvxsvm
from benchmarks.data import load
from benchmarks.peers import Ratios, fastest, kernel_peers
from benchmarks.timing import print_table, timed

CS = [0.1, 1, 10, 100, 1000]


def tune(cases=("spambase std", "svmguide1 std", "usps", "a1a")):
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
    ratios.report(6, 3)


def path():
    ratios = Ratios()
    kernel = [(case, "rbf") for case in ("a1a", "spambase std", "svmguide1", "usps", "magic04 std")]

    def rows():
        for case, name in [*kernel, *((case, "linear") for case in ("spambase std", "a9a", "usps"))]:
            X, y = load(case)
            seconds, result = timed(lambda X=X, y=y, name=name: cvxsvm.path(cvxsvm.Problem(X, y, name)))
            Cs = [point.C for point in result.points]
            separate, fits = timed(
                lambda X=X, y=y, name=name, Cs=Cs: [cvxsvm.solve(cvxsvm.Problem(X, y, name, C)) for C in Cs]
            )
            difference = max(abs(point.objective / fit.objective - 1) for point, fit in zip(result.points, fits))
            yield [f"{case}, {name}", *ratios.add(separate, seconds), result.verdict, f"{difference:.0e}"]

    print_table(["Case", "21 fits, seconds", "Path", "Ratio", "Verdict", "Largest difference"], rows())
    ratios.report(3, 1)
