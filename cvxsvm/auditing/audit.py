"""``audit``: how far from optimal an answer from elsewhere is. Its own arrays meet a lower bound that we certify."""

import time
from dataclasses import dataclass, replace
from typing import Any

from cvxsvm.arrays import Array
from cvxsvm.auditing import answers
from cvxsvm.auditing.causes import likely_cause, stopped_early
from cvxsvm.auditing.claims import Claim, claim_of
from cvxsvm.auditing.posed import problem_for
from cvxsvm.auditing.slips import Marking
from cvxsvm.auditing.support_rows import check_same_function, support_rows
from cvxsvm.data.kernels import Function
from cvxsvm.data.matrices import take_rows
from cvxsvm.data.objects import OnObjects
from cvxsvm.jobs import run_jobs
from cvxsvm.known_formulations import main_dual, main_primal
from cvxsvm.model import Model
from cvxsvm.options import CVXPY_TOL, NATIVE_TOL, Options, Progress
from cvxsvm.problem import Problem
from cvxsvm.solvers.run import NATIVE, OPTIMAL, Run
from cvxsvm.task import Task
from cvxsvm.verifier import verdict
from cvxsvm.verifier.audit import certify_foreign
from cvxsvm.verifier.separability import from_answer
from cvxsvm.workflows.delivery import assembled, record_of
from cvxsvm.workflows.evidence import Plan
from cvxsvm.workflows.margins import solve_task
from cvxsvm.workflows.results import UNREACHED, Evidence, Result, TaskResult


@dataclass(frozen=True, eq=False)
class _Audit:
    problem: Problem
    claim: Claim
    model: Model | None  # Unless the claim is plain arrays.
    support: Array | None
    diagnose: bool
    exact: bool


def audit(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    tol: float | None = None,
    time_limit: float | None = None,
    progress: Progress | None = None,
    diagnose: bool = True,
    exact: bool = False,
    **settings: Any,
) -> Result:
    """``model`` is one of scikit-learn's fitted SVMs, a model or its file, a pair (w, b), an array of multipliers, or a
    dict with the keys "weights", "intercept" and "multipliers". The data are ``X`` and ``y``, a file, or a Problem.

    The model supplies the kernel, and the loss, C and the class weights where it knows them; ``settings`` are those of
    ``Problem``, and take precedence. The result's ``gap`` is the model's excess over the optimum; ``causes`` says why.
    With ``exact``, each part of a typed answer is marked as exactly right or wrong.
    """
    started, claim = time.perf_counter(), claim_of(model)
    problem = problem_for(claim, X, y, settings)
    options = Options.start(CVXPY_TOL if tol is None else tol, time_limit, problem.memory, progress=progress)
    if exact:
        from cvxsvm.workflows.exact import check_problem

        check_problem(problem)
    support = support_rows(claim, problem)
    answers.check_shapes(claim, problem)
    fitted = None if claim.classes is None else answers.fitted_model(claim, problem, support)
    if fitted is not None and isinstance(problem.kernel, Function | OnObjects) and claim.estimator is not None:
        check_same_function(claim.estimator, fitted, problem)
    job = _Audit(problem, claim, fitted, support, diagnose, exact)
    numbers = range(len(problem.pairs))
    tasks = tuple(run_jobs(_audit_task, job, numbers, options, "tasks", threads=not exact, unreached=UNREACHED))
    audited = None
    if all(task.certificate is not None for task in tasks):
        audited = replace(fitted or assembled(problem, tasks), training=record_of(problem, tasks))
        audited = audited.settling_ties(claim.breaks_ties)
    return Result("audit", problem, tasks, options.tol, time.perf_counter() - started, audited)


def _audit_task(job: _Audit, number: int, options: Options) -> TaskResult:
    problem = job.problem
    task, total = problem.task(number), len(problem.codes)
    tighter = replace(options, tol=min(NATIVE_TOL, options.tol / 10))
    reference = solve_task(task, total, Plan([NATIVE], [], exact=job.exact), tighter)
    if not job.exact:
        return reference if reference.certificate is None else _judged(job, task, number, reference, options)
    from cvxsvm.auditing import exact
    from cvxsvm.workflows.exact import with_exact

    if reference.certificate is None:
        reference = with_exact(problem, task, reference, tighter, thorough=False)
    if reference.certificate is None:
        return reference
    audited = _judged(job, task, number, reference, options)
    claimed = _fitted(job, task, number, audited.certificate) or exact.typed_of(job.claim, task)
    return exact.marked(problem, task, audited, reference, claimed, options)


def _fitted(job: _Audit, task: Task, number: int, certificate: Any) -> Any:
    from cvxsvm.auditing.exact import fitted_of

    return job.model and fitted_of(job.problem, job.model, job.support, task, number, certificate)


def _judged(job: _Audit, task: Task, number: int, reference: TaskResult, options: Options) -> TaskResult:
    """In floating point, against the optimum in ``reference``."""
    problem, claim, optimum, total = job.problem, job.claim, reference.certificate, reference.total_rows
    assert optimum is not None
    if job.model is None:
        answer = answers.typed_answer(claim, task)
    else:
        answer = answers.fitted_answer(claim, job.model, job.support, task, number)
    predictor = None
    if answer.predictor is not None:
        predictor = answer.predictor, take_rows(problem.X, task.rows[reference.once])
    certificate = certify_foreign(task, answer.solution, optimum, options.tol, predictor)
    if certificate.undecidable:
        from cvxsvm.auditing import exact
        from cvxsvm.workflows.rounding import where_affordable

        with where_affordable():
            certificate = exact.settled(task, claim, _fitted(job, task, number, certificate), certificate, options)
    outcome = verdict.of_audit(certificate, optimum)

    causes = []
    if outcome == verdict.FAILED and job.diagnose:
        causes = claim.remarks_on(problem, number)
        marking = Marking(task, claim, certificate, answer.multipliers, reference, options) if claim.typed else None
        if not causes:
            cause = (marking and marking.slip()) or likely_cause(
                task, certificate, optimum, answer.multipliers, options
            )
            causes = [
                cause or (marking.otherwise() if marking else stopped_early(task, certificate, answer.multipliers))
            ]
    formulation = (
        main_primal(task.loss.name, hard=task.hard) if answer.multipliers is None else main_dual(hard=task.hard)
    )
    run = Run(
        formulation=formulation.name,
        solver="the model",
        status=OPTIMAL,
        value=certificate.upper,
        certificate=certificate,
        rows=task.row_count,
        tightened=outcome == verdict.FAILED,
    )
    evidence = Evidence(
        verdict=outcome,
        runs=(run,),
        extra=tuple(("the optimum", run) for run in reference.runs[:1]),
        certificate=certificate,
    )
    separability = from_answer(task, optimum)
    return TaskResult.of(task, total, evidence, separability=separability, causes=tuple(causes), given=claim.given)
