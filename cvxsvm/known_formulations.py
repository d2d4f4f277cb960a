"""The one list of formulations. It imports nothing, so that the help and the native engine need not load CVXPY."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Formulation:
    name: str  # Of its runs.
    function: str  # The one in cvxsvm.formulations that builds its CVXPY problem.
    title: str
    text: str
    tex: str
    hard: bool = False  # Whether it is of the hard margin, C = inf.
    dual: str | None = None  # For a primal, the formulation that is its dual.
    has_multipliers: bool = True
    option: str | None = None  # What a user asks for it by, if that is not its name.

    @property
    def asked_as(self) -> str:
        return self.option or self.name

    @property
    def is_dual(self) -> bool:
        return self.dual is None


_MARGIN = r"y_i\,(w \cdot \varphi(x_i) + b)"
_HALF_NORM = r"\dfrac{1}{2} \Vert w \Vert^2"
_DUAL = r"\max_{\lambda}\ \sum_i\, \lambda_i - \dfrac{1}{2} \sum_{i,j}\, \lambda_i \lambda_j\, y_i y_j\, K(x_i, x_j)"
_SUCH = r"\quad \mathrm{subject\ to} \quad "

_ALL = (
    Formulation(
        name="soft",
        function="soft_margin",
        dual="dual",
        title="Soft margin",
        text="minimise ½‖w‖² + ΣCᵢξᵢ subject to yᵢ(w·φ(xᵢ) + b) ≥ 1 − ξᵢ, ξᵢ ≥ 0",
        tex=rf"\min_{{w,\,b,\,\xi}}\ {_HALF_NORM} + \sum_i\, C_i\, \xi_i "
        rf"{_SUCH} {_MARGIN} \geq 1 - \xi_i,\ \ \xi_i \geq 0",
    ),
    Formulation(
        name="hinge",
        function="hinge_ridge",
        dual="dual",
        has_multipliers=False,
        title="Hinge plus ridge, whose value times C is the soft margin's",
        text="minimise Σsᵢ max(0, 1 − yᵢ(w·φ(xᵢ) + b)) + ‖w‖²/(2C)",
        tex=rf"\min_{{w,\,b}}\ \sum_i\, s_i \, \max\left(0,\ 1 - {_MARGIN}\right) + \dfrac{{1}}{{2C}} \Vert w \Vert^2",
    ),
    Formulation(
        name="dual",
        function="dual",
        title="Dual",
        text="maximise Σλᵢ − ½ΣλᵢλⱼyᵢyⱼK(xᵢ, xⱼ) subject to 0 ≤ λᵢ ≤ Cᵢ, Σλᵢyᵢ = 0",
        tex=rf"{_DUAL} {_SUCH} 0 \leq \lambda_i \leq C_i,\ \ \sum_i\, \lambda_i y_i = 0",
    ),
    Formulation(
        name="hard",
        function="hard_margin",
        hard=True,
        dual="hard-dual",
        title="Hard margin",
        text="minimise ½‖w‖² subject to yᵢ(w·φ(xᵢ) + b) ≥ 1",
        tex=rf"\min_{{w,\,b}}\ {_HALF_NORM} {_SUCH} {_MARGIN} \geq 1",
    ),
    Formulation(
        name="hard-dual",
        function="dual",
        hard=True,
        option="dual",
        title="Dual of the hard margin",
        text="maximise Σλᵢ − ½ΣλᵢλⱼyᵢyⱼK(xᵢ, xⱼ) subject to λᵢ ≥ 0, Σλᵢyᵢ = 0",
        tex=rf"{_DUAL} {_SUCH} \lambda_i \geq 0,\ \ \sum_i\, \lambda_i y_i = 0",
    ),
)
FORMULATIONS = {each.name: each for each in _ALL}
OPTIONS = tuple(dict.fromkeys(each.asked_as for each in _ALL))


def asked_as(option: str) -> list[Formulation]:
    """One formulation, or for a name that both margins share, one of each."""
    return [each for each in _ALL if each.asked_as == option]


def main_primal(*, hard: bool) -> Formulation:
    """The one to solve when the user names none."""
    return next(each for each in _ALL if each.hard == hard and not each.is_dual)


def main_dual(*, hard: bool) -> Formulation:
    """The problem that the native engine solves."""
    return next(each for each in _ALL if each.hard == hard and each.is_dual)
