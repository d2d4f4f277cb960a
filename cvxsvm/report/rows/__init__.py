"""Each kind of result as a Page."""

from importlib import import_module
from typing import Any

from cvxsvm.report.page import Page

# Imported on demand, so that showing one kind of result does not load what another needs.
_MODULES = {
    "fit": "fits",
    "path": "sweeps",
    "tuning": "sweeps",
    "list": "lists",
    "rows": "row_table",
    "benchmark": "benchmark",
    "program": "program",
}


def rows_for(result: Any) -> Any:
    return import_module(f"{__name__}.{_MODULES[result.kind]}")


def page_of(result: Any) -> Page:
    return rows_for(result).page(result)
