"""The SVM as CVXPY problems. Each function takes a Problem with one task, or one task of a larger one."""

from cvxsvm.formulations.dual import dual
from cvxsvm.formulations.hard_margin import hard_margin
from cvxsvm.formulations.hinge_ridge import hinge_ridge
from cvxsvm.formulations.primal import primal
from cvxsvm.formulations.program import Design, Program
from cvxsvm.formulations.residuals import least_squares
from cvxsvm.formulations.soft_margin import soft_margin
from cvxsvm.known_formulations import FORMULATIONS

# The function that builds each known formulation.
BY_NAME = {name: globals()[each.function] for name, each in FORMULATIONS.items()}

__all__ = [
    "BY_NAME",
    "Design",
    "Program",
    "dual",
    "hard_margin",
    "hinge_ridge",
    "least_squares",
    "primal",
    "soft_margin",
]
