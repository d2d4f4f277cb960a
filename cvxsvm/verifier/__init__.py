"""The verifier. It sees the data and plain arrays, and imports no formulation and no solver."""

from cvxsvm.verifier.certificate import Certificate, certify
from cvxsvm.verifier.check import FAILED, INCONCLUSIVE, VERIFIED, Check, worst_verdict

__all__ = ["FAILED", "INCONCLUSIVE", "VERIFIED", "Certificate", "Check", "certify", "worst_verdict"]
