"""The one place where results reach up to the report, so that they can show themselves."""

from typing import Any, ClassVar


def _report() -> Any:
    from cvxsvm import report

    return report


def progress_line() -> Any:
    """A callback that writes progress to standard error."""
    return _report().progress_line()


def save_table(result: Any, path: Any) -> None:
    _report().save_table(result, path)


class Displayed:
    """Prints as tables, displays in Jupyter, and converts to JSON and HTML."""

    kind: ClassVar[str] = "list"  # Which tables and pictures suit it: see report/rows.

    @property
    def summary(self) -> str:
        """The sentences that follow the verdict."""
        return _report().summary(self)

    def __str__(self) -> str:
        return _report().as_text(self)

    def _repr_html_(self) -> str:
        return _report().as_fragment(self)

    def to_dict(self) -> dict[str, Any]:
        """What ``--json`` prints."""
        return _report().as_dict(self)

    def to_html(self) -> str:
        """What ``--report`` writes: one page that needs no network."""
        return _report().as_page(self)
