"""Print the tables of docs/performance.md: all of them, or those named."""

import sys

from benchmarks import everything, fits, models, own_models, proofs, scale, sweeps
from benchmarks.timing import compile_loops

TABLES = {
    table.__name__: table
    for table in (
        *(fits.small, fits.kernel, fits.linear, fits.classes),
        *(fits.small_unseen, fits.kernel_unseen, fits.linear_unseen, fits.classes_unseen),
        *(scale.verify, fits.predict, sweeps.tune, sweeps.path),
        *(fits.precomputed, models.kernel_models, models.linear_models),
        *(scale.large, scale.other_losses, scale.startup, scale.reading, everything.everything),
        *(own_models.own_models, proofs.exact),
    )
}

if unknown := set(sys.argv[1:]) - TABLES.keys():
    sys.exit(f"There is no table {unknown.pop()!r}; choose from {', '.join(TABLES)}.")
compile_loops()
for name in sys.argv[1:] or TABLES:
    print(f"## {name}\n", flush=True)
    TABLES[name]()
