"""List the installed solvers, and test each."""

from argparse import ArgumentParser, Namespace

from cvxsvm.cli import arguments as shared
from cvxsvm.cli.job import Job


def declare(parser: ArgumentParser) -> None:
    shared.output(parser, pictures=False)


def run(arguments: Namespace) -> int:
    from cvxsvm.workflows.listing import list_solvers

    return Job(arguments).run(list_solvers)
