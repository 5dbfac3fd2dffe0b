"""The command line, settings and wiring."""

import sys
from pathlib import Path

_PACKAGE = Path(__file__).parent
#: Holds engine, state, bots and skills. A wheel keeps them inside this package.
ROOT = _PACKAGE / "_app" if (_PACKAGE / "_app").is_dir() else _PACKAGE.parent
# First, so that a state.py in the working directory or in another distribution cannot hide ours.
sys.path.insert(0, str(ROOT))
