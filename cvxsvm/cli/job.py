"""What every command does around its work: guard its files, show progress, and present the result."""

from __future__ import annotations

import shlex
import sys
import time
from argparse import Namespace
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

from cvxsvm.cli import arguments as shared
from cvxsvm.cli import streams
from cvxsvm.errors import InputError
from cvxsvm.known_formulations import asked_as
from cvxsvm.options import time_left
from cvxsvm.report.progress import ProgressLine

_OUTPUTS, _INPUTS = ("save", "plot", "report"), ("data", "test", "model")


class Job:
    def __init__(self, arguments: Namespace) -> None:
        self.arguments, self.started = arguments, time.monotonic()
        self._progress = ProgressLine(sys.stderr)
        self._test: Any = None
        self._guard([self.option(name) for name in _INPUTS])
        if self.option("plot"):
            from cvxsvm.report.plots import check_format

            check_format(arguments.plot)

    def option(self, name: str) -> Any:
        return getattr(self.arguments, name, None)

    def _guard(self, inputs: list[Any]) -> None:
        from cvxsvm.files.streams import check_destination

        outputs = [path for path in map(self.option, _OUTPUTS) if path is not None]
        for number, path in enumerate(outputs):
            check_destination(path, inputs + outputs[:number])

    def problem(self, **defaults: Any) -> Any:
        from cvxsvm.files.catalogue import find_problem_file
        from cvxsvm.files.problems import load_problem
        from cvxsvm.workflows.solving import margin_for

        settings = defaults | shared.problem_settings(self.arguments)
        if formulation := self.option("formulation"):
            file = find_problem_file(self.arguments.data)
            own = file.settings.get("C") if file and not all(each.hard for each in asked_as(formulation)) else None
            settings["C"] = margin_for(formulation, settings.get("C", own))
        problem = load_problem(self.arguments.data, **settings)
        self._guard(list(problem.origin.paths if problem.origin else ()))
        if self.option("test"):  # Read now, so that a fault in it does not waste the fit.
            from cvxsvm.workflows.predicting import examples_for

            reading = {key: value for key, value in shared.reading_settings(self.arguments).items() if key != "sheet"}
            self._test = examples_for(problem.preparation, self.arguments.test, **reading)
            if self._test.target is None and problem.y is not None:
                raise InputError(
                    f"{self._test.dataset.name} has no labels to test against; use `cvxsvm predict` for it."
                )
        return problem

    def effort(self) -> dict[str, Any]:
        """The workflow's share of the options. Reading the data counts toward the time limit."""
        effort = {"tol": self.option("tol"), "time_limit": self.option("time_limit"), "progress": self._progress}
        if effort["time_limit"] is not None and effort["time_limit"] > 0:
            effort["time_limit"] = time_left(effort["time_limit"] - (time.monotonic() - self.started))
        return effort | ({"reduce": False} if self.option("no_reduce") else {})

    def run(self, work: Callable[[], Any]) -> int:
        with ExitStack() as stack:
            stack.callback(self._progress.clear)
            if address := self.option("scheduler"):
                from cvxsvm.jobs import on_cluster

                stack.enter_context(on_cluster(address))
            stack.enter_context(streams.silenced())
            result = work()
        result = self._kept(result)
        try:
            present(result, self.arguments)
        except (InputError, BrokenPipeError):
            self._draw(result)  # The files that were asked for do not depend on who reads the output.
            raise
        self._draw(result)
        return 0 if getattr(result, "verdict", "verified") == "verified" else 1

    def _kept(self, result: Any) -> Any:
        """The result, with what became of its model."""
        if not (self.option("save") or self._test) or not result.has_model:
            return result
        from cvxsvm.workflows.predicting import predict_examples, save_model

        extras = dict(result.extras)
        if self.option("save"):
            save_model(result, self.arguments.save)
            extras["saved"] = self.arguments.save
        if self._test:
            extras["test"] = predict_examples(result.model, self._test)
        return replace(result, extras=extras)

    def _draw(self, result: Any) -> None:
        if self.option("plot"):
            from cvxsvm.report.plots import save_figure

            save_figure(result, self.arguments.plot)
        if self.option("report"):
            from cvxsvm.files.streams import replacing
            from cvxsvm.report import as_page

            page = as_page(result, shlex.join(["cvxsvm", *self.arguments.words]))
            with replacing(self.arguments.report) as stream:
                stream.write(page.encode(errors="replace"))


def present(result: Any, arguments: Namespace) -> None:
    if arguments.json:
        import json

        streams.write(json.dumps(result.to_dict(), allow_nan=False) + "\n")
    else:
        from cvxsvm.report.terminal import rendered

        streams.write(rendered(result, sys.stdout))
