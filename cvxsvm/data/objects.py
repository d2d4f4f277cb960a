"""A kernel function on rows that are no table of numbers: texts, sets, images or the rows of a data frame."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy import sparse

from cvxsvm.arrays import Array
from cvxsvm.data.gram import check_square_fits
from cvxsvm.data.kernels import Function, Kernel, Precomputed
from cvxsvm.data.kernels.basic import checked_values
from cvxsvm.errors import InputError


@dataclass(frozen=True, eq=False)
class OnObjects(Precomputed):
    """The function's matrix is computed once, and is then a precomputed kernel. New rows meet the training rows."""

    function: Callable[[Any, Any], Any]
    rows: Any = field(repr=False)

    __eq__, __hash__ = object.__eq__, object.__hash__

    def against(self, new: Any) -> Array:
        """K between ``new`` rows and the training rows."""
        return checked_values(self.function(new, self.rows), count_of(new), count_of(self.rows))

    def __str__(self) -> str:
        return f"function({getattr(self.function, '__name__', 'callable')})"


def are_objects(X: Any) -> bool:
    """Whether a kernel function must get these rows just as they are, because they are no plain table of numbers."""
    if sparse.issparse(X):
        return False
    if hasattr(X, "columns") or hasattr(X, "iloc"):
        return True
    try:
        array = np.asarray(X)
    except ValueError:  # Rows of unlike length.
        return True
    return array.dtype.kind not in "fiubc" or array.ndim > 2


def count_of(rows: Any) -> int:
    try:
        return rows.shape[0] if hasattr(rows, "shape") else len(rows)
    except TypeError, IndexError:
        raise InputError(f"The rows must be a sequence, not a {type(rows).__name__}.") from None


def under_function(X: Any, kernel: Kernel, memory: int) -> tuple[Any, Kernel]:
    """The rows and the kernel that a problem works with. Only a kernel function changes anything."""
    if type(kernel) is not Function:
        return X, kernel
    if not are_objects(X):
        whole = not sparse.issparse(X) and np.asarray(X).dtype.kind in "iu"
        return X, replace(kernel, whole=True) if whole else kernel
    check_square_fits(count_of(X), memory, "A kernel function")
    on_objects = OnObjects(kernel.function, copy.copy(X))
    return on_objects.against(X), on_objects
