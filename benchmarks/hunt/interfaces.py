"""The small problems under every loss, through each way in but ``solve``. The judge is that of ``losses``."""

import io
import json
import tempfile
import warnings
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
from scipy import sparse

import cvxsvm
from benchmarks.hunt import cases, losses
from benchmarks.hunt.fits import reloaded, require
from cvxsvm.cli import main

_ESTIMATORS = {
    "hinge": cvxsvm.SVC,
    "squared-hinge": cvxsvm.LinearSVC,
    "nu-hinge": cvxsvm.NuSVC,
    "epsilon": cvxsvm.SVR,
    "squared-epsilon": cvxsvm.LinearSVR,
    "nu-epsilon": cvxsvm.NuSVR,
    "one-class": cvxsvm.OneClassSVM,
}
_TUNED = [name for name in losses.NAMES if name not in ("one-class", "svdd")]


def _posed(case, seed, names=losses.NAMES, **fixed):
    """Here the hinge has its intercept."""
    hinge = {"intercept": True} if names[seed % len(names)] == "hinge" else {}
    return losses.posed(case, seed, names, **hinge, **fixed)


def verify(seed, solver):
    """Every third round of the losses is a comparison."""
    problem, p = _posed(losses.small_case(seed), seed)
    turn = seed // len(losses.NAMES) % 3
    try:
        result = cvxsvm.verify(problem, ["clarabel", "osqp"][turn]) if turn < 2 else cvxsvm.compare(problem)
    except cvxsvm.InputError as error:
        return losses.refused(problem, p, str(error))
    json.dumps(result.to_dict(), allow_nan=False)
    require(str(result).startswith(result.verdict.upper()), "another verdict in print")
    return losses.judged(p, result)


def _command(*words):
    """The exit status, and the JSON or else the message."""
    output, errors = io.StringIO(), io.StringIO()
    with redirect_stdout(output), redirect_stderr(errors):
        status = main([*map(str, words), "--json"])
    return status, errors.getvalue() if status == 2 else json.loads(output.getvalue())


def _written(folder, kind, p):
    """A data file of that kind, and the options that it needs."""
    X, costs = p.case.X.tolist(), p.case.costs.tolist()
    y = [] if p.targets is None else p.targets.tolist()
    path = Path(folder) / f"data.{kind}"
    if kind == "toml":
        path.write_text(f"X = {X}\nsample_weight = {costs}\n" + (f"y = {y}\n" if y else ""))
    elif kind == "libsvm":
        rows = (" ".join(f"{at}:{value!r}" for at, value in enumerate(row, 1)) for row in X)
        path.write_text("".join(f"{label!r} {row}\n" for label, row in zip(y or [0] * len(X), rows)))
    else:
        table = pd.DataFrame(X).add_prefix("x").assign(cost=costs, **({"target": y} if y else {}))
        table.to_csv(path, index=False)
    return path, ["--weight", "cost"] * (kind == "csv")


def command_line(seed, solver):
    """A fit that is saved, then its predictions, and then an audit, which must not fail a verified model."""
    kind, case = ["csv", "toml", "libsvm"][seed // len(losses.NAMES) % 3], losses.small_case(seed)
    problem, p = _posed(replace(case, costs=np.ones(len(case.X))) if kind == "libsvm" else case, seed)
    options = ["--loss", p.loss, "--kernel", problem.kernel] + ["--no-intercept"] * (not problem.intercept)
    for name, value in p.options.items():
        options += [] if name == "intercept" else ["-C" if name == "C" else f"--{name}", float(value)]
    with tempfile.TemporaryDirectory() as folder:
        (data, reading), saved = _written(folder, kind, p), Path(folder) / "model"
        status, record = _command("solve", data, *reading, *options, "--save", saved)
        if status == 2:
            return losses.refused(problem, p, record)
        require((status == 0) == (record["verdict"] == "verified"), "an exit status that is not the verdict's")
        if status:
            return record["verdict"]
        model = cvxsvm.load_model(saved)
        answer = SimpleNamespace(**{"rho": None, "epsilon": None} | record)
        losses.check(p, answer, model, record["tolerance"], at_zero=bool(record["causes"]))
        # A file's rows may be sparse, and are then summed in another order, which shows where f is 0.
        read, given = _command("predict", saved, data)[1]["predictions"], model.predict(p.case.X)
        require(np.abs(read - given).max() <= 1e-9 * np.abs(given).max(), "other predictions from a file")
        if kind != "toml":  # There the audit would need the weights again.
            status, audited = _command("audit", saved, data)
            require(status != 2 and audited["verdict"] != "failed", "a verified model that fails its audit")
    return "verified"


def estimators(seed, solver):
    """On an array, a sparse matrix or a data frame."""
    names, case = list(_ESTIMATORS), losses.small_case(seed)
    linear = names[seed % len(names)].startswith("squared")
    kept = {} if linear else {"intercept": True}  # Only the linear estimators can do without one.
    problem, p = losses.posed(replace(case, kernel=("linear",)) if linear else case, seed, names, **kept)
    options = {name.replace("intercept", "fit_intercept"): value for name, value in p.options.items()}
    if not linear:
        options = {name: value for name, value in options.items() if name != "fit_intercept"}
        options["kernel"] = problem.kernel
    elif p.loss == "squared-epsilon":
        options["loss"] = "squared_epsilon_insensitive"
    X = [np.array, sparse.csr_array, lambda X: pd.DataFrame(X).add_prefix("x")][seed // len(names) % 3](p.case.X)
    try:
        with warnings.catch_warnings(record=True, action="always") as said:
            fit = _ESTIMATORS[p.loss](**options).fit(X, p.targets, p.case.costs)
    except cvxsvm.InputError as error:
        return losses.refused(problem, p, str(error))
    verified, task = fit.certificate_.verdict == "verified", fit.certificate_.tasks[0]
    require(verified != any("not certified" in str(each.message) for each in said), "a warning that is not the verdict")
    if not verified:
        return "beyond float64" if task.certificate.undecidable else fit.certificate_.verdict
    model = reloaded(fit)
    losses.check(p, task, model, fit.tol, at_zero=task.certificate.at_zero)
    own = fit.predict(X) if "epsilon" in p.loss else fit.decision_function(X)
    require(np.array_equal(own, model.decision_function(X)), "an estimator that is not its saved model")
    return "verified"


def path(seed, solver):
    """A point that is reached from its neighbours must have the optimum that a fit by itself is found to have."""
    problem, p = _posed(losses.small_case(seed), seed)
    value = p.options.get("C") or p.options["nu"]
    swept = {"Cs": [value / 10, value, 10 * value]} if "C" in p.options else {"nus": [value / 10, value, value / 2]}
    found = cvxsvm.path(problem, **swept)
    point = found.points[found.values.index(value)]
    if point.verdict != "verified":
        return point.verdict
    try:
        alone = cvxsvm.solve(problem)
    except cvxsvm.InputError as error:
        require(point.at_zero, "a model on the path that a fit refuses")
        return losses.refused(problem, p, str(error))
    if alone.verdict == "verified":  # Then its model's objective and the point's multipliers enclose the optimum.
        multipliers = np.bincount(point.support, point.multipliers, len(p.case.X))
        answer = SimpleNamespace(
            objective=point.objective, multipliers=multipliers, rho=alone.rho, epsilon=alone.epsilon
        )
        losses.check(p, answer, reloaded(alone), 2 * found.tol, at_zero=point.at_zero)
    return losses.judged(p, alone)


def tune(seed, solver):
    """The final fit, which must be that of the best point on all the rows."""
    case = cases.doubled(losses.small_case(seed), np.random.default_rng([seed, 11]))
    problem, p = _posed(case, seed, _TUNED)
    name = "C" if "C" in p.options else "nu"
    rows = np.arange(len(case.X))
    folds = [(np.union1d(rows[:2], rows[half::2]), rows[1 - half :: 2]) for half in (0, 1)]  # Both classes train.
    scoring = None if "hinge" in p.loss else "neg_mean_absolute_error"
    try:
        found = cvxsvm.tune(problem, cv=folds, scoring=scoring, **{f"{name}s": [p.options[name] / 10, p.options[name]]})
    except cvxsvm.InputError as error:
        require("No nu of the grid" in str(error), "a search refused")
        return "not separable"
    return losses.judged(_posed(case, seed, _TUNED, **found.best_params)[1], found.fit)
