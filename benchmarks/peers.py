"""The other tools, at their defaults, and the race against the fastest of them."""

import importlib
import statistics
import warnings

from scipy import sparse
from sklearn import svm

from benchmarks.timing import timed


def optional(module, name):
    try:
        return getattr(importlib.import_module(module), name)
    except ImportError:
        print(f"{module} is not installed, so it takes no part.")
        return None


INTELEX, REHLINE = optional("sklearnex.svm", "SVC"), optional("rehline", "plq_Ridge_Classifier")


def kernel_peers(X, **settings):
    """SVC is left out where it takes minutes and intelex is there to beat it."""
    peers = {"intelex": INTELEX(**settings)} if INTELEX else {}
    entries = X.nnz if sparse.issparse(X) else X.size
    slow = X.shape[0] > 20_000 or X.shape[0] * entries > 3e10
    return peers if peers and slow else peers | {"SVC": svm.SVC(**settings)}


def linear_peers(X, C):
    """ReHLine makes its rows dense, so it is left out on wide, sparse data."""
    peers = {"LinearSVC": svm.LinearSVC(C=C, loss="hinge", random_state=0)}
    return peers | ({"ReHLine": REHLINE(loss={"name": "svm"}, C=C)} if REHLINE and X.shape[1] < 10_000 else {})


def fastest(works):
    """The name, time and result of the quickest of ``works``."""
    with warnings.catch_warnings(action="ignore"):
        times = {name: timed(work) for name, work in works.items()}
    name = min(times, key=lambda each: times[each][0])
    return name, *times[name]


class Ratios:
    def __init__(self):
        self.all = []

    def add(self, theirs, ours):
        self.all.append(theirs / ours)
        return f"{theirs:.3g}", f"{ours:.3g}", f"{theirs / ours:.1f}×"

    def report(self):
        print(f"Geometric mean {statistics.geometric_mean(self.all):.2f}×; lowest {min(self.all):.2f}×.\n")
