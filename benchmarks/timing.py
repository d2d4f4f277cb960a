"""Timing and tables, shared by the benchmarks."""

import statistics
import time
from itertools import product

import numpy as np
from scipy import sparse

import cvxsvm


def timed(work, budget=2.0, most=9):
    """The median time and the last result. The first call is a warm-up unless it alone uses up the budget."""
    times = []
    while len(times) <= most and (len(times) < 2 or sum(times) < budget):
        started = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - started)
        if times[0] > 2 * budget:
            return times[0], result
    return statistics.median(times[1:]), result


def compile_loops():
    """So that no case is charged for it."""
    X = np.random.default_rng(0).normal(size=(6000, 300))
    for rows, settings in product((100, 6000), ({"kernel": "rbf"}, {"kernel": "linear"})):
        cvxsvm.SVC(probability=rows == 100, **settings).fit(X[:rows], X[:rows, 0] > 0)
    cvxsvm.SVC(kernel="linear").fit(sparse.random_array((2000, 5000), density=0.01, rng=0), np.arange(2000) % 2)


def print_row(cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_table(headers, rows):
    """Markdown, printed row by row as ``rows`` yields them."""
    print_row(headers)
    print("|" + "---|" * len(headers))
    for row in rows:
        print_row(row)
    print()
