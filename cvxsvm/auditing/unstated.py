"""LIBSVM's model files hold no C, ν or ε. Each shows in the multipliers of an optimum, so it is read from them."""

from typing import Any

import numpy as np

from cvxsvm.arrays import Array, Matrix
from cvxsvm.auditing.claims import Claim
from cvxsvm.errors import InputError
from cvxsvm.losses import Kind
from cvxsvm.model import Model
from cvxsvm.problem import Problem

_DIGITS = 7  # The files round their vectors to eight.
_SOURCES = {
    "C": "its largest multiplier",
    "nu": "what its multipliers add up to",
    "epsilon": "the tube of its support vectors",
}


def inferred(claim: Claim, problem: Problem, stated: dict[str, Any]) -> tuple[dict[str, float], list[str]]:
    """The settings that neither the model nor the user states, and a note on each."""
    wanted = [name for name in ("C", "nu", "epsilon") if name not in stated]
    wanted = [name for name in wanted if name in problem.loss.options or (name == "C" and problem.loss.takes_C)]
    model = claim.model
    if not wanted or model is None or "tool" not in model.training:
        return {}, []
    if claim.coefficients is None or (wanted != ["C"] and model.loss != problem.loss.name):
        raise InputError(
            f"The file holds no {wanted[0]}; give the one that it was trained with, as {_flag(wanted[0])}."
        )
    sizes, found = abs(claim.coefficients), {}
    C = stated.get("C") or (float(sizes.max()) if sizes.shape[1] else 1.0)
    for name in wanted:
        value = (
            C if name == "C" else _nu(problem, sizes, C) if name == "nu" else _epsilon(problem, model, sizes.data, C)
        )
        found[name] = value if name == "C" else float(f"{value:.{_DIGITS}g}")
    notes = [
        f"The file holds no {name}, so {_SOURCES[name]}, {value:g}, is taken; {_flag(name)} overrides that."
        for name, value in found.items()
    ]
    return found, notes


def _flag(name: str) -> str:
    return "-C" if name == "C" else f"--{name}"


def _nu(problem: Problem, sizes: Matrix, C: float) -> float:
    """Σ|β| is νS times a row's bound, which for classes is each task's own 1/ρ."""
    shares = []
    for number in range(min(sizes.shape[0], len(problem.pairs))):
        own = sizes[[number]].data
        bound = {Kind.CLASSES: own.max(initial=0), Kind.NUMBERS: C, Kind.OUTLIERS: 1.0}[problem.loss.kind]
        shares.append(own.sum() / (bound or 1.0) / problem.task(number).total_cost)
    return min(*shares, problem.largest_nu())  # A task with no row at its bound can only overstate it.


def _epsilon(problem: Problem, model: Model, sizes: Array, C: float) -> float:
    """In order of their errors come the bound support vectors, then the free ones on the tube's edge, then the rest."""
    assert isinstance(problem.y, np.ndarray)
    errors = np.sort(np.abs(problem.y - model.decisions(problem.X)[:, 0])[problem.costs > 0])[::-1]
    bound = min(int(np.count_nonzero(sizes >= C)), len(errors) - 1)
    return float(np.median(errors[bound : max(len(sizes), bound + 1)]))
