"""The route through CVXPY: one call, the retries, and the task as the solver sees it."""
