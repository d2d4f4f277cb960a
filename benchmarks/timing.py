"""Timing and tables, shared by the benchmarks."""

import statistics
import time


def timed(work, budget=2.0, most=9):
    """The median time and the last result. The first call is a warm-up unless it alone uses up the budget."""
    times = []
    while len(times) <= most and (len(times) < 2 or sum(times) < budget):
        started = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - started)
        if times[0] > 2 * budget:
            return times[0], result
    return statistics.median(times[1:]), result


def print_row(cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_table(headers, rows):
    """Markdown, printed row by row as ``rows`` yields them."""
    print_row(headers)
    print("|" + "---|" * len(headers))
    for row in rows:
        print_row(row)
    print()
