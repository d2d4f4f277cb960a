"""The data and the kernel in exact arithmetic, on python-flint.

Vectors are NumPy arrays of ``fmpq``, which refuses to mix with floats. So nothing here is rounded by accident.
"""
