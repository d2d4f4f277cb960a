"""The other estimators at their defaults, each against the fastest peer of the same name."""

from functools import partial

import numpy as np
from sklearn import datasets, preprocessing, svm

import cvxsvm
from benchmarks.data import data_file, load
from benchmarks.peers import Ratios, fastest, optional
from benchmarks.timing import print_table, timed

_NUMBERS = "diabetes", "winequality-red", "friedman 10000", "magic04 8000"
_CLASSES = "heart_scale", "spambase std", "svmguide1 std", "phishing"


def regression(case):
    """Standardised rows and targets. In magic04, the first column is the target."""
    name, *rows = case.split()
    if name == "diabetes":
        X, y = datasets.load_diabetes(return_X_y=True)
    elif name == "friedman":
        X, y = datasets.make_friedman1(int(rows[0]), noise=1, random_state=0)
    elif name == "magic04":
        table = np.random.default_rng(0).permutation(load(name)[0])[: int(rows[0])]
        X, y = table[:, 1:], table[:, 0]
    else:
        table = np.loadtxt(data_file("a9a").parent / "tables" / f"{name}.csv", delimiter=";", skiprows=1)
        X, y = table[:, :-1], table[:, -1]
    return preprocessing.scale(X), preprocessing.scale(y)


def _race(name, case, ratios):
    X, y = (regression if case in _NUMBERS else load)(case)
    peers = {"scikit-learn": getattr(svm, name)}
    peers |= (
        {"intelex": found} if name in ("SVR", "NuSVR", "NuSVC") and (found := optional("sklearnex.svm", name)) else {}
    )
    peer, theirs, _ = fastest({tool: partial(make().fit, X, y) for tool, make in peers.items()})
    seconds, ours = timed(partial(getattr(cvxsvm, name)().fit, X, y))
    return [name, case, f"{len(y):,}", peer, *ratios.add(theirs, seconds), f"{ours.certificate_.gap:.0e}"]


def _table(cases):
    ratios = Ratios()
    headers = ["Estimator", "Case", "Rows", "Fastest peer", "Its seconds", "Ours", "Ratio", "Our gap"]
    print_table(headers, (_race(name, case, ratios) for name, own in cases.items() for case in own))
    ratios.report()


def kernel_models():
    _table({"SVR": _NUMBERS, "NuSVR": _NUMBERS, "NuSVC": _CLASSES, "OneClassSVM": _CLASSES})


def linear_models():
    _table({"LinearSVC": (*_CLASSES, "a9a", "basehock", "letter std"), "LinearSVR": (*_NUMBERS, "a9a", "basehock")})
