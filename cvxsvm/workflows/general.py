"""Tasks that go by the conic route: those with additions beyond linear ones, or with an own formulation."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from cvxsvm import formulations
from cvxsvm.arrays import Array
from cvxsvm.formulations.own import Own
from cvxsvm.formulations.stated import Statement, prices
from cvxsvm.known_formulations import FORMULATIONS, main_primal
from cvxsvm.options import Options
from cvxsvm.solution import Price, Solution
from cvxsvm.solvers.conic.attempts import Attempts, ConicRun
from cvxsvm.solvers.polish import snapped
from cvxsvm.solvers.registry import with_cones
from cvxsvm.task import Task
from cvxsvm.verifier import Certificate, certify_mended, verdict
from cvxsvm.verifier.conic import tasks
from cvxsvm.verifier.delivery import as_delivered
from cvxsvm.workflows.evidence import Plan
from cvxsvm.workflows.programs import agreement, verdict_of
from cvxsvm.workflows.results import Evidence


def prices_of(task: Task, multipliers: Array | None, factor: float = 1.0) -> tuple[Price, ...]:
    """The signs' first, and then one for each constraint that the user wrote. ``multipliers`` are the linear ones'."""
    written = () if task.additions is None else task.additions.prices(multipliers, factor)
    if not task.sign_count or multipliers is None:
        return written
    return Price("the signs of w", multipliers[: task.sign_count].copy()), *written


def of_own_formulation(function: Callable[[Any], Any], task: Task, plan: Plan, options: Options) -> Evidence:
    own, runs = Own(function, task), []
    statement = Statement(own.problem)
    for solver in with_cones(plan.solvers, statement.form.cones, named=plan.named):
        for name in plan.formulations:
            run = _run(statement, name, solver, plan, options, rows=task.row_count)
            if run.proof is not None:
                certificate = tasks.of_own_model(task, *own.answer(), run.proof)
                run = replace(run, certificate=certificate, prices=prices(own.problem.constraints))
            runs.append(run)
            if run.shown:
                break
    return replace(evidence_of(runs, options, lambda certificate: certificate), maximises=statement.sign < 0)


def with_additions(task: Task, plan: Plan, options: Options) -> Evidence:
    posed, runs = Posed(formulations.Design.of(task), task), []
    for solver in posed.solvers(plan):
        for name in plan.of(task):
            run, solution, factor = posed.run(name, solver, plan, options, rows=task.row_count)
            if solution is not None and run.proof is not None:
                exact_zeros = snapped(task, certify_mended(task, solution, options.tol))
                certificate = tasks.with_additions(task, solution.but(multipliers=exact_zeros), run.proof, factor)
                run = replace(
                    run, certificate=certificate, prices=prices_of(task, solution.constraint_multipliers, factor)
                )
            runs.append(run)
            if run.shown:
                break
    return evidence_of(runs, options, lambda certificate: as_delivered(task, certificate))


class Posed:
    """A design's primals in conic form, each made once. A dual is derived from the main primal."""

    def __init__(self, design: formulations.Design, task: Task) -> None:
        self.design, self.main = design, main_primal(task.loss.name, hard=task.hard).name
        self._made: dict[str, tuple[formulations.Program, Statement]] = {}

    def _of(self, name: str) -> tuple[formulations.Program, Statement]:
        name = self.main if FORMULATIONS[name].is_dual else name
        if name not in self._made:
            program = formulations.BY_NAME[name](self.design)
            self._made[name] = program, Statement(program)
        return self._made[name]

    def solvers(self, plan: Plan) -> list[str]:
        return with_cones(plan.solvers, self._of(self.main)[1].form.cones, named=plan.named)

    def run(
        self, name: str, solver: str, plan: Plan, options: Options, *, rows: int
    ) -> tuple[ConicRun, Solution | None, float]:
        """The run, its point, and the factor that takes its objective to the task's."""
        program, statement = self._of(name)
        run = _run(statement, name, solver, plan, options, rows=rows)
        if run.proof is None or run.value is None or (solution := program.answer()) is None:
            return run, None, program.scale
        value = program.scale * run.value
        attempts = tuple(replace(each, value=each.value and program.scale * each.value) for each in run.attempts)
        return replace(run, value=value, attempts=attempts), solution.but(value=value), program.scale


def _run(statement: Statement, name: str, solver: str, plan: Plan, options: Options, *, rows: int) -> ConicRun:
    attempts = Attempts(statement, solver, options, from_defaults=plan.from_defaults)
    run = attempts.run(name, dual=FORMULATIONS[name].is_dual)
    return replace(run, rows=rows, attempts=tuple(replace(each, rows=rows) for each in run.attempts))


def evidence_of(
    runs: Sequence[ConicRun], options: Options, delivered: Callable[[Certificate], Certificate]
) -> Evidence:
    """A point that breaks the user's constraints is no model of their problem, and is never handed out."""
    usable = {run: run.certificate for run in runs if run.certificate and not run.certificate.breaks_additions}

    def flaws(run: ConicRun) -> tuple[bool, bool, float]:
        return not usable[run].holds, not FORMULATIONS[run.formulation].has_multipliers, run.gap

    best, checks = min(usable, key=flaws, default=None), agreement(runs, options.tol)
    certificate = None if best is None else delivered(usable[best])
    return Evidence(
        verdict=verdict.of_margin(map(verdict_of, runs), certificate, checks),
        runs=tuple(runs),
        checks=tuple(checks),
        certificate=certificate,
        prices=() if best is None else best.prices,
        shown=next((run.shown for run in runs if run.shown), None),
    )
