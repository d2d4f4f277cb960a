"""scikit-learn estimators whose fits come with a certificate."""

from cvxsvm.estimators.svc import SVC
from cvxsvm.estimators.svccv import SVCCV

__all__ = ["SVC", "SVCCV"]
