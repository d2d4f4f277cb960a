"""Searches in exact arithmetic. What they find goes to ``verifier.exact``."""
