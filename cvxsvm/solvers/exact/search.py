"""From a float answer to a checked exact one, or to a checked ray."""

from contextlib import suppress
from dataclasses import dataclass

from cvxsvm.arrays import Array
from cvxsvm.data.exact.gram import PRECISIONS
from cvxsvm.data.exact.work import NoExactAnswer
from cvxsvm.solvers.exact.active_set import ActiveSet, Ray
from cvxsvm.solvers.exact.start import start_of
from cvxsvm.verifier import Certificate
from cvxsvm.verifier.exact.overlap import ray_near
from cvxsvm.verifier.exact.proof import Proof, is_ray, prove
from cvxsvm.verifier.exact.task import ExactTask


@dataclass(frozen=True, eq=False)
class Found:
    """At most one of ``proof`` and ``ray``."""

    task: ExactTask
    proof: Proof | None = None
    ray: Array | None = None


def search(task: ExactTask, guess: Certificate | None, shares: Array | None = None) -> Found:
    """``shares`` suggest where the hulls of a hard margin's classes meet."""
    with suppress(NoExactAnswer):
        if shares is not None and (ray := ray_near(task, shares)) is not None:
            return Found(task, ray=ray)
    (coefficients, basis), proof = start_of(task, guess), None
    for bits in PRECISIONS if task.gram.bits else (0,):
        task = task.with_precision(bits)
        method = ActiveSet(task, coefficients, basis)
        outcome = method.solve()
        if isinstance(outcome, Ray):
            if is_ray(task, outcome.direction):
                return Found(task, ray=outcome.direction)
        else:
            task.gram.work.options.tell("checking the exact answer")
            if (proof := prove(task, outcome)).holds:
                break
        coefficients, basis = method.coefficients, method.basis
    return Found(task, proof)
