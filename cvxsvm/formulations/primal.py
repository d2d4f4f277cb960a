"""The textbook primal of a problem's own loss.

Each is written from its textbook and not from the loss's box, so that agreeing with the dual checks both.
"""

import math

from cvxsvm.formulations import margins, outliers, residuals, tubes
from cvxsvm.formulations.hard_margin import hard_margin
from cvxsvm.formulations.program import Design, Program
from cvxsvm.formulations.soft_margin import soft_margin
from cvxsvm.problem import Problem
from cvxsvm.task import Task

_BY_LOSS = {
    "hinge": lambda data: hard_margin(data) if data.C == math.inf else soft_margin(data),
    "squared-hinge": margins.squared_hinge,
    "nu-hinge": margins.nu_hinge,
    "epsilon": lambda data: tubes.epsilon(data) if data.loss.copies == 2 else residuals.absolute(data),
    "squared-epsilon": lambda data: tubes.squared_epsilon(data) if data.loss.copies == 2 else residuals.squared(data),
    "nu-epsilon": tubes.nu_epsilon,
    "squared": residuals.squared,
    "quantile": residuals.quantile,
    "one-class": outliers.one_class,
    "svdd": outliers.svdd,
}


def primal(problem: Problem | Task | Design) -> Program:
    """The variables are named as in the loss's mathematics: ``w``, ``b``, ``xi``, ``r``, ``rho`` or ``epsilon``."""
    data = Design.of(problem)
    return _BY_LOSS.get(data.loss.name, residuals.own_loss)(data)
