"""A task's certificate where the lower bound comes from the conic form: for additions, and for the user's own model."""

from dataclasses import fields, replace

import numpy as np

from cvxsvm.arrays import Array
from cvxsvm.data.gram import KernelGram
from cvxsvm.solution import Solution
from cvxsvm.task import Task
from cvxsvm.verifier.certificate import Bounds, Certificate
from cvxsvm.verifier.certifying import certificate_of, certify_mended
from cvxsvm.verifier.check import LEAST_BREACH, Check, Condition
from cvxsvm.verifier.conic.certifying import ConicCertificate
from cvxsvm.verifier.point import Point

_OWN = Condition.GAP, Condition.WRITTEN_CONSTRAINTS  # Those of the proof that the task's own take the place of.


@np.errstate(all="ignore")
def with_additions(task: Task, solution: Solution, proof: ConicCertificate, factor: float) -> Certificate:
    """``factor`` times the objective of the ``proof`` is the task's. P is recomputed on the true kernel."""
    task = replace(task, zero_scale=factor * proof.scale * proof.at_zero)
    found = certify_mended(task, solution, proof.tol)
    point = Point.of(task, found.solution, proof.tol)
    lower = factor * proof.lower
    if isinstance(task.gram, KernelGram):  # The proof is for a factor of K, which is right only to within rounding.
        lower -= point.measures.dual_error / 2
    checks = [check for check in found.checks if check.condition is not Condition.GAP]
    checks += [check for check in proof.checks if check.condition not in _OWN]
    # The proof judges a breach alike in any units, and so may find one that the task's own check passes.
    breached = (each for each in proof.checks if each.condition is Condition.WRITTEN_CONSTRAINTS and not each.holds)
    checks += [replace(each, condition=Condition.PRIMAL_FEASIBILITY) for each in breached]
    certificate = certificate_of(point, lower, found.upper + factor * proof.price, checks, proof.rounding)
    return replace(certificate, maybe_zero=proof.maybe_zero)


@np.errstate(all="ignore")
def of_own_model(task: Task, solution: Solution, decisions: Array, proof: ConicCertificate) -> Certificate:
    """The bounds are the proof's. ``decisions`` are f on the features that the formulation was given."""
    point = replace(Point.of(task, solution, proof.tol), coefficients=np.zeros(len(task)))
    checks = proof.checks
    if isinstance(task.gram, KernelGram):
        errors = np.abs(task.signs * point.margins - decisions) / (point.unit + np.abs(decisions))
        statement, tolerance = "f is the same on the kernel itself", max(proof.tol, LEAST_BREACH)
        checks = (*checks, Check.by_row(Condition.FEATURES, statement, errors, task.rows, tolerance))
    bounds = {each.name: getattr(proof, each.name) for each in fields(Bounds) if each.name != "checks"}
    return replace(certificate_of(point, -np.inf, proof.upper, ()), checks=checks, **bounds)
