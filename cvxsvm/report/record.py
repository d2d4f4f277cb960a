"""Results as strict JSON, and predictions and the table of rows as CSV."""

from __future__ import annotations

import math
from fractions import Fraction
from itertools import chain
from typing import Any

import numpy as np

from cvxsvm.data.labels import Kind
from cvxsvm.report.rows import rows_for
from cvxsvm.report.tables import as_csv


def strict_record(result: Any) -> dict[str, Any]:
    return _plain(rows_for(result).record(result))


def _plain(value: Any) -> Any:
    """Python's own types, with None for a number that is infinite or missing."""
    if isinstance(value, np.ndarray | np.generic):
        simple = value.dtype.kind in "iubU" or (value.dtype.kind == "f" and np.isfinite(value).all())
        return value.tolist() if simple else _plain(value.tolist())
    if isinstance(value, dict):
        return {str(key): _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, Fraction):
        return _whole(value.numerator) + ("" if value.denominator == 1 else f"/{_whole(value.denominator)}")
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, str | int) else str(value)


def _whole(number: int) -> str:
    """Python itself refuses to write more than 4,300 digits."""
    from flint import fmpz

    return str(fmpz(number))


def predictions_csv(prediction: Any) -> str:
    if prediction.predicts is Kind.NUMBERS:
        lines = np.array([f"{value!r}\n" for value in prediction.values.tolist()], dtype=object)
    else:
        lines = np.array([as_csv([[str(label)]]) for label in prediction.classes.tolist()], dtype=object)[
            prediction.values
        ]
    lines[prediction.left_out] = as_csv([[""]])
    return "prediction\n" + "".join(lines)


def rows_csv(table: Any) -> str:
    return as_csv(chain([list(table.columns)], zip(*(values.tolist() for values in table.columns.values()))))
