"""Which of a problem's options go with which loss."""

from typing import Any

import numpy as np

from cvxsvm.data.labels import Kind
from cvxsvm.errors import InputError
from cvxsvm.losses.base import Loss

_WITH_OWN_SCALE = "nu-hinge", "nu-epsilon"  # Their models need a ρ or an ε beside w and b.


def checked_norm(norm: Any, loss: Loss, *, linear: bool) -> str:
    if (name := str(norm).lower()) not in ("l1", "l2"):
        raise InputError(f"The norm must be 'l1' or 'l2', not {norm!r}.")
    if name == "l1" and not linear:
        raise InputError("The l1 norm needs the linear kernel, as only there does each weight belong to a column.")
    if name == "l1" and not loss.takes_C:  # The objective would be 0 or unbounded, or has no w to penalise.
        raise InputError(f"The {loss.name} loss has no optimum of use under the l1 norm; choose a loss that has a C.")
    return name


def check_options(loss: Loss, intercept: Any, class_weight: Any, multiclass: str) -> None:
    if not isinstance(intercept, bool | np.bool_):
        raise InputError(f"intercept must be True or False, not {intercept!r}.")
    if loss.has_totals and not intercept:
        raise InputError(f"The {loss.name} loss always has an intercept, as every loss with a nu does.")
    if loss.kind is not Kind.CLASSES and (class_weight is not None or multiclass != "ovo"):
        option = "multiclass" if class_weight is None else "class_weight"
        raise InputError(f"The {loss.name} loss has no classes, and so no {option}.")


def check_formulation(formulation: Any, loss: Loss, *, changed: bool) -> None:
    """``changed`` says that the problem also has additions or another norm."""
    if not callable(formulation):
        raise InputError("A Problem's formulation must be a function of the data that returns a cvxpy.Problem.")
    if changed:
        raise InputError("Your own formulation is the whole problem; write its norm, constraints and penalty in it.")
    if loss.is_sphere or loss.name in _WITH_OWN_SCALE:
        raise InputError(
            f"Your own formulation cannot stand for the {loss.name} loss; "
            "use hinge for classes, squared for numbers or one-class for outliers."
        )
