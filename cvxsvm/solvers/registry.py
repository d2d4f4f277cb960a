"""CVXPY's solvers by name, and how each spells accuracy, effort and time."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING, Any

from cvxsvm.errors import InputError
from cvxsvm.solvers.run import NATIVE

if TYPE_CHECKING:
    from cvxsvm.conic import Cones

DEFAULT, ALL = "clarabel", "all"
_TOLERANCE_PER_GAP = 10  # A solver's own tolerance must be well below the gap that is asked for.
_MANY_ITERATIONS = 10_000
_CAREFUL_ITERATIONS = 5  # Times the usual number, once the first attempts have failed.


@dataclass(frozen=True)
class Dialect:
    tolerances: tuple[str, ...] = ()
    iterations: str | None = None
    usual_iterations: int = 0
    time: str | None = None
    tightest: float = 1e-13
    interior: bool = False  # Such a method gains more from sparse rows than from whitened ones.
    always: dict[str, Any] = field(default_factory=dict)
    careful: dict[str, Any] = field(default_factory=dict)  # Added once the first attempts have failed.
    process_wide: bool = False  # Whether it changes the whole process while it runs.
    interrupted: Callable[[Any], bool] = lambda result: False  # Whether it caught Ctrl-C, by its raw result.

    def can_reach(self, tol: float) -> bool:
        return bool(self.tolerances) and _TOLERANCE_PER_GAP * self.tightest <= tol

    @property
    def first_order(self) -> bool:
        """Whether it takes many cheap steps."""
        return self.usual_iterations >= _MANY_ITERATIONS

    def settings(self, accuracy: float, careful: bool, most_iterations: float = math.inf) -> dict[str, Any]:
        settings = dict.fromkeys(self.tolerances, max(accuracy, self.tightest)) | self.always
        if self.iterations:
            usual = self.usual_iterations * (_CAREFUL_ITERATIONS if careful else 1)
            settings[self.iterations] = int(min(usual, most_iterations))
        return settings | self.careful if careful else settings


DIALECTS = {
    "clarabel": Dialect(
        ("tol_gap_abs", "tol_gap_rel", "tol_feas"),
        "max_iter",
        100,
        "time_limit",
        interior=True,
        careful={"tol_infeas_abs": 1e-15, "tol_infeas_rel": 1e-15, "static_regularization_constant": 1e-12},
    ),
    "osqp": Dialect(
        ("eps_abs", "eps_rel"),
        "max_iter",
        20_000,
        "time_limit",
        always={"polishing": True, "polish_refine_iter": 10},
        careful={"eps_prim_inf": 1e-12, "eps_dual_inf": 1e-12},
        process_wide=True,
        interrupted=lambda result: result.info.status == "interrupted",
    ),
    "scs": Dialect(
        ("eps_abs", "eps_rel"),
        "max_iters",
        20_000,
        "time_limit_secs",
        careful={"eps_infeas": 1e-13},
        process_wide=True,
        interrupted=lambda result: result["info"]["status"] == "interrupted",
    ),
    "highs": Dialect(
        ("primal_feasibility_tolerance", "dual_feasibility_tolerance"),
        "qp_iteration_limit",
        20_000,
        "time_limit",
        tightest=1e-10,
        # With its default regularisation, HiGHS calls an unbounded dual optimal.
        always={"qp_regularization_value": 0.0},
        careful={"qp_regularization_value": 1e-12},  # With none, it gives up on some variables that have no square.
    ),
    "piqp": Dialect(
        ("eps_abs", "eps_rel", "eps_duality_gap_abs", "eps_duality_gap_rel"), "max_iter", 100, interior=True
    ),
    "proxqp": Dialect(("eps_abs",), "max_iter", 200),
    "qpalm": Dialect(("eps_abs", "eps_rel"), "max_iter", 10_000, "time_limit"),
    "daqp": Dialect(("primal_tol",), "iter_limit", 10_000),
    "qoco": Dialect(("abstol", "reltol"), "max_iters", 200, interior=True),
    "ecos": Dialect(
        ("abstol", "reltol", "feastol"),
        "max_iters",
        100,
        interior=True,
        process_wide=True,
        interrupted=lambda result: result["info"]["exitFlag"] == -4,  # ECOS_SIGINT
    ),
    # Asked for more than it can reach, CVXOPT returns no point at all.
    "cvxopt": Dialect(
        ("abstol", "reltol", "feastol"),
        "max_iters",
        100,
        tightest=1e-8,
        interior=True,
        careful={"kktsolver": "robust"},
        process_wide=True,
    ),
}


def dialect_of(solver: str) -> Dialect:
    """A solver that we do not know runs at its own settings."""
    return DIALECTS.get(solver, Dialect())


@cache
def installed() -> tuple[str, ...]:
    """The CVXPY solvers that are installed, in lower case."""
    import cvxpy

    return tuple(sorted(name.lower() for name in cvxpy.installed_solvers()))


def takes_quadratics(name: str) -> bool:
    from cvxpy.constraints import SOC
    from cvxpy.reductions.solvers.defines import SOLVER_MAP_CONIC, SOLVER_MAP_QP

    conic = SOLVER_MAP_CONIC.get(name.upper())
    return name.upper() in SOLVER_MAP_QP or (conic is not None and SOC in conic.SUPPORTED_CONSTRAINTS)


def _lacked_cone(name: str, cones: Cones) -> str | None:
    from cvxpy.constraints import SOC, ExpCone
    from cvxpy.reductions.solvers.defines import SOLVER_MAP_CONIC

    taken = getattr(SOLVER_MAP_CONIC.get(name.upper()), "SUPPORTED_CONSTRAINTS", ())
    if cones.second_order and SOC not in taken:
        return "a second-order cone, as a norm does"
    return "an exponential cone, as exp, log and logistic do" if cones.exponential and ExpCone not in taken else None


def with_cones(names: Sequence[str], cones: Cones, *, named: bool) -> list[str]:
    """The solvers that have these cones. One that the user ``named`` must, and SCS stands in for one that we chose."""
    able = [name for name in names if not _lacked_cone(name, cones)]
    if len(able) == len(names):
        return able
    if named:
        name = next(name for name in names if name not in able)
        needed = _lacked_cone(name, cones)
        raise InputError(f"This problem needs {needed}, and the solver {name} has none; choose {DEFAULT} or scs.")
    return list(dict.fromkeys([*able, "scs"]))


def are_named(names: Sequence[str] | str | None) -> bool:
    """Whether the user chose each of these solvers, and did not leave that to us."""
    listed = [names] if isinstance(names, str) else names or [ALL]
    return all(str(name).strip().lower() != ALL for name in listed)


def solver_name(name: object) -> str:
    """``name`` in lower case, if it is a solver that can be used."""
    key = name.strip().lower() if isinstance(name, str) else None
    if key == NATIVE or (key in installed() and takes_quadratics(key)):
        return key
    usable = ", ".join([NATIVE, *filter(takes_quadratics, installed())])
    if key == ALL:
        raise InputError(f"Only compare and benchmark take all solvers; choose one of {usable}.")
    cause = "cannot minimise a quadratic" if key in installed() else "is unknown or not installed"
    raise InputError(f"The solver {name!r} {cause}; choose from {usable}.")


def solver_names(names: Sequence[str] | str | None) -> list[str]:
    """For a comparison. "all" stands for every CVXPY solver that can be used, the default one first."""
    found = []
    for name in [names] if isinstance(names, str) else names or [DEFAULT, "osqp"]:
        every = isinstance(name, str) and name.strip().lower() == ALL
        found += [DEFAULT, *filter(takes_quadratics, installed())] if every else [solver_name(name)]
    return list(dict.fromkeys(found))
