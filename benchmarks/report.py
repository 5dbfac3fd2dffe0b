"""Prints a set of times as one line."""

import math


def times(label, seconds, **aims):
    """`aims` are in milliseconds, as in `p99=100`."""
    ordered = sorted(1000 * value for value in seconds)
    shares = {"median": 0.5, "p99": 0.99, "max": 1}
    figures = {name: ordered[math.ceil(share * len(ordered)) - 1] for name, share in shares.items()}
    columns = [f"{name} {value:7.1f} ms" for name, value in figures.items()]
    for name, aim in aims.items():
        columns.append(f"aim, {name} under {aim} ms: {'met' if figures[name] < aim else 'MISSED'}")
    print(f"  {label:<36}", *columns, sep="  ", flush=True)
