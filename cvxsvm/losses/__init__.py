"""A loss turns labels and weights into a Task, which is all that the solvers and the verifier see."""

import math
from dataclasses import replace
from typing import Any

from cvxsvm.data.labels import Kind
from cvxsvm.errors import InputError
from cvxsvm.losses.base import Loss, Wording
from cvxsvm.losses.hinge import Hinge
from cvxsvm.losses.margins import NuHinge, SquaredHinge
from cvxsvm.losses.outliers import OneClass, Sphere
from cvxsvm.losses.regression import Epsilon, NuEpsilon, Quantile, Squared, SquaredEpsilon

__all__ = ["LOSSES", "OPTIONS", "SCIKIT_LEARNS_NAMES", "Kind", "Loss", "Wording", "as_loss", "settings_for"]

_ALL = Hinge, SquaredHinge, NuHinge, Epsilon, SquaredEpsilon, NuEpsilon, Squared, Quantile, OneClass, Sphere
LOSSES: dict[str, Loss] = {each.name: each() for each in _ALL}  # With their default options.
OPTIONS = ("epsilon", "nu", "quantile")
SCIKIT_LEARNS_NAMES = {
    "hinge": Hinge.name,
    "squared_hinge": SquaredHinge.name,
    "epsilon_insensitive": Epsilon.name,
    "squared_epsilon_insensitive": SquaredEpsilon.name,
}


def as_loss(loss: Any, **options: Any) -> Loss:
    """The loss with this name, or this object, with each of ``options`` that is not None."""
    found = loss if isinstance(loss, Loss) else LOSSES.get(str(loss).strip().lower().replace("_", "-"))
    if found is None:
        raise InputError(f"The loss must be one of {', '.join(LOSSES)}, not {loss!r}.")
    given = {name: value for name, value in options.items() if value is not None}
    for name in given:
        if name not in found.options:
            owners = ", ".join(each.name for each in LOSSES.values() if name in each.options)
            raise InputError(f"The {found.name} loss has no {name}, which is an option of {owners}.")
    return replace(found, **given) if given else found


def settings_for(name: Any, stated: dict[str, Any]) -> dict[str, Any]:
    """The settings of a file or a model, without those that only its own loss has if the user names another."""
    if name is None:
        return stated
    loss = as_loss(name)
    unfit = [option for option in OPTIONS if option not in loss.options]
    if not loss.takes_C or (stated.get("C") == math.inf and not loss.has_hard_margin):
        unfit.append("C")
    return {key: value for key, value in stated.items() if key not in unfit}
