"""Results as strict JSON, and predictions and the table of rows as CSV."""

import math
from fractions import Fraction
from typing import Any

import numpy as np

from cvxsvm.data.labels import Kind
from cvxsvm.report.rows import rows_for
from cvxsvm.report.tables import columns_as_csv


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
    """The id comes first, then the prediction, and then any scores."""
    from cvxsvm.report.rows.predictions import score_columns

    if prediction.predicts is Kind.NUMBERS:
        values = prediction.predictions
    else:
        values = np.array(list(map(str, prediction.classes.tolist())), dtype=object)[prediction.values]
        values[prediction.left_out] = ""
    columns = {"prediction": values} | score_columns(prediction)
    if prediction.ids is not None:  # Two columns of one name would be read back as one.
        columns = {f"id_{prediction.id}" if prediction.id in columns else prediction.id: prediction.ids} | columns
    order = slice(None) if prediction.order is None else prediction.order
    return columns_as_csv(list(columns), [column[order] for column in columns.values()])


def rows_csv(table: Any) -> str:
    return columns_as_csv(list(table.columns), list(table.columns.values()))
