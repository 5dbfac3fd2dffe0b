"""The memory commands: collections of text that skills retrieve passages from."""

import json
from collections.abc import Awaitable, Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from engine.refusal import Refused
from engine.suggest import suggest_or_list
from skillrelay.commands.start import Config, refuse, refusing, say, settings_for, with_store

if TYPE_CHECKING:
    from state.memory import Memory

SUFFIXES = (".md", ".markdown", ".txt")
FILE_BYTES = 1_000_000
TOTAL_BYTES = 60_000_000

T = TypeVar("T")
Collection = Annotated[str, typer.Argument(metavar="COLLECTION", help="The collection's name.")]

app = typer.Typer(help="Keep text that skills retrieve passages from.", no_args_is_help=True)


@app.command()
def add(
    collection: Collection,
    paths: Annotated[list[Path], typer.Argument(metavar="PATH", help="Files or folders.")],
    replace: Annotated[
        bool, typer.Option("--replace", help="Replace sources of the same name.")
    ] = False,
    config: Config = None,
) -> None:
    """Add text and Markdown files. Nothing is added if one of them is refused."""
    with refusing():
        texts = _read(paths)
    stored = _using(config, lambda memory: memory.add(collection, texts, replace=replace))
    for source in texts:
        done = _count(len(stored[source]), "passage") if source in stored else "unchanged"
        say(f"{source}: {done}")


@app.command("list")
def list_(
    collection: Annotated[
        str | None, typer.Argument(metavar="COLLECTION", help="List this one's sources.")
    ] = None,
    config: Config = None,
) -> None:
    """List the collections, or the sources in one."""

    async def lines(memory: "Memory") -> list[str]:
        if collection is None:
            found = await memory.collections()
            return [f"{name}: {_count(n, 'source')}" for name, n in found.items()]
        sources = await memory.sources(collection)
        return [f"{name}: {_count(len(found), 'passage')}" for name, found in sources.items()]

    none = "There are no collections. Make one: skillrelay memory add COLLECTION PATH"
    say("\n".join(_using(config, lines, collection)) or none)


@app.command()
def search(
    collection: Collection,
    words: Annotated[list[str], typer.Argument(metavar="WORD", help="What to look for.")],
    limit: Annotated[int, typer.Option(min=1, max=50, help="The most passages.")] = 5,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON array.")] = False,
    config: Config = None,
) -> None:
    """Print the passages that a skill would get for these words, best first."""
    query = " ".join(words)
    found = _using(config, lambda memory: memory.search(collection, query, limit), collection)
    if as_json:
        print(json.dumps(found, indent=2))
    else:
        shown = (f"[{p['source']}] {p['heading']}".strip() + f"\n{p['text']}" for p in found)
        say("\n\n".join(shown) or "No passage has any of these words.")


@app.command()
def remove(
    collection: Collection,
    source: Annotated[
        str | None, typer.Argument(metavar="SOURCE", help="As `memory list` names it.")
    ] = None,
    everything: Annotated[bool, typer.Option("--all", help="The whole collection.")] = False,
    config: Config = None,
) -> None:
    """Remove one source, or a whole collection."""
    if everything == (source is not None):
        refuse("Name one source, or give --all to remove the whole collection.")
    if not _using(config, lambda memory: memory.remove(collection, source), collection):
        refuse(f'{collection} has no source "{source}". See: skillrelay memory list {collection}')
    say(f"Removed {source or collection}.")


def _using(
    config: Path | None, act: Callable[["Memory"], Awaitable[T]], existing: str | None = None
) -> T:
    """`existing` names a collection that has to be there."""
    from state.memory import Memory

    async def checked(memory: Memory) -> T:
        if existing is not None and existing not in (names := await memory.collections()):
            hint = suggest_or_list(existing, names) or " Make it with: skillrelay memory add"
            raise Refused(f'There is no collection "{existing}".{hint}')
        return await act(memory)

    return with_store(settings_for(config), lambda store: checked(Memory(store.redis)))


def _read(paths: list[Path]) -> dict[str, str]:
    """The texts, by source."""
    files: dict[str, Path] = {}
    for path in paths:
        found = dict(_files(path))
        if not found:
            raise Refused(f"{path} has no text in a {', '.join(SUFFIXES)} file. Check the path.")
        for source, file in found.items():
            if not files.setdefault(source, file).samefile(file):
                raise Refused(
                    f'{files[source]} and {file} would both be "{source}". '
                    "Add a folder that holds both, or rename one."
                )
    if sum(file.stat().st_size for file in files.values()) > TOTAL_BYTES:
        raise Refused(f"These files come to over {TOTAL_BYTES:,} bytes. Add fewer.")
    return {source: _text(file) for source, file in files.items()}


def _files(path: Path) -> Iterator[tuple[str, Path]]:
    if not path.is_dir():
        path.stat()  # says why, if it is not there
        if not _is_text(path):
            raise Refused(f"{path} is not a {', '.join(SUFFIXES)} file. Save its text as one.")
        yield path.name, path
        return
    for file in sorted(path.rglob("*")):
        below = file.relative_to(path)
        is_skipped = any(part.startswith(".") or part == "node_modules" for part in below.parts)
        # A link could bring in a file from outside the folder.
        if not (is_skipped or file.is_symlink()) and _is_text(file) and file.stat().st_size:
            yield (path.resolve().name / below).as_posix(), file


def _is_text(file: Path) -> bool:
    return file.suffix.lower() in SUFFIXES and file.is_file()


def _text(file: Path) -> str:
    if file.stat().st_size > FILE_BYTES:
        raise Refused(f"{file} is over {FILE_BYTES:,} bytes. Split it.")
    try:
        text = file.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise Refused(f"{file} is not UTF-8 text. Save it as UTF-8.") from None
    if "\0" in text:
        raise Refused(f"{file} holds NUL characters, as UTF-16 does. Save it as UTF-8.")
    if not text.strip():
        raise Refused(f"{file} is empty. Fill it in, or leave it out.")
    return text


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
