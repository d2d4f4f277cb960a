"""The native engine's answer, which a CVXPY solver's run consults only if it must."""

from collections.abc import Callable
from functools import cached_property

from cvxsvm.solvers.run import Run
from cvxsvm.verifier import Certificate


class Guess:
    def __init__(self, find: Callable[[], Run]) -> None:
        self._find, self.consulted = find, False

    @cached_property
    def run(self) -> Run:
        return self._find()

    @property
    def certificate(self) -> Certificate:
        assert self.run.certificate is not None
        return self.run.certificate

    def consult(self) -> Certificate:
        """Its certificate, for a use that the output must own up to."""
        self.consulted = True
        return self.certificate
