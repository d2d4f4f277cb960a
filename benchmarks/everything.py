"""Every command, function and estimator method, at three sizes, to find the slow corners."""

import tempfile
import tracemalloc
from functools import cached_property
from pathlib import Path

import cvxpy as cp
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import svm
from sklearn.datasets import make_classification
from sklearn.feature_selection import RFE

import cvxsvm
from benchmarks.scale import CVXSVM, measured
from benchmarks.timing import print_table, timed
from cvxsvm import SVC, SVCCV, Problem

SIZES = 40, 2000, 20_000


class Inputs:
    def __init__(self, rows, folder):
        settings = {
            "n_informative": 6,
            "n_classes": 8,
            "n_clusters_per_class": 1,
            "class_sep": 1.5,
            "random_state": rows,
        }
        self.X, self.classes = make_classification(rows, 12, **settings)
        self.y, self.weights, self.folder = (
            self.classes % 2,
            np.random.default_rng(0).uniform(0.1, 10, rows),
            Path(folder),
        )
        self.numbers = np.sin(self.X[:, 0]) + self.X[:, 1] / 2 + np.random.default_rng(1).normal(size=rows) / 4
        self.text = sparse.random(rows, 20_000, 0.002, rng=0, format="csr")
        self.topics = self.text @ np.random.default_rng(0).normal(size=20_000) > 0
        self.csv, self.model = self.folder / "d.csv", self.folder / "m"
        table = pd.DataFrame(self.X).add_prefix("x").assign(site=np.array(list("pqrst"))[np.arange(rows) % 5], y=self.y)
        table.to_csv(self.csv, index=False), table.to_excel(self.folder / "d.xlsx", index=False)
        table.assign(y=self.numbers).to_csv(self.folder / "numbers.csv", index=False)
        cvxsvm.save_model(cvxsvm.solve(cvxsvm.load_problem(self.csv, kernel="rbf")), self.model)
        self.fit, self.theirs = SVC().fit(self.X, self.classes), svm.SVC().fit(self.X, self.y)
        self.verified = cvxsvm.verify(self.problem())

    def problem(self, *kernel, **settings):
        return Problem(self.X, self.y, *kernel, **settings)

    def regression(self, *kernel, loss="epsilon"):
        return Problem(self.X, self.numbers, *kernel, loss=loss)

    def elastic_net(self):
        w, b = cp.Variable(self.X.shape[1]), cp.Variable()
        losses = cp.pos(1 - cp.multiply(2 * self.y - 1, self.X @ w + b))
        return cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + cp.norm1(w) + cp.sum(losses)))

    @cached_property
    def sparse(self):
        return Problem(self.text, self.topics)


FUNCTIONS = {
    "solve, linear": lambda d: cvxsvm.solve(d.problem()),
    "solve, rbf": lambda d: cvxsvm.solve(d.problem("rbf")),
    "solve, rbf, weights": lambda d: cvxsvm.solve(d.problem("rbf", sample_weight=d.weights)),
    "solve, laplacian": lambda d: cvxsvm.solve(d.problem("laplacian")),
    "solve, 2*rbf + poly": lambda d: cvxsvm.solve(d.problem("2*rbf + poly(2)")),
    "solve, sparse": lambda d: cvxsvm.solve(d.sparse),
    "solve, hard margin": lambda d: cvxsvm.solve(d.problem(C=np.inf)),
    "solve, signs": lambda d: cvxsvm.solve(d.problem(nonnegative="all")),
    "solve, L1 penalty": lambda d: cvxsvm.solve(d.problem(penalty=lambda v: cp.norm1(v.w))),
    "solve, l1 norm": lambda d: cvxsvm.solve(d.problem(norm="l1")),
    "solve, quantile, linear": lambda d: cvxsvm.solve(d.regression(loss="quantile")),
    "solve, squared, rbf": lambda d: cvxsvm.solve(d.regression("rbf", loss="squared")),
    "solve, svdd, rbf": lambda d: cvxsvm.solve(Problem(d.X, kernel="rbf", loss="svdd")),
    "solve, exact": lambda d: cvxsvm.solve(d.problem(), exact=True),
    "solve, a cvxpy.Problem": lambda d: cvxsvm.solve(d.elastic_net()),
    "verify, a cvxpy.Problem": lambda d: cvxsvm.verify(d.elastic_net()),
    "verify, epsilon, linear": lambda d: cvxsvm.verify(d.regression()),
    "verify, nu-hinge, rbf": lambda d: cvxsvm.verify(d.problem("rbf", loss="nu-hinge")),
    "verify, linear": lambda d: cvxsvm.verify(d.problem()),
    "verify, rbf": lambda d: cvxsvm.verify(d.problem("rbf")),
    "verify, 8 classes": lambda d: cvxsvm.verify(Problem(d.X, d.classes)),
    "compare with ridge": lambda d: cvxsvm.compare(d.problem(), ridge=True),
    "path, rbf": lambda d: cvxsvm.path(d.problem("rbf")),
    "path, epsilon, linear": lambda d: cvxsvm.path(d.regression()),
    "audit an SVC": lambda d: cvxsvm.audit(d.theirs, d.X, d.y),
    "load_problem, xlsx": lambda d: cvxsvm.load_problem(d.folder / "d.xlsx"),
    "load_model, export_libsvm": lambda d: cvxsvm.export_libsvm(cvxsvm.load_model(d.model), d.folder / "exported"),
    "to_html": lambda d: d.verified.to_html(),
    "SVC.fit, 8 classes": lambda d: SVC().fit(d.X, d.classes),
    "SVC.fit, one-vs-rest": lambda d: SVC(multiclass="ovr").fit(d.X, d.classes),
    "SVC.fit, probabilities": lambda d: SVC(probability=True).fit(d.X, d.classes),
    "NuSVC.fit, 8 classes": lambda d: cvxsvm.NuSVC(nu=0.3).fit(d.X, d.classes),
    "LinearSVC.fit, 8 classes": lambda d: cvxsvm.LinearSVC().fit(d.X, d.classes),
    "SVR.fit, C = 100": lambda d: cvxsvm.SVR(C=100).fit(d.X, d.numbers),
    "NuSVR.fit": lambda d: cvxsvm.NuSVR().fit(d.X, d.numbers),
    "OneClassSVM.fit": lambda d: cvxsvm.OneClassSVM(nu=0.1).fit(d.X),
    "RFE of a linear SVC": lambda d: RFE(SVC(kernel="linear")).fit(d.X, d.y),
    "SVC.predict": lambda d: d.fit.predict(d.X),
    "SVC.decision_function": lambda d: d.fit.decision_function(d.X),
    "SVCCV.fit, 20 points": lambda d: SVCCV().fit(d.X, d.y),
}
COMMANDS = [
    "solve CSV --kernel rbf --scale standard",
    "solve NUMBERS --loss epsilon --kernel rbf",
    "solve CSV --norm l1",
    "verify NUMBERS --loss quantile",
    "predict MODEL CSV",
    "verify CSV --report REPORT",
    "compare CSV",
    "audit MODEL CSV",
    "path CSV",
    "tune CSV",
]


def function_row(name, work, inputs):
    times = [f"{timed(lambda d=d: work(d), 0.5, 3)[0]:.2g}" for d in inputs]
    tracemalloc.start()
    work(inputs[-1])
    peak = tracemalloc.get_traced_memory()[1] / 2**20
    tracemalloc.stop()
    return [name, *times, f"{peak:.0f}"]


def command_row(command, inputs):
    def words(d):
        files = {"CSV": d.csv, "NUMBERS": d.folder / "numbers.csv", "MODEL": d.model, "REPORT": d.folder / "r.html"}
        return [files.get(word, word) for word in command.split()]

    runs = [measured([*CVXSVM, *words(d)]) for d in inputs]
    return [f"`{command}`", *(f"{run[0]:.2g}" for run in runs), f"{runs[-1][1]:.0f}"]


def everything():
    with tempfile.TemporaryDirectory() as folder:
        inputs = [Inputs(rows, tempfile.mkdtemp(dir=folder)) for rows in SIZES]
        sizes = [f"{rows:,} rows, seconds" for rows in SIZES]
        print_table(
            ["Function", *sizes, "Peak of arrays, MB"], (function_row(*item, inputs) for item in FUNCTIONS.items())
        )
        print_table(
            ["Command", *sizes, "Peak of the process, MB"], (command_row(command, inputs) for command in COMMANDS)
        )
