"""One measured condition."""

from dataclasses import dataclass
from enum import Enum

from cvxsvm.arrays import Array

_WORST_ROWS = 5
LEAST_BREACH = 1e-6  # Cone solvers meet a constraint to about this, however tight a gap is asked for.


class Condition(Enum):
    """What a check is about. Code goes by the member; its value is only the name that is shown."""

    GAP = "duality gap"
    PRIMAL_FEASIBILITY = "primal feasibility"
    DUAL_FEASIBILITY = "dual feasibility"
    STATIONARITY_B = "stationarity in b"
    NO_INTERCEPT = "no intercept"
    STATIONARITY_XI = "stationarity in ξ"
    STATIONARITY_W = "stationarity in w"
    SLACKNESS_LAMBDA = "complementary slackness of λ"
    SLACKNESS_MU = "complementary slackness of μ"
    SLACKNESS_NU = "complementary slackness of ν"
    SLACKNESS = "complementary slackness"
    SLACKNESS_W = "complementary slackness of w"
    DUAL_NORM = "dual feasibility in w"
    CLAIMED_VALUE = "claimed value"
    LINEAR_CONSTRAINTS = "the user's constraints"
    WRITTEN_CONSTRAINTS = "the constraints as written"
    KERNEL_AS_GIVEN = "the kernel as given"
    PREDICTIONS = "the model's predictions"
    FEATURES = "the kernel's features"
    AGREEMENT = "agreement"
    OWN_DUAL = "agreement with your dual"
    SOFT_AGREEMENT = "agreement with the soft margin"
    SUPPORT_MARGINS = "support vectors: margins"
    SUPPORT_NO_OTHERS = "support vectors: no others"
    SUPPORT_ALONE = "support vectors: alone"


@dataclass(frozen=True)
class Check:
    condition: Condition
    statement: str
    value: float  # How far the statement is from true; 0 is exact.
    tolerance: float
    worst: tuple[tuple[int, float], ...] = ()  # Where it fails: (row of the user's data, its part in the value).
    symbol: str = "λ"  # What this loss calls its multipliers.

    @property
    def name(self) -> str:
        return self.condition.value.replace("λ", self.symbol)

    @property
    def holds(self) -> bool:
        return bool(self.value <= self.tolerance)

    @classmethod
    def by_row(
        cls,
        condition: Condition,
        statement: str,
        parts: Array,
        rows: Array,
        tolerance: float,
        *,
        summed: bool = False,
        symbol: str = "λ",
    ) -> Check:
        """A check whose value is the largest of ``parts``, or their sum."""
        value = max(float(parts.sum() if summed else parts.max(initial=0.0)), 0.0)
        if value <= tolerance:  # Then the rows differ only by noise.
            return cls(condition, statement, value, tolerance, (), symbol)
        largest = (parts > 0).nonzero()[0]
        if len(largest) > _WORST_ROWS:
            largest = largest[parts[largest].argpartition(-_WORST_ROWS)[-_WORST_ROWS:]]
        worst = sorted(zip(rows[largest].tolist(), parts[largest].tolist()), key=lambda pair: -pair[1])
        return cls(condition, statement, value, tolerance, tuple(worst), symbol)
