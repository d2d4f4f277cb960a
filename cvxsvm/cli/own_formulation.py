"""The one place where a user's code is run: a file that they named on the command line."""

import runpy
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

from cvxsvm.errors import InputError


def load(path: str) -> Callable[[Any], Any]:
    """The file's ``formulation``. An error in it becomes one line, with the place."""
    if not Path(path).is_file():
        raise InputError(f"There is no file {path!r} for the formulation.")
    function = _guarded(path, runpy.run_path, path).get("formulation")
    if not callable(function):
        raise InputError(f"{path} must define a function formulation(data) that returns a cvxpy.Problem.")

    def formulation(data: Any) -> Any:
        return _guarded(path, function, data)

    formulation.__name__ = Path(path).name
    return formulation


def _guarded(path: str, function: Callable[[Any], Any], argument: Any) -> Any:
    try:
        return function(argument)
    except (Exception, SystemExit) as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == path]
        where = f"{path}, line {lines[-1]}" if lines else path
        raise InputError(f"{where}: {type(error).__name__}: {' '.join(str(error).split())}") from None
