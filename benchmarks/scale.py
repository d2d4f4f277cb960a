"""Large inputs: verify against plain CVXPY, growth with the rows, memory, start-up and reading."""

import json
import os
import subprocess
import sys
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import cvxpy as cp
import numpy as np
import pandas as pd
from scipy.linalg.lapack import dpstrf
from sklearn import svm
from sklearn.datasets import make_friedman1
from sklearn.metrics.pairwise import rbf_kernel

import cvxsvm
from benchmarks.data import data_file, load
from benchmarks.peers import Ratios
from benchmarks.timing import print_table, timed
from cvxsvm.files.datasets import read_dataset
from cvxsvm.files.reading import Reading

CVXSVM = [sys.executable, "-m", "cvxsvm"]


def plain_cvxpy(X, y, gamma, solver):
    """The soft, hinge and dual problems at C = 1, written as a careful user would."""
    if gamma is not None:
        factor, order, rank, _ = dpstrf(rbf_kernel(X, gamma=gamma), lower=1)
        X = np.tril(factor)[np.argsort(order), :rank]
    Z = X.multiply(y[:, None]).tocsr() if hasattr(X, "multiply") else X * y[:, None]
    w, b, xi, lam = cp.Variable(Z.shape[1]), cp.Variable(), cp.Variable(len(y)), cp.Variable(len(y))
    margins, half_norm = Z @ w + y * b, cp.sum_squares(w) / 2
    problems = [
        cp.Problem(cp.Minimize(half_norm + cp.sum(xi)), [margins >= 1 - xi, xi >= 0]),
        cp.Problem(cp.Minimize(half_norm + cp.sum(cp.pos(1 - margins)))),
        cp.Problem(cp.Maximize(cp.sum(lam) - half_norm), [Z.T @ lam == w, y @ lam == 0, lam >= 0, lam <= 1]),
    ]
    with warnings.catch_warnings(action="ignore"):
        return [problem.solve(solver=solver.upper()) for problem in problems]


def verify():
    ratios = Ratios()
    cases = [
        ("a1a", None),
        ("a1a", 0.05),
        ("spambase std", None),
        ("usps.t", 1 / 256),
        ("a9a", None),
        ("magic04 std", None),
        ("noise", None),
    ]

    def rows():
        for case, gamma in cases:
            X, y = load(case)
            for solver in ("clarabel", "osqp"):
                plain, _ = timed(partial(plain_cvxpy, X, y, gamma, solver))
                kernel = "linear" if gamma is None else cvxsvm.RBF(gamma)
                seconds, result = timed(lambda X=X, y=y, k=kernel, s=solver: cvxsvm.verify(cvxsvm.Problem(X, y, k), s))
                seen = f"{result.runs[0].rows:,} of {len(y):,}"
                yield [
                    f"{case}, {'rbf' if gamma else 'linear'}",
                    solver,
                    *ratios.add(plain, seconds),
                    seen,
                    result.verdict,
                ]

    print_table(["Case", "Solver", "Plain CVXPY, seconds", "verify", "Ratio", "Rows seen", "Verdict"], rows())
    ratios.report()


def measured(command, **environment):
    """A fresh process's seconds, peak megabytes and output."""
    # A child inherits its parent's peak on Linux, so a small process stands between.
    watcher = (
        "import resource, subprocess, sys, time; started = time.perf_counter(); subprocess.run(sys.argv[1:]); "
        "print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)"
    )
    done = subprocess.run(
        [sys.executable, "-S", "-c", watcher, *map(str, command)],
        capture_output=True,
        text=True,
        env=os.environ | environment,
    )
    *output, last = done.stdout.splitlines()
    return *map(float, last.split()), "\n".join(output)


def large():
    rows = []
    for case, kernel in (("100000x50", "linear"), ("1000000x50", "linear"), ("skin std", "rbf"), ("200000x20", "rbf")):
        X, y = load(case)
        seconds, fit = timed(partial(cvxsvm.SVC(kernel=kernel).fit, X, y))
        with tempfile.TemporaryDirectory() as folder:
            np.save(f"{folder}/X", X), np.save(f"{folder}/y", y)
            arrays = ", ".join(f"numpy.load({f'{folder}/{name}.npy'!r})" for name in "Xy")
            code = f"import cvxsvm, numpy; cvxsvm.SVC(kernel={kernel!r}).fit({arrays})"
            peak = measured([sys.executable, "-c", code])[1]
        rows.append(
            [
                f"{case}, {kernel}",
                f"{seconds:.3g}",
                f"{X.nbytes / 2**20:.0f}",
                f"{peak:.0f}",
                f"{fit.certificate_.gap:.0e}",
            ]
        )
    seconds, peak, output = measured(
        [*CVXSVM, "verify", data_file("a9a"), "--kernel", "rbf", "--gamma", 0.05, "--json"]
    )
    rows.append(
        ["`cvxsvm verify` on a9a, rbf", f"{seconds:.3g}", "", f"{peak:.0f}", f"{json.loads(output)['gap']:.0e}"]
    )
    started = time.perf_counter()
    svm.SVC(gamma=0.05).fit(*load("a9a"))
    rows.append(["scikit-learn's SVC on the same", f"{time.perf_counter() - started:.3g}", "", "", ""])
    print_table(["Case", "Seconds", "Data, MB", "Peak of the process, MB", "Gap"], rows)


def startup():
    def seconds(*command, **environment):
        return min(measured(command, **environment)[0] for _ in range(1 if environment else 7))

    base = seconds(sys.executable, "-c", "import cvxpy")
    jobs = [["--help"], ["verify", "three-points"], ["verify", "overlap"], ["solve", "xor"]]
    rows = [
        [f"`cvxsvm {' '.join(job)}`", f"{(own := seconds(*CVXSVM, *job)):.3g}", f"{own / base:.2f}"] for job in jobs
    ]
    print_table(["Command", "Seconds", f"Over `import cvxpy` ({base:.3g} s)"], rows)
    rows = []
    for name, kernel in (("a1a", "rbf"), ("basehock", "linear")):
        command = [*CVXSVM, "solve", data_file(name), "--kernel", kernel]
        with tempfile.TemporaryDirectory() as cache:
            rows.append(
                [f"`solve` on {name}, {kernel}", *(f"{seconds(*command, NUMBA_CACHE_DIR=cache):.3g}" for _ in range(2))]
            )
    print_table(["Command", "First ever run, seconds", "Later runs"], rows)


def reading():
    X, y = load("1000000x20")
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "large.csv")
        pd.DataFrame(X.round(6)).add_prefix("x").assign(label=np.where(y > 0, "yes", "no")).to_csv(file, index=False)
        theirs = timed(partial(pd.read_csv, file), 4)[0]
        works = {
            "Typed columns": partial(read_dataset, file, Reading()),
            "A checked Problem": partial(cvxsvm.load_problem, file),
        }
        rows = [
            [name, f"{theirs:.3g}", f"{(ours := timed(work, 6)[0]):.3g}", f"{ours / theirs:.2f}"]
            for name, work in works.items()
        ]
    print_table(["From a 1,000,000 × 20 CSV to", "`pandas.read_csv`, seconds", "Ours", "Times as long"], rows)


def other_losses():
    """A regression and a one-class fit on 50,000 rows, natively and through CVXPY, each in a process of its own."""
    X, y = make_friedman1(50_000, noise=1.0, random_state=0)
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        pd.DataFrame(X).add_prefix("x").assign(target=y).to_parquet(file := Path(folder, "friedman.parquet"))
        for loss in (["epsilon"], ["one-class", "--nu", 0.1]):
            for command in ("solve", "verify"):
                seconds, peak, output = measured([*CVXSVM, command, file, "--kernel", "rbf", "--json", "--loss", *loss])
                record = json.loads(output)
                figures = (
                    f"{seconds:.3g}",
                    f"{peak:.0f}",
                    f"{len(record['support']):,}",
                    f"{record['runs'][0]['rows']:,}",
                )
                rows.append(
                    [
                        f"`{command} --loss {' '.join(map(str, loss))}`",
                        *figures,
                        f"{record['gap']:.0e}",
                        record["verdict"],
                    ]
                )
    print_table(["Command", "Seconds", "Peak, MB", "Support vectors", "Rows seen", "Gap", "Verdict"], rows)
