"""Certified fits and predictions against the fastest peer's uncertified ones."""

from functools import partial
from itertools import product

import numpy as np
from scipy import sparse
from sklearn import datasets, preprocessing, svm
from sklearn.metrics.pairwise import polynomial_kernel, rbf_kernel

import cvxsvm
from benchmarks.data import load
from benchmarks.peers import Ratios, fastest, kernel_peers, linear_peers
from benchmarks.timing import print_table, timed


def composed(A, B):
    return 2 * rbf_kernel(A, B, gamma=0.1) + polynomial_kernel(A, B, 2, 0.05, 1)


POLY = {"kernel": "poly", "degree": 3, "coef0": 1}
KERNEL = [
    ("a1a", 1, {"gamma": 0.05}),
    ("spambase std", 10, {"gamma": 1 / 57}),
    ("magic04 std", 10, {"gamma": 0.1}),
    ("usps", 10, {"gamma": 1 / 64}),
    ("letter std", 10, {"gamma": 0.25}),
    ("cod-rna.std", 1, {"gamma": 0.125}),
    ("a9a", 1, {"gamma": 0.05}),
    ("w8a", 5, {"gamma": 0.05}),
    ("fashion20k std", 10, {"gamma": 1 / 784}),
    ("phishing", 1, POLY),
    ("pendigits std", 1, {"kernel": composed}),
    ("news20tfidf", 10, {"gamma": 1}),
    ("svmguide1", 100, {}),
    ("splice.scale", 4, {}),
    ("mushrooms", 1, {}),
    ("covtype15k std", 30, {"gamma": 0.05}),
    ("magic04", 1, {}),
    ("magic04 std", 1000, {"gamma": 0.02}),
    ("a9a.t", 100, {"gamma": 0.01}),
    ("usps.t", 0.1, POLY),
    ("basehock", 10, {}),
    ("30000x30", 1, {}),
]
LINEAR = "spambase std,a9a,w8a,cod-rna.std,skin std,magic04,usps,basehock,news20tfidf,leukemia,phishing,mushrooms"
CLASSES = [("letter std", 10, 0.25), ("usps", 10, 1 / 64), ("pendigits std", 10, 0.1), ("covtype15k std", 10, 0.1)]
CLASSES += [("fashion20k std", 10, 1 / 784)]
# Other data or settings than those that the engine was profiled on.
KERNEL_UNSEEN = [
    ("svmguide1.t std", 10, {}),
    ("svmguide3", 30, {}),
    ("letter.t std", 100, {"gamma": 0.1}),
    ("spambase", 1, {}),
    ("beans std", 5, {}),
    ("phishing", 10, {}),
    ("w8a 20000", 20, {"gamma": 0.02}),
    ("cod-rna.std 30000", 16, {"gamma": 0.05}),
    ("a9a.t", 0.3, POLY),
    ("12000x100", 10, {}),
]
LINEAR_UNSEEN = "a9a.t,splice.scale,svmguide1.t std,letter.t std,beans std,usps.t,covtype15k std,60000x30"
CLASSES_UNSEEN = [("letter.t std", 30, 0.1), ("beans std", 10, 0.06), ("usps.t", 3, 0.01), ("pendigits", 1, 1e-4)]
CLASSES_UNSEEN += [("covtype15k std 10000", 100, 0.03), ("fashion20k std 8000", 3, 0.001)]
HEADERS = ["Case", "C", "Fastest peer", "Its seconds", "Ours", "Ratio", "Our gap", "Its excess"]


def race(X, y, ours, peers, ratios):
    name, theirs, peer = fastest({name: partial(each.fit, X, y) for name, each in peers.items()})
    seconds, ours = timed(partial(ours.fit, X, y))
    excess = cvxsvm.audit(peer, X, y, diagnose=False).gap
    return [name, *ratios.add(theirs, seconds), f"{ours.certificate_.gap:.0e}", f"{excess:.0e}"]


def kernel_rows(cases, ratios):
    for case, C, settings in cases:
        X, y = load(case)
        own = settings | ({"kernel": "2*rbf(0.1) + poly(2, 0.05, 1)"} if settings.get("kernel") is composed else {})
        label = case + (", " + getattr(settings["kernel"], "__name__", "poly") if "kernel" in settings else "")
        yield [label, C, *race(X, y, cvxsvm.SVC(C=C, **own), kernel_peers(X, C=C, **settings), ratios)]


def kernel(cases=KERNEL):
    ratios = Ratios()
    print_table(HEADERS, kernel_rows(cases, ratios))
    ratios.report()


def linear(cases=LINEAR, Cs=(1, 100)):
    ratios = Ratios()
    rows = (
        [case, C, *race(*load(case), cvxsvm.SVC(kernel="linear", C=C), linear_peers(load(case)[0], C), ratios)]
        for case in cases.split(",")
        for C in Cs
    )
    print_table(HEADERS, rows)
    ratios.report()


def kernel_unseen():
    kernel(KERNEL_UNSEEN)


def linear_unseen():
    linear(LINEAR_UNSEEN, (0.3, 30))


def classes(cases=CLASSES):
    ratios = Ratios()

    def rows():
        for case, C, gamma in cases:
            X, y = load(case, two_classes=False)
            yield [case, C, *race(X, y, cvxsvm.SVC(C=C, gamma=gamma), kernel_peers(X, C=C, gamma=gamma), ratios)]

    print_table(HEADERS, rows())
    ratios.report()


def classes_unseen():
    classes(CLASSES_UNSEEN)


def predict():
    ratios = Ratios()
    cases = [(case, C, settings.get("gamma", "scale"), True) for case, C, settings in KERNEL_UNSEEN[2:8]]

    def rows():
        for case, C, gamma, two in [*cases, *((*each, False) for each in CLASSES_UNSEEN)]:
            X, y = load(case, two)
            train, test = X[::2], X[1::2].copy()
            peers = {name: peer.fit(train, y[::2]) for name, peer in kernel_peers(X, C=C, gamma=gamma).items()}
            name, theirs, labels = fastest({name: partial(peer.predict, test) for name, peer in peers.items()})
            seconds, ours = timed(partial(cvxsvm.SVC(C=C, gamma=gamma).fit(train, y[::2]).predict, test))
            kind = f"{len(set(y))} classes" + ", sparse" * sparse.issparse(X)
            yield [f"{case}, {kind}", name, *ratios.add(theirs, seconds), f"{np.mean(ours == labels):.2%}"]

    print_table(["Case", "Fastest peer", "Its seconds", "Ours", "Ratio", "Same labels"], rows())
    ratios.report()


def precomputed():
    def rows():
        for case in ("heart_scale", "a1a", "spambase std"):
            X, y = load(case)
            K = rbf_kernel(X)
            fits = [svm.SVC(kernel="precomputed")]
            fits += [cvxsvm.SVC(kernel=cvxsvm.Precomputed(vouched=vouched)) for vouched in (False, True)]
            yield [case, f"{len(y):,}", *(f"{1000 * timed(partial(each.fit, K, y))[0]:.3g}" for each in fits)]

    print_table(["Case", "Rows", "SVC, ms", "Ours", "Ours, vouched"], rows())


def small_case(name):
    """A set of scikit-learn's, or so many rows of a public one, as in "letter 500 6" for six of its classes."""
    name, *sizes = name.split()
    if not sizes:
        X, y = getattr(datasets, f"load_{name.removesuffix('-std')}")(return_X_y=True)
        return preprocessing.scale(X) if name.endswith("-std") else X, y
    X, y = load(name.replace("-std", " std"), two_classes=False)
    kept = np.flatnonzero(np.isin(y, np.unique(y)[: int(sizes[1])]))
    rows = np.random.default_rng(0).permutation(kept)[: int(sizes[0])]
    return X[rows].toarray() if sparse.issparse(X) else X[rows], y[rows]


SMALL = (
    "iris,wine-std,breast_cancer-std,digits,letter-std 100 10,letter-std 500 6,letter-std 2000 10,"
    "usps 200 2,usps 1000 10"
)
SMALL_UNSEEN = (
    "heart_scale 50 2,australian-std 300 2,pendigits-std 150 5,svmguide2-std 391 3,splice.scale 1000 2,"
    "covtype15k-std 700 7,pendigits-std 2000 10,phishing 2000 2"
)


def small(cases=SMALL, Cs=(1,)):
    ratios = Ratios()

    def rows():
        for case, kernel, C in product(cases.split(","), ("rbf", "linear"), Cs):
            (X, y), settings = small_case(case), {"kernel": kernel, "C": C}
            fits = {tool: partial(tool.SVC(**settings).fit, X, y) for tool in (svm, cvxsvm)}
            (theirs, _), (seconds, ours) = (timed(fit, 0.3, 99) for fit in fits.values())
            shape = f"{len(y):,} × {X.shape[1]}, {len(set(y))} classes"
            times = ratios.add(1000 * theirs, 1000 * seconds)
            yield [case.split()[0].replace("-std", " std"), shape, kernel, C, *times, f"{ours.certificate_.gap:.0e}"]

    print_table(["Case", "Size", "Kernel", "C", "SVC, ms", "Ours", "Ratio", "Our gap"], rows())
    ratios.report()


def small_unseen():
    small(SMALL_UNSEEN, (0.3, 10))
