"""The user's linear constraints, as plain matrices."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse

from cvxsvm.arrays import Array, Matrix
from cvxsvm.data.labels import brief_list
from cvxsvm.data.spellings import name_key
from cvxsvm.errors import InputError


@dataclass(frozen=True, eq=False)
class LinearConstraints:
    """⟨normalₖ, w⟩ + slopeₖ·b ≤ levelₖ, with equality where ``equal``.

    Each normal is a vector of feature space, held as a Gram holds weights.
    """

    normals: Matrix  # Sparse.
    slopes: Array
    levels: Array
    equal: Array

    def __len__(self) -> int:
        return len(self.levels)

    def centred(self, centre: Array) -> LinearConstraints:
        """The same constraints for an intercept b + w·centre."""
        moved = sparse.csr_array(self.slopes[:, None]) @ sparse.csr_array(centre[None, :])
        return replace(self, normals=self.normals - moved)

    @staticmethod
    def joined(parts: Sequence[LinearConstraints | None]) -> LinearConstraints | None:
        if not (given := [part for part in parts if part is not None and len(part)]):
            return None
        vectors = (np.concatenate([getattr(part, name) for part in given]) for name in ("slopes", "levels", "equal"))
        return LinearConstraints(sparse.vstack([part.normals for part in given], format="csr"), *vectors)


def sign_constraints(columns: Any, sign: float, names: Sequence[str] | None, width: int) -> LinearConstraints | None:
    """sign·w ≥ 0 on ``columns``: "all", names, positions counted from 0, or numerals counted from 1."""
    listed = [columns] if isinstance(columns, str | Integral) else [] if columns is None else list(columns)
    if any(isinstance(column, bool | np.bool) for column in listed):  # True would pass for the position 1.
        raise InputError('A sign constraint takes "all", or the columns\' names or positions, not true or false.')
    keys = {name_key(name): at for at, name in enumerate(names or ())}
    chosen: list[int] = []
    for column in listed:
        for part in column.split(",") if isinstance(column, str) and name_key(column) not in keys else [column]:
            key = name_key(part)
            at = int(part) if isinstance(part, Integral) else keys.get(key, int(key) - 1 if key.isdecimal() else -1)
            if not 0 <= at < width and key != "all":
                known = brief_list(list(names), 30) if names else f"numbered from 1 to {width}"
                raise InputError(f"A sign constraint names {part!r}, but the features are {known}.")
            chosen += [at] if 0 <= at < width else range(width)
    if not chosen:
        return None
    normals = -sign * sparse.eye_array(width, format="csr")[np.unique(chosen)]
    count = normals.shape[0]
    return LinearConstraints(normals, np.zeros(count), np.zeros(count), np.zeros(count, dtype=bool))
