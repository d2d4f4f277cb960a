"""What every command does around its work: guard its files, show progress, and present the result."""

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

_OUTPUTS, _INPUTS = ("save", "plot", "report", "rows", "table"), ("data", "test", "model")


class Job:
    def __init__(self, arguments: Namespace) -> None:
        self.arguments, self.started = arguments, time.monotonic()
        self._progress = ProgressLine(sys.stderr)
        self._test: Any = None
        self._guard(self._files(_INPUTS))
        if str(self.option("formulation")).lower().endswith(".py"):
            from cvxsvm.cli import own_formulation

            if self.option("rows"):
                raise InputError("Your own formulation has no table of rows; --json gives its constraints' prices.")
            self._guard([arguments.formulation])
            with streams.silenced():
                arguments.formulation = own_formulation.load(arguments.formulation)
        if self.option("rows") or self.option("table"):
            from cvxsvm.report import tables

            for path in self._files(("rows", "table")):
                tables.format_of(path, ["csv"] if self.option("rows") else tables.FORMATS)
        if self.option("plot"):
            from cvxsvm.report.plots import check_format

            check_format(arguments.plot)

    def option(self, name: str) -> Any:
        return getattr(self.arguments, name, None)

    def _files(self, names: tuple[str, ...]) -> list[Any]:
        """The values of these options, some of which may be repeated."""
        values = [value for value in map(self.option, names) if value is not None]
        return [path for value in values for path in (value if isinstance(value, list) else [value])]

    def _guard(self, inputs: list[Any]) -> None:
        from cvxsvm.files.streams import check_destination

        outputs = self._files(_OUTPUTS)
        for number, path in enumerate(outputs):
            check_destination(path, inputs + outputs[:number])

    def problem(self, data: str | None = None) -> Any:
        from cvxsvm.files.catalogue import find_problem_file
        from cvxsvm.files.problems import load_problem
        from cvxsvm.workflows.solving import margin_for

        data, settings = data or self.arguments.data, shared.problem_settings(self.arguments)
        if isinstance(formulation := self.option("formulation"), str):
            file = find_problem_file(data)
            own = file.settings.get("C") if file and not all(each.hard for each in asked_as(formulation)) else None
            settings["C"] = margin_for(formulation, settings.get("C", own))
        problem = load_problem(data, **settings)
        self._guard(list(problem.origin.paths if problem.origin else ()))
        if self.option("test"):  # Read now, so that a fault in it does not waste the fit.
            from cvxsvm.workflows.predicting import examples_for

            reading = {key: value for key, value in shared.reading_settings(self.arguments).items() if key != "sheet"}
            reading |= {"classes": problem.classes, "precomputed": str(problem.kernel).startswith("precomputed")}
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
        if self.option("solver_option"):
            effort["solver_options"] = dict(self.arguments.solver_option)
        return effort | shared.given(self.arguments, ("reduce", "exact", "probability"))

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
        except InputError, BrokenPipeError:
            self._write_files(result)  # The files that were asked for do not depend on who reads the output.
            raise
        self._write_files(result)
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

    def _write_files(self, result: Any) -> None:
        if self.option("rows") and any(task.certificate for task in result.tasks):
            from cvxsvm.report import record, tables

            tables.write(self.arguments.rows, record.rows_csv(result.rows()))
        elif self.option("rows"):
            streams.complain("There is no solution, so the table of rows was not written.")
        for path in self._files(("table",)):
            result.save_table(path)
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
