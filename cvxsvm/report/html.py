"""Pages as HTML: a fragment for Jupyter, and a whole report that needs no network."""

from __future__ import annotations

import base64
import hashlib
import io
import math
import platform
from functools import cache
from importlib import metadata
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from scipy import sparse

from cvxsvm import __version__
from cvxsvm.known_formulations import FORMULATIONS, main_dual, main_primal
from cvxsvm.report.page import Mark, Section, visible
from cvxsvm.report.rows import page_of


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("cvxsvm.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["visible"] = lambda text: visible(str(text))
    environment.tests["mark"] = lambda cell: isinstance(cell, Mark)
    return environment


def fragment(result: Any) -> str:
    return _templates().get_template("fragment.html").render(page=page_of(result))


def whole_page(result: Any, command_line: str | None = None) -> str:
    from cvxsvm.report.mathematics import typeset

    page, formulas, pictures, repeat = page_of(result), [], [], None
    if (problem := getattr(result, "problem", None)) is not None:
        fit = getattr(result, "fit", result)
        runs = [run for task in fit.tasks for run in getattr(task, "runs", ())]
        hard = math.isinf(problem.C) and bool(runs)
        names = {run.formulation for run in runs} | {main_primal(hard=hard).name, main_dual(hard=hard).name}
        formulas = [
            (each.title, _embedded(typeset(name), "svg+xml"), each.text)
            for name, each in FORMULATIONS.items()
            if name in names
        ]
        pictures, repeat = _pictures(result), _repeat(fit, {run.solver for run in runs}, command_line)
    context = {
        "formulas": formulas,
        "pictures": pictures,
        "repeat": repeat,
        "added": problem is not None and not problem.plain,
    }
    return _templates().get_template("report.html").render(page=page, **context)


def _embedded(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def _pictures(result: Any) -> list[tuple[str, str]]:
    from matplotlib.figure import Figure

    from cvxsvm.report.plots import pictures, style

    drawn = []
    for draw in pictures(result):
        figure, stream = Figure(figsize=style.SIZE, layout="constrained"), io.BytesIO()
        ax = draw(figure.add_subplot())
        figure.savefig(stream, format="png", dpi=140, metadata={"Software": None})
        drawn.append((_embedded(stream.getvalue(), "png"), ax.get_title().replace("\n", "; ")))
    return drawn


def _repeat(result: Any, solvers: set[str], command_line: str | None) -> Section:
    problem = result.problem
    X = sparse.csr_array(problem.X) if sparse.issparse(problem.X) else None
    digest = hashlib.sha256()
    for array in (*((problem.X,) if X is None else (X.data, X.indices, X.indptr)), problem.codes, problem.costs):
        digest.update(np.ascontiguousarray(array, dtype="<f8").data)
    packages = ["numpy", "scipy", "numba", "cvxpy", *sorted({"highs": "highspy"}.get(name, name) for name in solvers)]
    versions = [f"cvxsvm {__version__}", f"Python {platform.python_version()}", *filter(None, map(_version, packages))]
    rows = [
        ("Command", command_line or "Called from Python, with the settings under Problem."),
        ("Tolerance", f"{result.tol:g}"),
        ("SHA-256 of the prepared rows, labels and weights", digest.hexdigest()),
        ("Versions", ", ".join(versions)),
        ("Machine", f"{platform.system()} on {platform.machine()}"),
    ]
    return Section("To repeat this run", rows=rows)


def _version(package: str) -> str | None:
    try:
        return f"{package} {metadata.version(package)}"
    except metadata.PackageNotFoundError:
        return None
