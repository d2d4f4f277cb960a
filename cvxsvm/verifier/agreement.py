"""Different formulations of one problem have one optimal value."""

from collections.abc import Sequence

import numpy as np

from cvxsvm.verifier.check import Check, Condition


def values_agree(values: Sequence[float], tol: float, zero_scale: float = 0.0) -> Check:
    return Check(Condition.AGREEMENT, "the optimal values are equal", _spread(values, zero_scale), _allowed(tol))


def margins_agree(hard: float, soft: float, C: float, tol: float) -> Check:
    """With C above every hard-margin λ, the soft margin is the hard one."""
    return Check(Condition.SOFT_AGREEMENT, f"the same optimum at C = {C:.3g}", _spread([hard, soft]), _allowed(tol))


def dual_agrees(primal: float, dual: float, tol: float, zero_scale: float = 0.0) -> Check:
    """Strong duality, for a dual that the user derived."""
    return Check(Condition.OWN_DUAL, "its optimum is the primal's", _spread([primal, dual], zero_scale), _allowed(tol))


@np.errstate(all="ignore")
def _spread(values: Sequence[float], zero_scale: float = 0.0) -> float:
    return float(np.ptp(values) / (zero_scale or np.max(np.abs(values)) or 1.0))


def _allowed(tol: float) -> float:
    """Each value may be ``tol`` from the optimum, on either side, so two may differ by twice that."""
    return 2 * tol
