"""The verifier in exact arithmetic. To trust an exact answer, read ``task``, ``proof`` and ``convexity``.

The other files apply those to a float model, to an answer from elsewhere, and to separability.
"""
