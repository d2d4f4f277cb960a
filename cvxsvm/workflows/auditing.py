"""``audit``: how far from optimal an answer from elsewhere is. Its own (w, b) meets a lower bound that we certify."""

from __future__ import annotations

import math
import os
import time
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from cvxsvm.arrays import Array, Matrix
from cvxsvm.data.dataset import MISSING
from cvxsvm.data.gram import LinearGram
from cvxsvm.data.kernels import Linear, Precomputed
from cvxsvm.data.labels import brief_list
from cvxsvm.data.matrices import dense, squared_norms, widened
from cvxsvm.errors import InputError
from cvxsvm.files.problems import READING, by_label, load_problem
from cvxsvm.options import CVXPY_TOL, NATIVE_TOL, Options, Progress
from cvxsvm.problem import Origin, Problem
from cvxsvm.solution import Solution
from cvxsvm.solvers.run import NATIVE, Run
from cvxsvm.task import Task
from cvxsvm.verifier import FAILED, INCONCLUSIVE, VERIFIED, Check, certify
from cvxsvm.verifier.separability import from_answer
from cvxsvm.workflows.causes import likely_causes
from cvxsvm.workflows.foreign import Claim, claim_of
from cvxsvm.workflows.groups import Plan
from cvxsvm.workflows.jobs import run_jobs
from cvxsvm.workflows.margins import solve_task
from cvxsvm.workflows.predicting import examples_for, true_codes
from cvxsvm.workflows.results import Group, Result, TaskResult


def audit(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    tol: float | None = None,
    time_limit: float | None = None,
    progress: Progress | None = None,
    diagnose: bool = True,
    **settings: Any,
) -> Result:
    """``model`` is a fitted SVC or LinearSVC, a model or its file, a pair (w, b), an array λ, or a dict with the keys
    "weights", "intercept" and "multipliers". The data are ``X`` and ``y``, a file, or a Problem.

    The model supplies the kernel, C and class weights where it knows them; ``settings`` are those of ``Problem``, and
    take precedence. The result's ``gap`` is the model's excess over the optimum, and ``causes`` says why.
    """
    started, claim = time.perf_counter(), claim_of(model)
    problem = _problem(claim, X, y, settings)
    if not problem.plain:
        raise InputError("An audit takes no added constraints or penalty.")
    if claim.classes is not None and not np.array_equal(claim.classes, problem.classes):
        own, found = brief_list(claim.classes.tolist()), brief_list(problem.classes.tolist())
        raise InputError(f"The model's classes are {own}, but the data's are {found}; audit it on its training data.")
    arrays = [each for each in (claim.weights, claim.coefficients, claim.multipliers) if each is not None]
    if arrays[0].shape[0] != len(problem.pairs):
        raise InputError(
            f"The model has {arrays[0].shape[0]} two-class tasks, but these data make {len(problem.pairs)}."
        )
    options = Options.start(CVXPY_TOL if tol is None else tol, time_limit, problem.memory, progress=progress)
    shared = problem, claim, _spreader(claim, problem), diagnose
    tasks = run_jobs(_audit_task, shared, range(len(problem.pairs)), options, "tasks")
    return Result("audit", problem, tuple(tasks), options.tol, time.perf_counter() - started)


def _problem(claim: Claim, X: Any, y: Any, settings: dict[str, Any]) -> Problem:
    if isinstance(X, Problem):
        return X.rebuilt(**settings) if settings else X
    notes: list[str] = []
    known = {key: value for key, value in claim.settings.items() if value is not None}
    if claim.model is not None and claim.coefficients is not None and "C" not in known | settings:
        known["C"] = float(abs(claim.coefficients).max()) or 1.0
        notes.append(f"The file holds no C, so its largest multiplier, {known['C']:g}, is taken; -C overrides that.")
    settings = known | settings
    if claim.model is None:
        if y is None and not isinstance(X, str | os.PathLike):
            raise InputError("Give the training data as X and y, as a file, or as a Problem.")
        return load_problem(X, **settings) if y is None else Problem(X, y, **settings)

    model, weights = claim.model, settings.pop("sample_weight", 1.0)
    if extra := sorted(settings.keys() & {"target", "drop", "categorical", "scale", "keep_case"}):
        raise InputError(f"The model knows how its data were prepared, so leave out --{extra[0].replace('_', '-')}.")
    weight = settings.pop("weight", model.training.get("weight"))
    reading = {key: settings.pop(key) for key in (*READING, "missing") if key in settings}
    examples = examples_for(model.preparation, X, **reading)
    rows, read = examples.features()
    if weight is not None and examples.dataset.matrix is None:
        weights = np.nan_to_num(examples.dataset.columns[examples.dataset.position(weight, "--weight")].values)
    elif model.training.get("weighted") and np.isscalar(weights):
        raise InputError("The model was trained with sample weights; give the same ones as sample_weight.")
    if y is None:
        if examples.target is None:
            raise InputError(f"{examples.dataset.name} has no labels; audit the model on its training data.")
        codes, unknown = true_codes(model, examples.target)
        weights = weights * (codes != MISSING)
        if unknown and (examples.weights[(codes == MISSING) & ~examples.target.missing] > 0).any():
            raise InputError(f"The data have the labels {brief_list(unknown, 5)}, which the model does not know.")
        y = model.classes[codes]
    if isinstance(settings.get("class_weight"), dict):
        settings["class_weight"] = by_label(settings["class_weight"], model.classes, model.preparation.keep_case)
    origin = Origin(examples, (*read, *notes))
    return Problem(
        rows,
        y,
        sample_weight=weights * examples.weights,
        origin=origin,
        feature_names=model.preparation.feature_names,
        **settings,
    )


def _spreader(claim: Claim, problem: Problem) -> Array | None:
    """The training row of each support vector."""
    if claim.coefficients is None:
        return None
    support = claim.support
    if support is None and isinstance(problem.kernel, Precomputed):
        support = np.asarray(claim.vectors)[:, 0].astype(int)
    if support is None:
        assert claim.model is not None and claim.model.vector_classes is not None
        return _matching_rows(problem, widened(claim.vectors, problem.X.shape[1]), claim.model.vector_classes)
    if support.max(initial=0) >= len(problem.codes):
        raise InputError("The model was trained on more rows than these; audit it on its training data.")
    return support


def _matching_rows(problem: Problem, vectors: Matrix, classes: Array) -> Array:
    """Files hold the vectors but not their row numbers, and LIBSVM rounds them to 8 digits."""
    from scipy.spatial import KDTree

    X, rows = problem.X, np.zeros(len(classes), dtype=int)
    sizes = np.maximum(dense(abs(X).max(axis=0)).ravel(), 1e-300)
    directions = np.random.default_rng(0).normal(size=(X.shape[1], 4)) / sizes[:, None]
    keys = X @ directions
    for code in np.unique(classes):
        own, theirs = np.flatnonzero((problem.codes == code) & (problem.costs > 0)), classes == code
        rows[theirs] = own[KDTree(keys[own]).query(vectors[theirs] @ directions)[1]]
    difference = sparse.csr_array(X[rows]) - sparse.csr_array(vectors)
    if (far := squared_norms(difference) > 1e-12 * squared_norms(vectors)).any():
        raise InputError(
            f"{far.sum():,} of the model's {len(far):,} support vectors are not rows of these data; "
            "audit it on its training data, scaled as they were for training."
        )
    return rows


def _solution(problem: Problem, task: Task, number: int, claim: Claim, support: Array | None) -> Solution:
    """The claim in the task's terms. Its intercept is NaN if it gives none."""
    signed = None
    if claim.multipliers is not None:
        if claim.multipliers.shape[1] != len(problem.codes):
            raise InputError(f"There are {len(problem.codes):,} rows but {claim.multipliers.shape[1]:,} multipliers.")
        signed = claim.multipliers[number, task.rows] * task.signs
    elif claim.coefficients is not None and support is not None:
        signed = np.bincount(support, dense(claim.coefficients[[number]])[0], len(problem.codes))[task.rows]
        twins = np.unique(task.twins(), return_inverse=True)[1]  # Equal rows cannot be told apart, so they share.
        signed = (np.bincount(twins, signed) / np.bincount(twins, task.costs))[twins] * task.costs
    if claim.weights is not None and isinstance(problem.kernel, Linear):
        weights = claim.weights[number]
        if claim.model is None and len(weights) != problem.X.shape[1]:
            raise InputError(f"The data have {problem.X.shape[1]:,} columns but there are {len(weights):,} weights.")
        weights = np.pad(weights, (0, problem.X.shape[1] - len(weights)))
    elif signed is None:
        raise InputError("Weights w exist under the linear kernel only; give the multipliers.")
    else:
        weights = task.gram.combine(signed)
        if isinstance(task.gram, LinearGram) and claim.intercepts is not None:
            weights = weights + signed.sum() * task.gram.centre
    intercept = math.nan if claim.intercepts is None else claim.intercepts[number] + task.gram.offset(weights)
    return Solution(weights, intercept, None if signed is None else signed * task.signs)


def _audit_task(shared: tuple[Problem, Claim, Any, bool], number: int, options: Options) -> TaskResult:
    problem, claim, support, diagnose = shared
    task, total = problem.task(number), len(problem.codes)
    solution = _solution(problem, task, number, claim, support)
    reference = solve_task(task, total, Plan([NATIVE], []), replace(options, tol=min(NATIVE_TOL, options.tol / 10)))
    if (optimum := reference.certificate) is None:
        return reference
    choice = "middle" if math.isnan(solution.intercept) else "given"
    model = certify(task, solution.but(multipliers=optimum.multipliers), options.tol, intercept=choice)
    own = None if solution.multipliers is None else certify(task, solution, options.tol, intercept=choice)
    checks: tuple[Check, ...] = ()
    if (
        own is not None and claim.multipliers is not None
    ):  # Given by themselves they are the answer, and must be feasible.
        checks = tuple(check for check in own.checks if check.name in ("dual feasibility", "stationarity in b"))
    # A hard margin's P is taken after stretching to a smallest margin of 1, which the model itself must have.
    smallest = float(np.linalg.norm(solution.weights) / (np.linalg.norm(model.weights) or 1)) if task.hard else 1.0
    beaten = model.upper - optimum.upper > options.tol * optimum.upper and not model.undecidable
    verdict, causes = VERIFIED if model.gap <= options.tol else INCONCLUSIVE, []
    if beaten or smallest < 1 - options.tol or not all(check.holds for check in checks):
        verdict = FAILED
    if task.hard and min(smallest, model.margins.min()) < 0.99:
        least = smallest * model.margins.min()
        causes = [f"It breaks the hard margin: its smallest margin is {least:.3g}, where each must be at least 1."]
        model = replace(model, upper=math.inf, gap=math.inf, weights=solution.weights, norm=smallest * model.norm)
        model = replace(model, intercept=smallest * model.intercept, margins=smallest * model.margins)
    elif verdict == FAILED and diagnose:
        with np.errstate(all="ignore"):
            causes = [*claim.remarks] or likely_causes(task, model, optimum, own, options)
    run = Run("soft" if own is None else "dual", "the model", "optimal", model.upper, model, 0.0, len(task))
    own_checks = tuple(replace(check, name=f"its own λ: {check.name}") for check in checks)
    group = Group(verdict, (run,), own_checks, extra=(("the optimum", reference.runs[0]),), certificate=model)
    return TaskResult.of(task, total, group, separability=from_answer(optimum), causes=tuple(causes))
