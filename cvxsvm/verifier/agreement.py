"""Different formulations of one problem have one optimal value."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from cvxsvm.verifier.check import Check


def values_agree(values: Sequence[float], tol: float, name: str = "agreement", statement: str = "") -> Check:
    """Each value may be ``tol`` from the optimum, on either side, so two may differ by twice that."""
    with np.errstate(all="ignore"):
        spread = float(np.ptp(values) / np.max(np.abs(values)))
    return Check(name, statement or "the optimal values are equal", spread, 2 * tol)
