"""A task under ‖w‖₁. Its certificate comes from the data, so the conic form serves only the retries and the dual."""

from collections.abc import Sequence
from dataclasses import replace

from cvxsvm.known_formulations import FORMULATIONS, main_primal
from cvxsvm.options import Options
from cvxsvm.solvers import working_set
from cvxsvm.solvers.conic.attempts import ConicRun
from cvxsvm.solvers.polish import snapped
from cvxsvm.solvers.working_set import WorkingSet
from cvxsvm.task import Task
from cvxsvm.verifier import Certificate, certify_mended, support
from cvxsvm.workflows.evidence import Plan
from cvxsvm.workflows.general import Posed, evidence_of, prices_of
from cvxsvm.workflows.results import Evidence


def with_l1_norm(task: Task, plan: Plan, options: Options) -> Evidence:
    runs = []
    for solver in plan.solvers:
        route = _Route(task, solver, plan, options)
        runs += [route.run(name) for name in plan.of(task)]
    evidence = evidence_of(runs, options, lambda certificate: _delivered(task, certificate))
    if (certificate := evidence.certificate) is None:
        return evidence
    prices = prices_of(task, certificate.constraint_multipliers)
    return replace(evidence, support=support.classify(task, certificate), prices=prices)


def _delivered(task: Task, certificate: Certificate) -> Certificate:
    """With exact zeros in the multipliers too, and the middle b, if that still certifies."""
    for solution in (certificate.solution.but(multipliers=snapped(task, certificate)), certificate.solution):
        if (found := certify_mended(task, solution, certificate.tol, intercept="middle")).holds:
            return found
    return certificate


class _Route:
    """One solver's runs. Each tries the working set that the main primal found, and then the whole task."""

    def __init__(self, task: Task, solver: str, plan: Plan, options: Options) -> None:
        self.task, self.solver, self.plan, self.options = task, solver, plan, options
        self.main = main_primal(task.loss.name, hard=task.hard).name
        self.sets, self.searched = [WorkingSet.whole(task)], []
        self.runs: dict[str, ConicRun] = {}
        if options.reduce or (options.reduce is None and not (plan.from_defaults and plan.small)):
            chosen, run = working_set.search(task, self.main, solver, options)
            self.sets = self.sets if chosen.is_whole else [chosen, *self.sets]
            self.searched = [] if run is None else [ConicRun(**vars(run))]

    def run(self, name: str) -> ConicRun:
        if name not in self.runs:
            tried = list(self.searched) if name == self.main else []
            for chosen in self.sets:
                if not any(run.holds for run in tried):
                    tried.append(self._on(chosen, name))
            self.runs[name] = _best(tried)
        return self.runs[name]

    def _on(self, chosen: WorkingSet, name: str) -> ConicRun:
        posed = Posed(chosen.design(), self.task)
        run, solution, _ = posed.run(name, self.solver, self.plan, self.options, rows=chosen.row_count)
        if solution is None:
            return replace(run, proof=None)
        if not FORMULATIONS[name].has_multipliers and (lender := self.run(self.main).certificate) is not None:
            solution = solution.but(
                multipliers=lender.multipliers, constraint_multipliers=lender.constraint_multipliers
            )
        return replace(run, certificate=working_set.with_exact_zeros(self.task, solution, self.options.tol))


def _best(tried: Sequence[ConicRun]) -> ConicRun:
    """With every attempt. Of equals it is the last, which saw the most."""
    best = min(reversed(tried), key=lambda run: (not run.holds, run.gap))
    return best.after(attempt for run in tried for attempt in run.attempts)
