"""The one place where results reach up to the report, so that they can show themselves."""

from __future__ import annotations

from typing import Any


class Displayed:
    """Prints as tables, displays in Jupyter, and converts to JSON and HTML."""

    def _report(self) -> Any:
        from cvxsvm import report

        return report

    def __str__(self) -> str:
        return self._report().as_text(self)

    def _repr_html_(self) -> str:
        return self._report().as_fragment(self)

    def to_dict(self) -> dict[str, Any]:
        """What ``--json`` prints."""
        return self._report().as_dict(self)

    def to_html(self) -> str:
        """What ``--report`` writes: one page that needs no network."""
        return self._report().as_page(self)
