"""``audit``: how far from optimal an answer from elsewhere is. Its own arrays meet a lower bound that we certify."""

from __future__ import annotations

import copy
import time
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from cvxsvm.arrays import Array, Matrix
from cvxsvm.auditing.causes import likely_causes
from cvxsvm.auditing.claims import Claim, claim_of
from cvxsvm.auditing.posed import problem_for
from cvxsvm.data.gram import LinearGram
from cvxsvm.data.kernels import Function, Linear, Precomputed
from cvxsvm.data.matrices import dense, sample, take_rows, widened
from cvxsvm.errors import InputError
from cvxsvm.jobs import run_jobs
from cvxsvm.known_formulations import main_dual, main_primal
from cvxsvm.model import Model, support_fields
from cvxsvm.options import CVXPY_TOL, NATIVE_TOL, Options, Progress
from cvxsvm.problem import Problem
from cvxsvm.rewrites.grouping import Grouping
from cvxsvm.solution import Solution
from cvxsvm.solvers.run import NATIVE, OPTIMAL, Run
from cvxsvm.task import Task
from cvxsvm.verifier import verdict
from cvxsvm.verifier.audit import certify_foreign
from cvxsvm.verifier.separability import from_answer
from cvxsvm.workflows.delivery import training_record
from cvxsvm.workflows.evidence import Plan
from cvxsvm.workflows.margins import solve_task
from cvxsvm.workflows.results import UNREACHED, Evidence, Result, TaskResult

_SAME_ROW = 1e-6  # LIBSVM's files round support vectors to eight digits.
_NOT_ITS_DATA = "audit it on its training data, scaled and weighted as they were for training."


@dataclass(frozen=True, eq=False)
class _Audit:
    problem: Problem
    claim: Claim
    model: Model  # The claim as a model of the problem's rows. Its intercepts are NaN where it gives none.
    support: Array | None  # The training row of each of the claim's support vectors.
    diagnose: bool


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

    The model supplies the kernel, and C and the class weights where it knows them; ``settings`` are those of
    ``Problem``, and take precedence. The result's ``gap`` is the model's excess over the optimum; ``causes`` says why.
    """
    started, claim = time.perf_counter(), claim_of(model)
    problem = problem_for(claim, X, y, settings)
    options = Options.start(CVXPY_TOL if tol is None else tol, time_limit, problem.memory, progress=progress)
    support = _support_rows(claim, problem)
    job = _Audit(problem, claim, _as_model(claim, problem, support), support, diagnose)
    if isinstance(problem.kernel, Function) and claim.estimator is not None:
        _check_same_function(claim.estimator, job.model, problem)
    tasks = tuple(run_jobs(_audit_task, job, range(len(problem.pairs)), options, "tasks", unreached=UNREACHED))
    audited = None
    if all(task.certificate is not None for task in tasks):
        intercepts = np.array([task.intercept for task in tasks]) if claim.intercepts is None else job.model.intercepts
        audited = replace(job.model, intercepts=intercepts, training=training_record(problem, tasks))
    return Result("audit", problem, tasks, options.tol, time.perf_counter() - started, audited)


def _support_rows(claim: Claim, problem: Problem) -> Array | None:
    if claim.coefficients is None:
        return None
    assert claim.vector_classes is not None
    if claim.support is None and not isinstance(problem.kernel, Precomputed):
        return _matching_rows(problem, claim.vectors, claim.vector_classes)
    rows = np.asarray(claim.vectors)[:, 0].astype(int) if claim.support is None else claim.support
    if rows.max(initial=0) >= len(problem.codes):
        raise InputError(f"The model was trained on more rows than these; {_NOT_ITS_DATA}")
    if (problem.codes[rows] != claim.vector_classes).any() or not problem.costs[rows].all():
        raise InputError(f"The rows that the model names as its support vectors are other rows here; {_NOT_ITS_DATA}")
    return rows


def _matching_rows(problem: Problem, vectors: Matrix, classes: Array) -> Array:
    """By value, among the rows of each vector's own class."""
    from scipy.spatial import KDTree

    X, rows = problem.X, np.zeros(len(classes), dtype=int)
    if vectors.shape[1] > X.shape[1]:
        raise InputError(f"The model takes {vectors.shape[1]:,} columns, but the data have {X.shape[1]:,}.")
    vectors, sizes = widened(vectors, X.shape[1]), dense(abs(X).max(axis=0)).ravel()
    directions = np.random.default_rng(0).normal(size=(X.shape[1], 4)) / np.where(sizes > 0, sizes, 1.0)[:, None]
    keys = X @ directions
    for code in np.unique(classes):
        own, theirs = np.flatnonzero((problem.codes == code) & (problem.costs > 0)), classes == code
        rows[theirs] = own[KDTree(keys[own]).query(vectors[theirs] @ directions)[1]]
    vectors = sparse.csr_array(vectors)
    beyond = abs(sparse.csr_array(X[rows]) - vectors) > _SAME_ROW * abs(vectors)
    if (far := beyond.sum(axis=1) > 0).any():
        raise InputError(
            f"{far.sum():,} of the model's {len(far):,} support vectors are not rows of these data; {_NOT_ITS_DATA}"
        )
    return rows


def _as_model(claim: Claim, problem: Problem, support: Array | None) -> Model:
    (rows, width), linear = problem.X.shape, isinstance(problem.kernel, Linear)
    parts: dict[str, Any]
    if claim.multipliers is not None:
        if claim.multipliers.shape[1] != rows:
            raise InputError(f"There are {rows:,} rows but {claim.multipliers.shape[1]:,} multipliers.")
        if len(idle := np.flatnonzero((claim.multipliers[0] != 0) & (problem.costs == 0))):
            raise InputError(f"Row {idle[0]} has the weight 0 and takes no part, but its multiplier is not 0.")
    if claim.weights is not None:
        if not linear:
            raise InputError("Weights w exist under the linear kernel only; give the multipliers.")
        count = claim.weights.shape[1]
        if count > width or (claim.model is None and count < width):
            raise InputError(f"The data have {width:,} columns but there are {count:,} weights.")
        parts = {"weights": np.pad(claim.weights, ((0, 0), (0, width - count)))}
    elif claim.multipliers is not None:
        signed = claim.multipliers * np.where(problem.codes == problem.pairs[0, 1], 1.0, -1.0)
        if isinstance(problem.gram, LinearGram):  # Summed on the centred rows, where less cancels.
            parts = {"weights": problem.gram.combine(signed[0])[None] + _imbalance(signed[0]) * problem.gram.centre}
        else:
            parts = support_fields(problem.X, problem.kernel, problem.codes, sparse.csr_array(signed))[1]
    else:
        assert support is not None
        vectors = claim.vectors
        if vectors is None:
            precomputed = isinstance(problem.kernel, Precomputed)
            vectors = support[:, None].astype(float) if precomputed else take_rows(problem.X, support)
        parts = {"vectors": vectors, "vector_classes": claim.vector_classes, "coefficients": claim.coefficients}
    intercepts = np.full(1, np.nan) if claim.intercepts is None else claim.intercepts
    return Model(problem.classes, problem.pairs, problem.kernel, intercepts, problem.preparation, **parts)


def _imbalance(signed: Array) -> float:
    """Σλy, unless that is only the rounding of the λ themselves."""
    total = float(signed.sum())
    return total if abs(total) > np.finfo(float).eps * np.abs(signed).sum() else 0.0


def _check_same_function(estimator: Any, model: Model, problem: Problem) -> None:
    """Under a kernel function an SVC shows only the numbers of its support vectors, so ask it for some decisions."""
    asked, rows = copy.copy(estimator), sample(problem.X)
    asked.decision_function_shape = "ovo"
    theirs = np.reshape(asked.decision_function(rows), (rows.shape[0], -1)) * (1 if len(model.pairs) == 1 else -1)
    if not np.allclose(theirs, model.decisions(rows), rtol=_SAME_ROW, atol=_SAME_ROW):
        raise InputError(f"The model's support vectors are not rows of these data; {_NOT_ITS_DATA}")


def _signed(job: _Audit, task: Task, number: int) -> Array | None:
    """The claim's λy on the task's rows, if it has any."""
    claim = job.claim
    if claim.multipliers is not None:
        return claim.multipliers[number, task.rows] * task.signs
    if claim.coefficients is None or job.support is None:
        return None
    on_all_rows = np.bincount(job.support, dense(claim.coefficients[[number]])[0], len(job.problem.codes))
    twins = Grouping.of_twins(task)  # Equal rows cannot be told apart, so they share.
    return twins.shared(twins.summed(on_all_rows[task.rows]))


def _audit_task(job: _Audit, number: int, options: Options) -> TaskResult:
    problem, claim = job.problem, job.claim
    task, total = problem.task(number), len(problem.codes)
    reference = solve_task(task, total, Plan([NATIVE], []), replace(options, tol=min(NATIVE_TOL, options.tol / 10)))
    if (optimum := reference.certificate) is None:
        return reference

    signed, predictor = _signed(job, task, number), None
    weights = signed if job.model.weights is None else job.model.weights[number]
    assert weights is not None
    if (
        job.model.weights is None
        and weights.any()
        and not (problem.gram.mended or isinstance(problem.kernel, Precomputed))
    ):
        predictor = job.model.of_task(number), take_rows(problem.X, task.rows)
    multipliers = None if signed is None else signed * task.signs
    intercept = job.model.intercepts[number] + task.gram.offset(weights)
    # A fitted model's λ is only its way of writing w, but λ that is given by itself is part of the answer.
    answer = Solution(weights, intercept, None if claim.multipliers is None else multipliers)
    certificate = certify_foreign(task, answer, optimum, options.tol, predictor)
    outcome = verdict.of_audit(certificate, optimum)

    causes = []
    if outcome == verdict.FAILED and job.diagnose:
        remarks = claim.remarks_on(problem.class_weights, problem.pairs[number, 1])
        causes = remarks or likely_causes(task, certificate, optimum, multipliers, options)
    run = Run(
        formulation=(
            main_primal(task.loss.name, hard=task.hard) if multipliers is None else main_dual(hard=task.hard)
        ).name,
        solver="the model",
        status=OPTIMAL,
        value=certificate.upper,
        certificate=certificate,
        rows=len(task),
        tightened=outcome == verdict.FAILED,
    )
    evidence = Evidence(
        verdict=outcome, runs=(run,), extra=(("the optimum", reference.runs[0]),), certificate=certificate
    )
    separability = from_answer(task, optimum)
    return TaskResult.of(task, total, evidence, separability=separability, causes=tuple(causes), given=claim.given)
