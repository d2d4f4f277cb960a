"""Showing results. ``rows`` builds each result's tables once; the terminal and HTML only format them."""

import sys
from importlib import import_module
from typing import Any


def summary(result: Any) -> str:
    from cvxsvm.report.rows import page_of

    return page_of(result).summary


def progress_line() -> Any:
    from cvxsvm.report.progress import ProgressLine

    return ProgressLine(sys.stderr, quiet_for=0.0)


def as_dict(result: Any) -> dict[str, Any]:
    from cvxsvm.report.record import strict_record

    return strict_record(result)


def as_text(result: Any) -> str:
    from cvxsvm.report.terminal import plain_text

    return plain_text(result)


def as_fragment(result: Any) -> str:
    from cvxsvm.report.html import fragment

    return fragment(result)


def as_page(result: Any, command_line: str | None = None) -> str:
    from cvxsvm.report.html import whole_page

    return whole_page(result, command_line)


def save_table(result: Any, path: Any) -> None:
    from cvxsvm.report.rows import benchmark

    benchmark.save_table(result, path)


def __getattr__(name: str) -> Any:
    """``plots`` loads matplotlib, so it is imported only when it is asked for."""
    if name != "plots":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return import_module(f"{__name__}.plots")
