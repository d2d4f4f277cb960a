"""The verifier. It sees the data and plain arrays, and imports no formulation and no solver.

Only this package makes a certificate, a check or a verdict, and none of them is changed afterwards.
"""

from cvxsvm.verifier.certificate import Certificate
from cvxsvm.verifier.certifying import certify, certify_mended
from cvxsvm.verifier.check import Check, Condition
from cvxsvm.verifier.verdict import VERIFIED, worst_verdict

__all__ = ["VERIFIED", "Certificate", "Check", "Condition", "certify", "certify_mended", "worst_verdict"]
