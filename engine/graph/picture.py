"""Pictures of a graph, drawn by Graphviz's dot program."""

import asyncio
import shutil
from asyncio.subprocess import PIPE

from engine.graph.dot import to_dot
from engine.graph.model import Graph
from engine.refusal import Refused

SECONDS = 20
#: In inches. A larger graph is scaled down, which bounds the memory that drawing takes.
_OPTIONS = {"svg": (), "pdf": (), "png": ("-Gdpi=144", "-Gsize=24,60")}


def can_draw() -> bool:
    return shutil.which("dot") is not None


async def draw(graph: Graph, kind: str, seconds: float = SECONDS) -> bytes:
    """`kind` is svg, png or pdf."""
    if not can_draw():
        raise Refused(
            f"{kind.upper()} needs Graphviz, and its dot program is not on PATH. "
            "Install the graphviz package, or use the mermaid or dot format."
        )
    dot = await asyncio.create_subprocess_exec(
        "dot", f"-T{kind}", *_OPTIONS[kind], stdin=PIPE, stdout=PIPE, stderr=PIPE
    )
    try:
        async with asyncio.timeout(seconds):
            picture, said = await dot.communicate(to_dot(graph).encode())
    except TimeoutError:
        raise Refused(f"Graphviz took over {seconds:g} seconds. Use the mermaid format.") from None
    finally:
        if dot.returncode is None:
            dot.kill()
            await dot.wait()
    if dot.returncode or not picture:
        reason = " ".join(said.decode(errors="replace").split())[:300] or "no reason given"
        raise Refused(f"Graphviz drew nothing ({reason}). Use the mermaid format.")
    return picture
