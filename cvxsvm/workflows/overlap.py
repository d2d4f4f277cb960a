"""A ν-SVM whose ν is too small. Classes that overlap need a least share of rows inside the margin."""

from dataclasses import replace
from decimal import ROUND_CEILING, ROUND_FLOOR, Context

import numpy as np

from cvxsvm.errors import NuOutOfRange
from cvxsvm.known_formulations import HINGE
from cvxsvm.losses import LOSSES, Kind
from cvxsvm.options import Options
from cvxsvm.problem import Problem
from cvxsvm.solvers.native.engine import Native
from cvxsvm.task import Task
from cvxsvm.verifier import Certificate

_LARGE_C = 1e4  # Over the rows' spread. The hinge's own ν has then all but stopped falling.
_ROUGH_GAP, _SECONDS = 1e-5, 30  # Three digits are wanted, and only for a message.
_DIGITS, _CLEARANCE = 3, 1.002  # At the limit itself w is still 0, so the ν that is shown lies a little above it.


class SmallNu(NuOutOfRange):
    """As one task finds it. ``explained`` words it for the whole problem."""


def refuse_small_nu(task: Task, certificate: Certificate) -> None:
    """With w = 0 and ρ = 0 there is no classifier."""
    if task.loss.kind is Kind.CLASSES and task.loss.has_totals and certificate.at_zero:
        raise SmallNu


def explained(problem: Problem, options: Options) -> NuOutOfRange:
    """With the range of ν that suits every task."""
    nu, options = problem.loss.options["nu"], options.within(_SECONDS)
    if problem.has_additions:  # The engine can find the range only without them.
        return NuOutOfRange(
            f"nu = {nu:g} leaves w = 0 and ρ = 0. Either it is too small for how far the classes overlap, "
            "or your constraints or penalty allow no classifier."
        )
    needed = max(nu, *(_least_nu(problem.task(number), options) for number in range(len(problem.pairs))))
    least = Context(prec=_DIGITS, rounding=ROUND_CEILING).create_decimal(_CLEARANCE * needed)
    most = Context(prec=_DIGITS, rounding=ROUND_FLOOR).create_decimal(str(problem.largest_nu()))
    remedy = f"choose one from {float(least):g} to {float(most):g}"
    if least > most:
        remedy = (
            f"that takes {float(least):g}, but the classes' sizes allow at most {float(most):g}, "
            "so try another kernel, balanced class weights, or the hinge loss"
        )
    return NuOutOfRange(
        f"nu = {nu:g} is too small for how far the classes overlap, as it leaves w = 0 and ρ = 0; {remedy}."
    )


def _least_nu(task: Task, options: Options) -> float:
    """The hinge's optimum at any C is that of the ν which is Σλᵢ/ΣCᵢ, and this falls to its limit as C grows."""
    C = _LARGE_C / (float(np.average(task.gram.diagonal, weights=task.costs) * np.mean(task.costs)) or 1.0)
    hinge = replace(task, loss=LOSSES[HINGE], C=C)
    found = Native(hinge).solve(replace(options, tol=_ROUGH_GAP)).certificate
    assert found is not None
    return float(found.multipliers.sum() / hinge.bounds.sum())
