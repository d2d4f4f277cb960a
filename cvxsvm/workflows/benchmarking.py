"""``benchmark``: data sets × formulations × solvers, each timed to a verified answer."""

import math
import statistics
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from cvxsvm.errors import InputError
from cvxsvm.files.problems import load_problem
from cvxsvm.files.streams import FileName
from cvxsvm.known_formulations import FORMULATIONS
from cvxsvm.options import CVXPY_TOL, Progress
from cvxsvm.problem import Problem
from cvxsvm.solvers.registry import solver_names
from cvxsvm.solvers.run import NATIVE, OPTIMAL, OUT_OF_TIME, Run
from cvxsvm.verifier import VERIFIED, worst_verdict
from cvxsvm.workflows.displayed import Displayed, save_table
from cvxsvm.workflows.evidence import Plan
from cvxsvm.workflows.results import Result
from cvxsvm.workflows.solving import Formulation, Settings, every_formulation, formulations_for, run_plan

MAX_REPEAT = 1000


@dataclass(frozen=True, kw_only=True)
class Line:
    """Times are medians over the repeats. With many classes, each figure is the sum or the worst over the tasks."""

    data: str
    formulation: str
    solver: str
    # The first attempt, at CVXPY's defaults.
    status: str
    first_gap: float
    iterations: int | None
    compile_seconds: float | None
    solve_seconds: float | None
    # All the attempts that it took to reach the tolerance.
    attempts: int
    gap: float
    seconds: float
    spread_seconds: float  # The slowest repeat's minus the quickest's.
    rows: int  # That the solver saw.
    reduced: bool  # Whether the native engine helped it,
    last_resort: bool  # and whether that was because it had failed on its own.
    objective: float | None
    verdict: str


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Benchmark(Displayed):
    kind = "benchmark"
    lines: tuple[Line, ...]
    repeat: int
    tol: float
    seconds: float

    @property
    def verdict(self) -> str:
        return worst_verdict(line.verdict for line in self.lines)

    @property
    def ratios(self) -> dict[str, list[float]]:
        """For each solver, its time over the quickest's on each data set and formulation: a performance profile.

        An answer that is not verified counts as inf, as does one that took a reduction as a last resort.
        The native engine has one way to solve a data set, which stands for each formulation.
        """
        solvers = list(dict.fromkeys(line.solver for line in self.lines))
        native = {line.data: line for line in self.lines if line.solver == NATIVE}
        cases: dict[tuple[str, str], list[Line]] = {}
        for line in self.lines:
            if line.solver != NATIVE or solvers == [NATIVE]:
                cases.setdefault((line.data, line.formulation), []).append(line)
        found: dict[str, list[float]] = {solver: [] for solver in solvers}
        for (data, _), lines in cases.items():
            lines = [*lines, native[data]] if data in native else lines
            times = {line.solver: line.seconds for line in lines if line.verdict == VERIFIED and not line.last_resort}
            for solver in solvers:
                found[solver].append(times[solver] / min(times.values()) if solver in times else math.inf)
        return found

    def save_table(self, path: FileName) -> None:
        """As CSV, Markdown or LaTeX, by the file's ending."""
        save_table(self, path)

    def __repr__(self) -> str:
        return f"<benchmark: {self.verdict}, {len(self.lines)} lines>"


def benchmark(
    problems: Iterable[Any] | Mapping[str, Any],
    solvers: Sequence[str] | str | None = None,
    formulation: Formulation = None,
    *,
    repeat: int = 3,
    tol: float | None = None,
    time_limit: float | None = None,
    reduce: bool | None = None,
    solver_options: Mapping[str, Any] | None = None,
    progress: Progress | None = None,
) -> Benchmark:
    """``problems`` are Problems, files or bundled names, in a list or a dict by name. Each run is as in ``compare``.

    ``time_limit`` is for each solver on each data set, and every solver has the same tolerance.
    """
    started, names, tol = time.perf_counter(), solver_names(solvers), CVXPY_TOL if tol is None else tol
    if isinstance(repeat, bool) or not isinstance(repeat, Integral) or not 1 <= repeat <= MAX_REPEAT:
        raise InputError(f"repeat must be a whole number from 1 to {MAX_REPEAT:,}, not {repeat!r}.")
    posed = {}
    for name, problem in _named(problems).items():
        try:
            posed[name] = formulations_for(problem, formulation, names)
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
    own: dict[str, Any] = {}
    if solver_options:
        from cvxsvm.solvers.cvxpy import own_options

        own = own_options.checked(solver_options, [name for name in names if name != NATIVE])
    lines = []
    for data, (problem, chosen) in posed.items():
        every = every_formulation(problem)
        if problem.formulation is None:
            every = [name for name in every if FORMULATIONS[name].hard == (problem.C == math.inf)]
        results: dict[str, list[Result]] = {solver: [] for solver in names}
        for turn in range(repeat):  # The solvers take turns, so that a change in the machine's load touches all alike.
            for solver, done in results.items():
                if done and any(run.status == OUT_OF_TIME for run in done[0].tasks[-1].runs):
                    continue
                if progress is not None:
                    progress(f"{data} with {solver}, repeat {turn + 1} of {repeat}")
                settings = Settings(tol, time_limit, reduce, {solver: own[solver]} if solver in own else None, None)
                plan = Plan([solver], chosen or every, from_defaults=True)
                if solver == NATIVE and not done:  # Its compiled code is loaded at its first use.
                    run_plan("benchmark", problem, plan, settings)
                done.append(run_plan("benchmark", problem, plan, settings))
        by_solver = [_lines(data, solver, chosen or every, done) for solver, done in results.items()]
        lines += sorted((line for each in by_solver for line in each), key=lambda line: every.index(line.formulation))
    return Benchmark(lines=tuple(lines), repeat=int(repeat), tol=float(tol), seconds=time.perf_counter() - started)


def _named(problems: Any) -> dict[str, Problem]:
    """Every file is read first, so that a fault in the last wastes no time. Equal names get a number."""
    if isinstance(problems, str | Problem) or not isinstance(problems, Iterable):
        problems = [problems]
    pairs = problems.items() if isinstance(problems, Mapping) else [(None, source) for source in problems]
    found: dict[str, Problem] = {}
    for given, source in pairs:
        problem = source if isinstance(source, Problem) else load_problem(source)
        name = base = str(
            given if given is not None else problem.origin.examples.dataset.name if problem.origin else "problem"
        )
        number = 1
        while name in found:
            name = f"{base} ({(number := number + 1)})"
        found[name] = problem
    if not found:
        raise InputError("Give at least one problem to benchmark.")
    return found


def _lines(data: str, solver: str, formulations: list[str], results: list[Result]) -> list[Line]:
    lines = []
    for name in formulations[-1:] if solver == NATIVE else formulations:
        repeats = [
            [run for task in result.tasks for run in task.main.runs if solver == NATIVE or run.formulation == name]
            for result in results
        ]
        finished = all(len(runs) == len(results[0].tasks) for runs in repeats)
        lines.append(_line(data, repeats[0][0].formulation if repeats[0] else name, solver, repeats, finished))
    return lines


def _line(data: str, formulation: str, solver: str, repeats: list[list[Run]], finished: bool) -> Line:
    """``repeats`` holds each repeat's run for each task."""
    runs, totals = repeats[0], [sum(run.seconds for run in each) for each in repeats]
    first: list[Any] = [run.attempts[0] if run.attempts else run for run in runs]
    counts = [run.attempts[0].iterations if run.attempts else None for run in runs]
    values = [run.value for run in runs]

    def first_time(name: str) -> float | None:
        sums = [sum(getattr(run.attempts[0], name) for run in each if run.attempts) for each in repeats]
        return statistics.median(sums) if any(run.attempts for run in runs) else None

    return Line(
        data=data,
        formulation=formulation,
        solver=solver,
        status=next((each.status for each in first if each.status != OPTIMAL), OPTIMAL if first else "not run"),
        first_gap=max((each.gap for each in first), default=math.inf),
        iterations=sum(filter(None, counts)) if counts and None not in counts else None,
        compile_seconds=first_time("compile_seconds"),
        solve_seconds=first_time("solve_seconds"),
        attempts=max((len(run.attempts) or 1 for run in runs), default=0),
        gap=max((run.gap for run in runs), default=math.inf),
        seconds=statistics.median(totals),
        spread_seconds=max(totals) - min(totals),
        rows=max((run.rows for run in runs), default=0),
        reduced=any(run.guided for run in runs),
        last_resort=any(run.guided and not run.attempts[0].guided for run in runs),
        objective=sum(filter(None, values)) if finished and None not in values else None,
        verdict=worst_verdict((run.verdict for each in repeats for run in each), finished=finished),
    )
