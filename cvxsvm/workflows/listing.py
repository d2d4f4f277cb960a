"""``solvers`` and ``problems``: what is installed and works, and what comes with the package."""

from dataclasses import dataclass

from cvxsvm.errors import InputError
from cvxsvm.files.catalogue import ProblemFile, bundled_paths, read_problem_file
from cvxsvm.workflows.displayed import Displayed


@dataclass(frozen=True)
class SolverTest:
    name: str
    verdict: str | None  # None if the solver cannot take these problems.
    gap: float | None = None
    seconds: float | None = None
    tuned: bool = False  # Whether we know how to pass it a tolerance and a time limit.
    message: str | None = None  # The solver's own words, if it raised an error.


@dataclass(frozen=True, repr=False)
class SolverList(Displayed):
    solvers: tuple[SolverTest, ...]


@dataclass(frozen=True, repr=False)
class ProblemList(Displayed):
    problems: tuple[ProblemFile, ...]


def list_solvers() -> SolverList:
    """Verify a small problem with every installed solver."""
    from cvxsvm.files.problems import load_problem
    from cvxsvm.solvers import registry
    from cvxsvm.solvers.run import NATIVE
    from cvxsvm.workflows.solving import verify

    problem, tests = load_problem(bundled_paths()["overlap"]), []
    for name in (NATIVE, *registry.installed()):
        if name == NATIVE or registry.takes_quadratics(name):
            result, tuned = verify(problem, name), name == NATIVE or name in registry.DIALECTS
            runs = result.tasks[0].main.runs
            gap, message = max(run.gap for run in runs), next((run.message for run in runs if run.message), None)
            tests.append(SolverTest(name, result.verdict, gap, result.seconds, tuned, message))
        else:
            tests.append(SolverTest(name, None))
    return SolverList(tuple(tests))


def list_problems(name: str | None = None) -> ProblemList:
    """The bundled problems, or the one named, each with its known answer."""
    paths = bundled_paths()
    if name is not None and name.lower() not in paths:
        raise InputError(f"There is no bundled problem {name!r}; they are {', '.join(paths)}.")
    return ProblemList(tuple(map(read_problem_file, paths.values() if name is None else [paths[name.lower()]])))
