"""Support vector machines that prove their answers."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from cvxsvm import formulations as formulations
    from cvxsvm.data.kernels import *  # noqa: F403
    from cvxsvm.errors import InputError as InputError
    from cvxsvm.estimators import SVC as SVC
    from cvxsvm.estimators import SVCCV as SVCCV
    from cvxsvm.files.models import load_model as load_model
    from cvxsvm.files.problems import load_problem as load_problem
    from cvxsvm.model import Model as Model
    from cvxsvm.problem import Problem as Problem
    from cvxsvm.report import plots as plots
    from cvxsvm.solution import Solution as Solution
    from cvxsvm.verifier import certify as certify
    from cvxsvm.workflows.auditing import audit as audit
    from cvxsvm.workflows.listing import list_problems as list_problems
    from cvxsvm.workflows.listing import list_solvers as list_solvers
    from cvxsvm.workflows.paths import path as path
    from cvxsvm.workflows.predicting import export_libsvm as export_libsvm
    from cvxsvm.workflows.predicting import predict as predict
    from cvxsvm.workflows.predicting import save_model as save_model
    from cvxsvm.workflows.ridge import ridge as ridge
    from cvxsvm.workflows.solving import compare as compare
    from cvxsvm.workflows.solving import solve as solve
    from cvxsvm.workflows.solving import verify as verify
    from cvxsvm.workflows.tuning import tune as tune

# Each name is imported on first use, so that `cvxsvm --help` and prediction load no solver.
_NAMES = {
    "data.kernels": "Kernel Linear Polynomial RBF Laplacian Sigmoid Function Precomputed Constant Sum Product Power "
    "Series Exp Weighted Damped Normalized Columns as_kernel parse_kernel rbf_features",
    "errors": "InputError",
    "estimators": "SVC SVCCV",
    "files.models": "load_model",
    "files.problems": "load_problem",
    "model": "Model",
    "problem": "Problem",
    "solution": "Solution",
    "verifier": "certify",
    "workflows.auditing": "audit",
    "workflows.listing": "list_problems list_solvers",
    "workflows.paths": "path",
    "workflows.predicting": "predict save_model export_libsvm",
    "workflows.ridge": "ridge",
    "workflows.solving": "solve verify compare",
    "workflows.tuning": "tune",
}
_HOMES = {name: module for module, names in _NAMES.items() for name in names.split()}
_MODULES = {"formulations": "formulations", "plots": "report.plots"}
__all__ = sorted(_HOMES | _MODULES)


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"{__name__}.{_MODULES[name]}")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__
