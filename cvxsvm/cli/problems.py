"""List the bundled problems, or show one with its known answer."""

from argparse import ArgumentParser, Namespace

from cvxsvm.cli import arguments as shared
from cvxsvm.cli import streams
from cvxsvm.cli.job import present


def declare(parser: ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", nargs="?", help="print the TOML file of this one")
    shared.output(parser, pictures=False)


def run(arguments: Namespace) -> int:
    from cvxsvm.workflows.listing import list_problems

    listed = list_problems(arguments.name)
    if arguments.name and not arguments.json:
        streams.write(listed.problems[0].path.read_bytes())
    else:
        present(listed, arguments)
    return 0
