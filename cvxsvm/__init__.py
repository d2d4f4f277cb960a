"""Support vector machines that prove their answers."""

import lazy_loader

__version__ = "0.1.0"

# The names in __init__.pyi are imported on first use, so that `cvxsvm --help` and prediction load no solver.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
