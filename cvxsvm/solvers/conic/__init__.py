"""Any convex CVXPY problem under any solver, tried until the verifier accepts its answer."""
