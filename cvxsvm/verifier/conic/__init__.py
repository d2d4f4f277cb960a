"""Certificates for any convex problem, from its conic form and from the problem as it was written."""
