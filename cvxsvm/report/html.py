"""Pages as HTML: a fragment for Jupyter, and a whole report that needs no network."""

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
    context: dict[str, Any] = {"formulas": [], "pictures": [], "repeat": None}
    if (problem := getattr(result, "problem", None)) is not None:
        fit = getattr(result, "fit", result)
        runs = [run for task in fit.tasks for run in getattr(task, "runs", ())]
        hard = math.isinf(problem.C) and bool(runs)
        context = {
            "formulas": _formulas(problem, {run.formulation for run in runs}, hard),
            "steps": _steps(problem, hard) if problem.plain else [],
            "known": _known(problem),
            "proved": all(getattr(task, "exact", None) for task in fit.tasks),
            "wording": problem.loss.wording(hard=False),
            "problem": problem,
            "pictures": _pictures(result),
            "repeat": _repeat(fit, {run.solver for run in runs}, command_line),
        }
    elif result.kind == "benchmark":
        context["pictures"] = _pictures(result)
    return _templates().get_template("report.html").render(page=page_of(result), **context)


def _formulas(problem: Any, solved: set[str], hard: bool) -> list[tuple[str, str, str]]:
    """The title, picture and text of each formulation that was solved, and always of a primal and its dual."""
    from cvxsvm.report.mathematics import statement, typeset

    if problem.formulation is not None:
        return []
    names = solved | {main_primal(problem.loss.name, hard=hard).name, main_dual(hard=hard).name}
    if problem.norm == "l1":  # Its dual is derived, and the checks state it.
        names = {main_primal(problem.loss.name, hard=hard).name}
    texts = {each.title: statement(each, problem) for name, each in FORMULATIONS.items() if name in names}
    return [(title, _embedded(typeset(text), "svg+xml"), text) for title, text in texts.items()]


def _steps(problem: Any, hard: bool) -> list[tuple[str, str, str]]:
    from cvxsvm.report.mathematics import derivation, typeset

    steps = derivation(problem, main_dual(hard=hard))
    return [(sentence, _embedded(typeset(text), "svg+xml"), text) for sentence, text in steps]


def _known(problem: Any) -> str | None:
    """How a problem file says that its answer is derived."""
    answer = problem.origin and problem.origin.answer
    return " ".join(str(answer["derivation"]).split()) if answer and "derivation" in answer else None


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
    targets = problem.y if isinstance(problem.y, np.ndarray) else problem.codes
    for array in (*((problem.X,) if X is None else (X.data, X.indices, X.indptr)), targets, problem.costs):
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
