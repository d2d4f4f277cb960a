"""The array types that pass between modules, and keeping them unchanged."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]
# A dense array or a scipy.sparse.csr_array. SciPy ships no type information.
type Matrix = Any
FLOAT_BYTES = 8


def freeze(value: Any) -> None:
    """Make an array read-only, or the arrays of a sparse one. Anything else is left alone."""
    if isinstance(value, np.ndarray):
        value.flags.writeable = False
    elif hasattr(value, "indptr"):
        value.sum_duplicates()  # SciPy would otherwise do so in place, at the first need.
        for part in (value.data, value.indices, value.indptr):
            freeze(part)


class ReadOnly:
    """For a frozen dataclass whose arrays must not change either, also after it has been pickled or copied."""

    def __post_init__(self) -> None:
        for value in vars(self).values():
            freeze(value)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.__post_init__()
