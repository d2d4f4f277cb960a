"""The command line. Nothing heavy is imported until a command runs."""

import argparse
import sys
from collections.abc import Sequence
from typing import Any, NoReturn

from cvxsvm import __version__
from cvxsvm.cli import audit, benchmark, compare, export, path, predict, problems, solve, solvers, streams, tune, verify
from cvxsvm.errors import InputError

_COMMANDS = (verify, compare, benchmark, solve, predict, audit, path, tune, export, solvers, problems)
BAD_INPUT, INTERRUPTED, BROKEN_PIPE = 2, 130, 141  # The last two are the shell's numbers for those signals.


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message[0].upper()}{message[1:]}; see `{self.prog} --help`.")

    def print_help(self, file: Any = None) -> None:
        streams.write(self.format_help())  # argparse would pass over a failure to write it.


def _parser() -> _Parser:
    parser = _Parser(
        prog="cvxsvm",
        suggest_on_error=True,
        description="Support vector machines that prove their answers.",
        epilog="Exit status: 0 verified, 1 not verified, 2 bad input. To begin, try: cvxsvm verify three-points. "
        "To fit and test a table, try: cvxsvm solve train.csv --scale standard --test test.csv --save my.model",
    )
    parser.add_argument("--version", action="version", version=f"cvxsvm {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in _COMMANDS:
        name = module.__name__.rpartition(".")[2]
        command = commands.add_parser(
            name, help=module.__doc__, description=module.__doc__, allow_abbrev=False, suggest_on_error=True
        )
        module.declare(command)
        command.set_defaults(run=module.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv) or ["--help"]
    streams.prepare()
    try:
        try:
            arguments = _parser().parse_args(words)
            arguments.words = words
            return arguments.run(arguments)
        finally:
            streams.write("")  # A fault in what is still buffered, the help included, must show here and not at exit.
            streams.tell("")
    except InputError as error:
        streams.complain(str(error))
        return BAD_INPUT
    except MemoryError:
        streams.complain("This job needs more memory than the machine has.")
        return BAD_INPUT
    except KeyboardInterrupt:
        streams.complain("interrupted")
        return INTERRUPTED
    except BrokenPipeError:  # The reader, such as `head`, has all that it wants.
        return BROKEN_PIPE
