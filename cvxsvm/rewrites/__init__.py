"""Changes that leave a task's optimum the same and make it easier to solve.

Each holds what it made, and has a ``restore`` that takes a solution of that back to the terms of what it was given.
"""
