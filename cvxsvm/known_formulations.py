"""The one list of formulations. It imports nothing, so that the help and the native engine need not load CVXPY."""

from dataclasses import dataclass

HINGE = "hinge"  # The loss with five formulations. Every other has a primal and a dual.


@dataclass(frozen=True, kw_only=True)
class Formulation:
    name: str  # Of its runs.
    function: str  # The one in cvxsvm.formulations that builds its CVXPY problem.
    title: str
    label: str  # In a table.
    text: str | None = None  # Its mathematics, unless that is its loss's own primal or dual.
    of_hinge: bool = True
    of_others: bool = False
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


_ALL = (
    Formulation(name="soft", function="soft_margin", dual="dual", title="Soft-margin primal", label="soft primal"),
    Formulation(
        name="hinge",
        function="hinge_ridge",
        dual="dual",
        has_multipliers=False,
        label="hinge primal",
        title="Hinge plus ridge, whose value times C is the soft margin's",
        text="minimise Σsᵢ max(0, 1 − yᵢ(w·φ(xᵢ) + b)) + ‖w‖²/(2C)",
    ),
    Formulation(
        name="primal", function="primal", dual="dual", of_hinge=False, of_others=True, title="Primal", label="primal"
    ),
    Formulation(name="dual", function="dual", of_others=True, title="Dual", label="dual"),
    Formulation(
        name="hard",
        function="hard_margin",
        hard=True,
        dual="hard-dual",
        title="Hard-margin primal",
        label="hard primal",
    ),
    Formulation(
        name="hard-dual", function="dual", hard=True, option="dual", title="Dual of the hard margin", label="hard dual"
    ),
)
FORMULATIONS = {each.name: each for each in _ALL}
OPTIONS = tuple(dict.fromkeys(each.asked_as for each in _ALL))


def offered(loss: str) -> list[Formulation]:
    return [each for each in _ALL if (each.of_hinge if loss == HINGE else each.of_others)]


def asked_as(option: str, loss: str = HINGE) -> list[Formulation]:
    """One formulation, or for a name that both margins share, one of each. None if the loss has no such one."""
    if option == "primal" and loss == HINGE:
        return [main_primal(loss, hard=hard) for hard in (False, True)]
    return [each for each in offered(loss) if each.asked_as == option]


def main_primal(loss: str, *, hard: bool) -> Formulation:
    """The one to solve when the user names none."""
    return next(each for each in offered(loss) if each.hard == hard and not each.is_dual)


def main_dual(*, hard: bool) -> Formulation:
    """The problem that the native engine solves."""
    return next(each for each in _ALL if each.hard == hard and each.is_dual)


# A dual that the user derived by hand. It is only ever shown, and no function of ours builds it.
OWN_DUAL = Formulation(name="own_dual", function="", title="Your dual", label="your dual")
