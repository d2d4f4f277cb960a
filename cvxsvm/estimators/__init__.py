"""scikit-learn estimators whose fits come with a certificate."""

from cvxsvm.estimators.linear import LinearSVC, LinearSVR
from cvxsvm.estimators.one_class import OneClassSVM
from cvxsvm.estimators.svc import SVC, NuSVC
from cvxsvm.estimators.svccv import SVCCV
from cvxsvm.estimators.svr import SVR, NuSVR

__all__ = ["SVC", "SVCCV", "SVR", "LinearSVC", "LinearSVR", "NuSVC", "NuSVR", "OneClassSVM"]
