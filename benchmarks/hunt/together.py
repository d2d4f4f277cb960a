"""Small problems whose tasks are solved and certified together, with each task then judged as if it stood alone."""

from contextlib import nullcontext
from dataclasses import replace
from types import SimpleNamespace
from unittest import mock

import numpy as np

import cvxsvm
from benchmarks import exact
from benchmarks.hunt import cases, fits, losses
from benchmarks.hunt.fits import require
from cvxsvm.solvers.native import thresholds


def classes(seed, solver):
    random, case = np.random.default_rng([seed, 9]), losses.small_case(seed)
    case = cases.doubled(replace(case, C=min(case.C, 1e3)) if case.C == np.inf else case, random)
    codes = 2 * random.integers(0, 1 + seed % 3, len(case.X)) + (case.signs > 0)
    strategy = "ovr" if seed % 4 == 0 else "ovo"
    problem = cvxsvm.Problem(
        case.X, codes, cases.built(case.kernel), case.C, sample_weight=case.costs, multiclass=strategy
    )
    with mock.patch.object(thresholds, "STACKED_ROWS", 0) if seed % 2 else nullcontext():  # Then pair by pair.
        result = cvxsvm.solve(problem)
    verdict, gap, model = result.verdict, result.gap, fits.reloaded(result)
    require(gap == max(task.gap for task in result.tasks), "a gap that is not its tasks'")
    require((verdict == "verified") == all(task.verdict == "verified" for task in result.tasks), "another verdict")
    if verdict != "verified":
        return "beyond float64" if "float64" in result.summary else verdict
    for number in random.permutation(len(result.tasks))[:2]:
        task = result.tasks[number]
        own = replace(case, X=case.X[task.rows], signs=task.signs, costs=case.costs[task.rows])
        arrays = SimpleNamespace(weights=None, intercepts=model.intercepts[[number]], vectors=model.vectors)
        if model.weights is None:
            arrays.coefficients = model.coefficients[[number]]
        else:
            arrays.weights = model.weights[[number]]
        f, _, squared_norm = exact.decisions(arrays, own.X, own.kernel)
        upper = exact.objective(squared_norm, f * own.signs.astype(int), own.costs, own.C)
        lower = exact.dual_value(own.X, own.signs, own.costs, own.C, own.kernel, task.multipliers[task.rows])
        require(upper - lower <= result.tol * upper, "a gap above the tolerance")
        require(abs(task.objective - upper) <= result.tol * upper, "an objective that is not the model's")
    return "verified"


def other_losses(seed, solver):
    return losses.judge(cases.doubled(losses.small_case(seed), np.random.default_rng([seed, 9])), seed, "native")
