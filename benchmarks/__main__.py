"""`python -m benchmarks [NAME...]` runs the named benchmarks, or all but the long ones."""

import argparse
import asyncio
import importlib
import os
import pkgutil
import platform

import benchmarks
from tests.harness.machine import clean_environment

_NOT_BENCHMARKS = {"__main__", "support"}
_ONLY_BY_NAME = {"crashes", "random_runs"}


def available():
    names = {found.name for found in pkgutil.iter_modules(benchmarks.__path__)} - _NOT_BENCHMARKS
    modules = {name: importlib.import_module(f"benchmarks.{name}") for name in sorted(names)}
    return {name: module for name, module in modules.items() if hasattr(module, "measure")}


def main():
    modules = available()
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(modules))
    names = parser.parse_args().names or [name for name in modules if name not in _ONLY_BY_NAME]
    for name in names:
        if name not in modules:
            parser.error(f"There is no benchmark {name}. Choose from: {', '.join(modules)}.")
    clean_environment()
    print(f"{platform.system()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    for name in names:
        print(f"\n{name}: {modules[name].__doc__.splitlines()[0]}", flush=True)
        before = os.getloadavg()[0]
        asyncio.run(modules[name].measure())
        print(f"  load average {before:.2f} before, {os.getloadavg()[0]:.2f} after")


if __name__ == "__main__":
    main()
