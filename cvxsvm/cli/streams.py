"""Standard output and standard error, which may be closed, full, or in an encoding that lacks our symbols."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from cvxsvm.errors import InputError
from cvxsvm.report.page import visible
from cvxsvm.report.spelling import SPELL_OUT


def prepare() -> None:
    for name, descriptor, mode in (("stdout", 1, os.O_RDONLY), ("stderr", 2, os.O_WRONLY)):
        if getattr(sys, name) is None:  # Closed. Its number must not go to one of our files, and output must fail.
            os.dup2(os.open(os.devnull, mode), descriptor)
            setattr(sys, name, os.fdopen(descriptor, "w", closefd=False))
        if hasattr(stream := getattr(sys, name), "reconfigure"):
            stream.reconfigure(errors=SPELL_OUT)


def write(content: str | bytes) -> None:
    """To standard output, at once."""
    try:
        if isinstance(content, str):
            sys.stdout.write(content)
        else:
            sys.stdout.buffer.write(content)
        sys.stdout.flush()
    except OSError as error:
        _discard(sys.stdout.fileno())  # Python flushes once more at exit.
        if isinstance(error, BrokenPipeError):
            raise
        raise InputError(f"Cannot write to standard output: {error.strerror or error}.") from None


def tell(text: str) -> None:
    """To standard error. If that fails, there is nowhere left to say so."""
    try:
        sys.stderr.write(text)
        sys.stderr.flush()
    except OSError:
        _discard(sys.stderr.fileno())


def complain(message: str) -> None:
    tell(f"cvxsvm: {visible(message)}\n")


def _discard(descriptor: int) -> None:
    sink = os.open(os.devnull, os.O_WRONLY)
    os.dup2(sink, descriptor)
    os.close(sink)


@contextmanager
def silenced() -> Iterator[None]:
    """Some solvers print even when asked not to, straight to the file descriptor."""
    sys.stdout.flush()
    kept = os.dup(1)
    _discard(1)
    try:
        yield
    finally:
        with suppress(OSError):
            sys.stdout.flush()
        if os.name == "posix":
            import ctypes

            ctypes.CDLL(None).fflush(None)  # C's own buffer would otherwise reach the real output at exit.
        os.dup2(kept, 1)
        os.close(kept)
