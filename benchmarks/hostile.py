"""The hunt for a false verdict: hostile problems, each answer judged from outside in independent arithmetic.

python -m benchmarks.hostile [COUNT [SOLVER ...]]
"""

import sys
from collections import Counter

from joblib import Parallel, delayed

from benchmarks.hunt import audits, constraints, fits, interfaces, losses, meetings, programs, proofs, together
from benchmarks.timing import print_table

# Each family's judge, how many of its problems go with 100 small ones, and whether the solver matters to it.
FAMILIES = {
    "small": (fits.small, 100, True),
    "composed kernels": (fits.composed, 20, True),
    "rounded kernels": (fits.rounded, 10, True),
    "large": (fits.large, 2, True),
    "crowded margins": (fits.crowded, 2, True),
    "other losses": (losses.small, 60, True),
    "other losses, large": (losses.large, 2, True),
    "tasks together": (together.classes, 25, False),
    "tasks together, other losses": (together.other_losses, 25, False),
    "small, exact": (proofs.small, 100, False),
    "composed kernels, exact": (proofs.composed, 20, False),
    "other losses, exact": (proofs.other_losses, 60, False),
    "scaled, exact": (meetings.scaled_exact, 10, False),
    "verify and compare": (interfaces.verify, 30, False),
    "command line": (interfaces.command_line, 60, False),
    "estimators": (interfaces.estimators, 42, False),
    "path": (interfaces.path, 20, False),
    "tune": (interfaces.tune, 16, False),
    "features together": (meetings.features, 54, False),
    "constraints": (constraints.constrained, 8, False),
    "convex problems": (programs.program, 20, False),
    "audits of arrays": (audits.arrays, 30, False),
    "audits of estimators": (audits.estimators, 2, False),
    "after the fit": (fits.handled, 1, False),
}
HONEST = ["verified", "not separable", "beyond float64", "inconclusive", "failed"]


def outcome(family, seed, solver):
    """One of HONEST, or else the kind of fault."""
    try:
        return FAMILIES[family][0](seed, solver)
    except fits.Fault as fault:
        return str(fault)
    except Exception as error:
        return f"a crash with {type(error).__name__}"


def row(family, solver, count):
    outcomes = Parallel(-1)(delayed(outcome)(family, seed, solver) for seed in range(count))
    counts = Counter(outcomes)
    for fault in counts.keys() - set(HONEST):
        seeds = [seed for seed, each in enumerate(outcomes) if each == fault]
        print(f"{family}, {solver}: {fault}, {len(seeds)} times; seeds {seeds[:10]}", file=sys.stderr)
    honest = [counts[name] for name in HONEST]
    return [family, solver if FAMILIES[family][2] else "", count, *honest, count - sum(honest)]


def main(count=5000, solvers=("native", "clarabel", "osqp")):
    rows = (
        row(family, solver, max(count * share // 100, 1))
        for family, (_, share, by_solver) in FAMILIES.items()
        for solver in (solvers if by_solver else ["native"])
    )
    print_table(["Problems", "Solver", "Count", *map(str.capitalize, HONEST), "Faults"], rows)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:2]), *([sys.argv[2:]] if sys.argv[2:] else []))
