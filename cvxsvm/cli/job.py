"""What every command does around its work: guard its files, show progress, and present the result."""

from __future__ import annotations

import os
import shlex
import sys
import time
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from cvxsvm.cli import arguments as shared
from cvxsvm.errors import InputError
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
            own = file.settings.get("C") if file and formulation != "hard" else None
            settings["C"] = margin_for(formulation, settings.get("C", own))
        problem = load_problem(self.arguments.data, **settings)
        self._guard(list(problem.origin.paths if problem.origin else ()))
        if self.option("test"):  # Read now, so that a fault in it does not waste the fit.
            from cvxsvm.workflows.predicting import examples_for

            reading = {key: value for key, value in shared.reading_settings(self.arguments).items() if key != "sheet"}
            self._test = examples_for(problem.preparation, self.arguments.test, **reading)
            if self._test.target is None:
                raise InputError(
                    f"{self._test.dataset.name} has no labels to test against; use `cvxsvm predict` for it."
                )
        return problem

    def limits(self) -> dict[str, Any]:
        """The workflow's share of the options. Reading the data counts toward the time limit."""
        limits = {"tol": self.option("tol"), "time_limit": self.option("time_limit"), "progress": self._progress}
        if limits["time_limit"] is not None and limits["time_limit"] > 0:
            limits["time_limit"] = max(limits["time_limit"] - (time.monotonic() - self.started), 1e-9)
        return limits | ({"reduce": False} if self.option("no_reduce") else {})

    def run(self, work: Callable[[], Any]) -> int:
        with ExitStack() as stack:
            stack.callback(self._progress.clear)
            if address := self.option("scheduler"):
                from cvxsvm.workflows.jobs import on_cluster

                stack.enter_context(on_cluster(address))
            stack.enter_context(_silenced())
            result = work()
        self._keep(result)
        present(result, self.arguments)
        self._draw(result)
        return 0 if getattr(result, "verdict", "verified") == "verified" else 1

    def _keep(self, result: Any) -> None:
        if not (self.option("save") or self._test) or not result.has_model:
            return
        from cvxsvm.workflows.predicting import predict_examples, save_model

        if self.option("save"):
            save_model(result, self.arguments.save)
            result.extras["saved"] = self.arguments.save
        if self._test:
            result.extras["test"] = predict_examples(result.model, self._test)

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


def present(result: Any, arguments: Namespace, stream: Any = None) -> None:
    stream = stream or sys.stdout
    if arguments.json:
        import json

        stream.write(json.dumps(result.to_dict(), allow_nan=False) + "\n")
    else:
        from cvxsvm.report.terminal import show

        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="replace")
        show(result, stream)


@contextmanager
def _silenced() -> Iterator[None]:
    """Some solvers print even when asked not to, straight to the file descriptor."""
    sys.stdout.flush()
    kept, sink = os.dup(1), os.open(os.devnull, os.O_WRONLY)
    os.dup2(sink, 1)
    try:
        yield
    finally:
        sys.stdout.flush()
        if os.name == "posix":
            import ctypes

            ctypes.CDLL(None).fflush(None)  # C's own buffer would otherwise reach the real output at exit.
        os.dup2(kept, 1)
        os.close(kept)
        os.close(sink)
