"""Where float64 cannot decide, small problems are settled in exact arithmetic without being asked.

The problem is then the floats' own binary values, as everywhere without ``exact=True``.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from cvxsvm.data.exact.numbers import as_binary, nearest_floats
from cvxsvm.data.exact.work import NoExactAnswer, Stopped, Work
from cvxsvm.data.gram import LinearGram
from cvxsvm.losses import Kind
from cvxsvm.options import Options
from cvxsvm.solution import Solution
from cvxsvm.solvers.exact.search import search
from cvxsvm.solvers.run import NATIVE, OPTIMAL, Run
from cvxsvm.task import Task
from cvxsvm.verifier import Certificate, certify, certify_mended
from cvxsvm.verifier.delivery import as_delivered
from cvxsvm.verifier.exact import floats
from cvxsvm.verifier.exact.proof import Answer
from cvxsvm.verifier.exact.support import separability_of
from cvxsvm.verifier.exact.task import ExactTask
from cvxsvm.verifier.intercept import intercept_and_split
from cvxsvm.verifier.separability import Separability

# Operations: a second or two, or ten times that on very long fractions. A count is the same on a busy machine.
_UNASKED = 3e6
_LENGTHENING = 1 / 8  # Of the tolerance. It costs a quarter of that, and keeps rounded margins above 1.


def binary_task(task: Task, options: Options) -> ExactTask:
    exact = ExactTask.of(task, as_binary, Work(replace(options, progress=None), _UNASKED))
    assert exact.convex
    return exact


def where_affordable() -> suppress:
    return suppress(Stopped, NoExactAnswer)


def settled(task: Task, runs: Sequence[Run], delivered: Certificate, options: Options) -> tuple[list[Run], Certificate]:
    """The runs and the delivered point, with exact bounds on each that those verify."""
    runs = list(runs)
    with where_affordable():
        exact = binary_task(task, options)
        if not delivered.holds:
            delivered = floats.of_model(exact, delivered)
        if not delivered.holds and (proof := search(exact, delivered).proof) is not None and proof.holds:
            rounded = rounded_solution(exact, proof.answer)
            delivered = first_holding(task, rounded, options.tol, lambda: exact) or delivered
        for at, run in enumerate(runs):
            if run.solver == NATIVE and not run.holds and delivered.holds:
                runs[at] = replace(run, certificate=delivered, status=OPTIMAL, value=delivered.upper)
            elif run.certificate is not None and run.certificate.undecidable:
                runs[at] = replace(run, certificate=floats.of_run(exact, run.certificate, run.value))
    return runs, delivered


def separability(task: Task, known: Separability, guess: Certificate, options: Options) -> Separability:
    """``known`` is undecided."""
    with where_affordable():
        found = search(binary_task(task, options), guess if guess.clearance > 0 else None)
        decided = separability_of(found.task, found.proof, found.ray)
        return known if decided.separable is None else decided
    return known


def rounded_solution(exact: ExactTask, answer: Answer) -> Solution:
    """The nearest floats, on the user's own rows. A β at an end of its box goes to that end's float."""
    task, (low, high) = exact.floats, exact.floats.box
    coefficients = np.clip(nearest_floats(answer.coefficients), low, high)
    coefficients = np.where(exact.can_rise(answer.coefficients), coefficients, high)
    coefficients = np.where(exact.can_fall(answer.coefficients), coefficients, low)
    weights = nearest_floats(answer.weights) if isinstance(task.gram, LinearGram) else coefficients
    intercept, split = nearest_floats(np.array(intercept_and_split(list(answer.intercepts)), dtype=object))
    return Solution(weights, intercept, task.multipliers(coefficients), split=split)


def first_holding(task: Task, rounded: Solution, tol: float, exact: Callable[[], ExactTask]) -> Certificate | None:
    """A verified model at or beside a rounded optimum. ``exact`` is asked for only if floats cannot verify one."""
    tried = []
    for certificate in models_near(task, rounded, tol):
        if certificate.holds:
            return certificate
        tried.append(certificate)
    with where_affordable():
        binary = exact()
        return next((found for each in tried if (found := floats.of_model(binary, each)).holds), None)
    return None


def models_near(task: Task, rounded: Solution, tol: float) -> Iterator[Certificate]:
    with np.errstate(all="ignore"):
        centred = task.centred(rounded)
        factor = 1 + _LENGTHENING * tol
        longer = task.centred(rounded.but(weights=factor * rounded.weights, intercept=factor * rounded.intercept))
    if task.loss.kind is not Kind.OUTLIERS:  # There b must be raised, to keep the rows on the boundary inside.
        yield certify(task, centred, tol)
    yield as_delivered(task, certify_mended(task, centred, tol, intercept="middle"))
    if task.loss.has_hard_margin:
        yield certify(task, longer, tol)
