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
        self.text = sparse.random(rows, 20_000, 0.002, rng=0, format="csr")
        self.topics = self.text @ np.random.default_rng(0).normal(size=20_000) > 0
        self.csv, self.model = self.folder / "d.csv", self.folder / "m"
        table = pd.DataFrame(self.X).add_prefix("x").assign(site=np.array(list("pqrst"))[np.arange(rows) % 5], y=self.y)
        table.to_csv(self.csv, index=False), table.to_excel(self.folder / "d.xlsx", index=False)
        cvxsvm.save_model(cvxsvm.solve(cvxsvm.load_problem(self.csv, kernel="rbf")), self.model)
        self.fit, self.theirs = SVC().fit(self.X, self.classes), svm.SVC().fit(self.X, self.y)
        self.verified = cvxsvm.verify(self.problem())

    def problem(self, *kernel, **settings):
        return Problem(self.X, self.y, *kernel, **settings)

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
    "verify, linear": lambda d: cvxsvm.verify(d.problem()),
    "verify, rbf": lambda d: cvxsvm.verify(d.problem("rbf")),
    "verify, 8 classes": lambda d: cvxsvm.verify(Problem(d.X, d.classes)),
    "compare with ridge": lambda d: cvxsvm.compare(d.problem(), ridge=True),
    "path, rbf": lambda d: cvxsvm.path(d.problem("rbf")),
    "audit an SVC": lambda d: cvxsvm.audit(d.theirs, d.X, d.y),
    "load_problem, xlsx": lambda d: cvxsvm.load_problem(d.folder / "d.xlsx"),
    "load_model, export_libsvm": lambda d: cvxsvm.export_libsvm(cvxsvm.load_model(d.model), d.folder / "exported"),
    "to_html": lambda d: d.verified.to_html(),
    "SVC.fit, 8 classes": lambda d: SVC().fit(d.X, d.classes),
    "SVC.fit, one-vs-rest": lambda d: SVC(multiclass="ovr").fit(d.X, d.classes),
    "SVC.predict": lambda d: d.fit.predict(d.X),
    "SVC.decision_function": lambda d: d.fit.decision_function(d.X),
    "SVCCV.fit, 20 points": lambda d: SVCCV().fit(d.X, d.y),
}
COMMANDS = [
    "solve CSV --kernel rbf --scale standard",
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
        return [
            {"CSV": d.csv, "MODEL": d.model, "REPORT": d.folder / "r.html"}.get(word, word) for word in command.split()
        ]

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
