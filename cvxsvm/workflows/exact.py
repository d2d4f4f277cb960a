"""``exact=True``: from a task's float result to its exact one. Each float is read as its shortest decimal."""

import math
from concurrent.futures import BrokenExecutor
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from cvxsvm.apart import run_apart
from cvxsvm.arrays import Array
from cvxsvm.data.exact.kernels import is_rational
from cvxsvm.data.exact.numbers import as_decimal, as_fraction, objects, read_all, total
from cvxsvm.data.exact.rows import check_entries
from cvxsvm.data.exact.work import NoExactAnswer, Stopped, Work
from cvxsvm.errors import InputError
from cvxsvm.losses import Kind
from cvxsvm.options import Options
from cvxsvm.problem import Problem
from cvxsvm.solution import Solution
from cvxsvm.solvers.exact.optima import Optima, optima
from cvxsvm.solvers.exact.search import search
from cvxsvm.solvers.exact.systems import answer_digits, check_size, unknowns
from cvxsvm.task import Task
from cvxsvm.verifier import Certificate, verdict
from cvxsvm.verifier.exact.marking import Fitted, Typed, marks_of
from cvxsvm.verifier.exact.proof import Proof
from cvxsvm.verifier.exact.support import on_margin, separability_of, shares_of
from cvxsvm.verifier.exact.task import ExactTask
from cvxsvm.verifier.separability import Separability
from cvxsvm.verifier.support import SUPPORT_CHECKS, classify
from cvxsvm.workflows import rounding
from cvxsvm.workflows.exact_answers import ExactBounds, ExactOptimum, ExactOverlap, answer_of
from cvxsvm.workflows.overlap import SmallNu
from cvxsvm.workflows.results import Evidence, TaskResult

MOST_KERNEL_ROWS = 5000  # In one task. Its columns of K then fill the default memory budget.
# Operations for telling which optima use each row, in ``solve`` and in ``verify``: about a second, and a few minutes.
_OPTIMA_WORK, _THOROUGH_OPTIMA_WORK = 2e6, 5e8
_BESIDE_WORK = 3e7  # For a hard margin that is only shown beside a soft one; about ten seconds.
# Past any of these, one call into FLINT can take over a second, so the work gets a process of its own.
_LONG_DIGITS, _MANY_UNKNOWNS, _MANY_DIGITS = 10_000, 300, 2e7


@dataclass(frozen=True, eq=False, kw_only=True)
class Job:
    task: Task
    costs: Array
    total_rows: int
    guess: Certificate | None
    shares: Array | None = None  # Where floats found the classes' hulls to meet.
    thorough: bool = False
    allowed: float = math.inf
    claimed: Typed | Fitted | None = None

    def exact_task(self, options: Options) -> ExactTask:
        return ExactTask.of(self.task, as_decimal, Work(options, self.allowed), self.costs)


@dataclass(frozen=True, eq=False)
class Outcome:
    answer: ExactBounds | ExactOverlap | None = None
    separability: Separability | None = None  # Of a hard margin.
    rounded: Solution | None = None
    cause: str | None = None  # Why there is no answer.


def check_problem(problem: Problem) -> None:
    """Refuse at once what exact arithmetic cannot take."""
    if not problem.plain:
        raise InputError(
            "There is no exact answer with added constraints, a penalty, the l1 norm or your own formulation."
        )
    is_rational(problem.gram.source().kernel)
    if not problem.linear and problem.largest_task > MOST_KERNEL_ROWS:
        raise InputError(
            f"Under a kernel, exact arithmetic takes at most {MOST_KERNEL_ROWS:,} rows in a task, "
            f"and here one has {problem.largest_task:,}."
        )
    check_entries(int(problem.X.nnz if sparse.issparse(problem.X) else np.count_nonzero(problem.X)))


def with_exact(problem: Problem, task: Task, result: TaskResult, options: Options, *, thorough: bool) -> TaskResult:
    """``result`` with the exact optimum, whose rounding becomes the model."""
    job = job_for(problem, task, result.main, result.separability, thorough=thorough)
    outcome = outcome_of(job, options)
    main, hard = _evidence(task, result.main, outcome, options, thorough=thorough), result.hard
    separability = _merged(result.separability, outcome)
    if hard is not None:
        beside = job_for(problem, task.at(math.inf), hard, separability, allowed=_BESIDE_WORK)
        try:
            found = outcome_of(beside, options)
        except NoExactAnswer:  # Nobody asked for it.
            found = Outcome()
        if found.answer is not None:
            hard = _evidence(beside.task, hard, found, options, thorough=True, asked_for=False)
            separability = _merged(separability, found)
    causes = (outcome.cause,) if outcome.cause else ()
    exact = TaskResult.of(task, result.total_rows, main, hard=hard, causes=causes)
    return replace(exact, separability=separability)


def job_for(problem: Problem, task: Task, evidence: Evidence, separability: Separability, **more: Any) -> Job:
    shares = None
    if task.hard and separability.rows is not None:
        shares = np.zeros(len(task))
        shares[np.searchsorted(task.rows, separability.rows)] = separability.shares
    costs, total_rows = _costs(problem)[task.rows], len(problem.codes)
    return Job(task=task, costs=costs, total_rows=total_rows, guess=evidence.certificate, shares=shares, **more)


def _costs(problem: Problem) -> Array:
    """Each row's sample weight times its class's, which floats would round."""
    weights, factors = read_all(problem.sample_weights, as_decimal), read_all(problem.class_weights, as_decimal)
    if problem.balances_classes:
        totals = objects(total(weights[problem.codes == code]) for code in range(len(factors)))
        factors = objects(total(totals) / np.count_nonzero(totals) / each if each else each for each in totals)
    return weights if (problem.class_weights == 1).all() else weights * factors[problem.codes]


def outcome_of(job: Job, options: Options) -> Outcome:
    try:
        options.tell("reading the data as fractions")
        exact = job.exact_task(options)
        free = 0 if job.guess is None else len(job.task.free(job.guess.multipliers))
        check_size(exact, free)
        digits = answer_digits(exact, free)
        if digits <= _LONG_DIGITS and unknowns(exact, free) <= _MANY_UNKNOWNS and digits * len(exact) <= _MANY_DIGITS:
            return _solved(job, exact)
        return run_apart(partial(_solved_afresh, job), options, f"exact arithmetic on numbers of {digits:,.0f} digits")
    except Stopped, TimeoutError:
        return Outcome(cause="The time limit was reached before the exact proof was finished.")
    except BrokenExecutor:
        return Outcome(cause="The process for the exact proof ended without a word, as it does when memory runs out.")


def _solved_afresh(job: Job, options: Options) -> Outcome:
    return _solved(job, job.exact_task(options))


def _solved(job: Job, exact: ExactTask) -> Outcome:
    assert exact.convex
    found = search(exact, job.guess, job.shares)
    exact, proof = found.task, found.proof
    separability = separability_of(exact, proof, found.ray) if job.task.hard else None
    if found.ray is not None:
        rows, shares = shares_of(exact, found.ray)
        return Outcome(ExactOverlap(dict(zip(rows.tolist(), map(as_fraction, shares)))), separability)
    if proof is None or not proof.holds:
        return Outcome(None, separability, cause=f"Balls of {exact.gram.bits:,} bits were too wide to prove 20 digits.")
    assert proof.upper is not None
    if job.task.loss.kind is Kind.CLASSES and job.task.loss.has_totals and proof.upper >= 0:
        raise SmallNu
    marks = None if job.claimed is None else marks_of(exact, proof, job.claimed)
    rounded = rounding.rounded_solution(exact, proof.answer)
    answer = answer_of(exact, proof, job.total_rows, _optima(exact, proof, thorough=job.thorough), marks)
    return Outcome(answer, separability, rounded)


def _optima(exact: ExactTask, proof: Proof, *, thorough: bool) -> Optima | None:
    """None where that is not decided. A curved dual has only one optimum, so there nothing is needed."""
    if exact.curvatures is not None or not proof.rational:
        return None
    work, before = exact.gram.work, exact.gram.work.allowed
    work.allowed = _THOROUGH_OPTIMA_WORK if thorough else _OPTIMA_WORK
    try:
        return optima(exact, proof.answer.coefficients, np.flatnonzero(on_margin(exact, proof)))
    except Stopped, NoExactAnswer:
        return None
    finally:
        work.allowed = before


def _merged(known: Separability, outcome: Outcome) -> Separability:
    """The exact finding, unless floats found the same and have a separator to show for it."""
    found = outcome.separability
    return known if found is None or found.separable is None or (found.separable and known.separable) else found


def _evidence(
    task: Task, floats: Evidence, outcome: Outcome, options: Options, *, thorough: bool, asked_for: bool = True
) -> Evidence:
    answer = outcome.answer
    if answer is None:
        return replace(floats, verdict=verdict.worst_verdict([floats.verdict], finished=False))
    if isinstance(answer, ExactOverlap):
        runs = tuple(run for run in floats.runs if not run.solvable)
        return Evidence(verdict=verdict.of_missing_margin(asked_for=asked_for), runs=runs, exact=answer)
    assert outcome.rounded is not None
    certificate = rounding.first_holding(
        task, outcome.rounded, options.tol, partial(rounding.binary_task, task, options)
    )
    if certificate is None and floats.certificate is not None and floats.certificate.holds:
        certificate = floats.certificate
    certificate = certificate or next(rounding.models_near(task, outcome.rounded, options.tol))
    runs = tuple(run for run in floats.runs if run.solvable)
    checks = tuple(check for check in floats.checks if check.condition not in SUPPORT_CHECKS or check.holds)
    return replace(
        floats,
        verdict=verdict.of_proved([run.verdict for run in runs] if thorough else [], checks if thorough else ()),
        runs=runs,
        checks=checks,
        certificate=certificate,
        support=answer.support if isinstance(answer, ExactOptimum) else classify(task, certificate),
        exact=answer,
    )
