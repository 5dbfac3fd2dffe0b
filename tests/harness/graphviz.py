import os
import shutil

import pytest

needs_graphviz = pytest.mark.skipif(
    not (shutil.which("dot") or os.environ.get("CI")), reason="Graphviz's dot is not on PATH"
)
