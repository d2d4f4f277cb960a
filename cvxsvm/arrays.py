"""Names for the array types that pass between modules."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
# A dense array or a scipy.sparse.csr_array. SciPy ships no type information.
Matrix: TypeAlias = Any
