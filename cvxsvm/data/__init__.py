"""The data and kernel module that every formulation, solver and check shares."""
