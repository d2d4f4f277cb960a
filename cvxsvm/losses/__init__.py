"""A loss turns labels and weights into a Task, which is all that the solvers and the verifier see."""

from cvxsvm.losses.base import Kind, Loss, Wording
from cvxsvm.losses.hinge import Hinge

__all__ = ["Hinge", "Kind", "Loss", "Wording"]
