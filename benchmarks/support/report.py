"""Prints figures beside their aims."""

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


def figure(label, value, unit, at_most=None, nearer=None):
    """`nearer` is an aim on the way to `at_most`."""
    aims = (aim for aim in (nearer, at_most) if aim is not None)
    verdict = "".join(
        f"  aim, at most {aim:.3g}: {'met' if value <= aim else 'MISSED'}" for aim in aims
    )
    print(f"  {label:<52}{value:10.3f} {unit}{verdict}", flush=True)
