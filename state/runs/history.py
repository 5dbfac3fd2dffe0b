"""A run's history in its stream: one packed entry with the records of each commit.

An entry is packed against those before it in its chain, which are the ones that the same process
wrote. So writing reads nothing, and a process that remembers nothing of a run begins a new chain.
"""

import zlib
from collections import OrderedDict
from collections.abc import Sequence
from typing import NamedTuple, cast

from pydantic import TypeAdapter
from redis.asyncio import Redis

from engine.machine.effects import Record
from engine.machine.run import Run
from state import keys
from state.commit.change import Change
from state.runs import packing
from state.runs.formats import Shape

#: A record's place in its history: its question's number, and its own.
Position = tuple[int, int]
#: Each is an id, which is its last record's position, and its fields.
Entries = Sequence[tuple[str, dict[str, str]]]

_RECORD = Shape("record", TypeAdapter(Record))
#: Of text, after which a chain ends. Reading any entry takes unpacking its chain up to there.
_CHAIN_BYTES = 256_000
_BYTES_CACHED = 8_000_000


def position(id: str) -> Position:
    question, number = id.split("-")
    return int(question), int(number)


class Chain(NamedTuple):
    #: The id of its first entry.
    name: str
    #: The end of its text, and the size of all of it.
    window: bytes = packing.VOCABULARY
    size: int = 0
    #: The run's version at which adding to it was last a conflict.
    refused_at: int | None = None

    def plus(self, text: bytes) -> "Chain":
        return Chain(self.name, (self.window + text)[-packing.WINDOW :], self.size + len(text))

    @property
    def checksum(self) -> str:
        return str(zlib.crc32(self.window))


class Writer:
    """Remembers its chain in each of the live runs that this process has written to last."""

    def __init__(self) -> None:
        self._chains: OrderedDict[str, Chain] = OrderedDict()
        self._bytes = 0

    def write(
        self, change: Change, run: Run, version: int, records: Sequence[Record]
    ) -> Chain | None:
        """Adds the records to the change. Returns what to `keep` once that is committed."""
        chain = self._chains.get(run.id) if version else None
        if not records:
            return chain
        if chain and (chain.size >= _CHAIN_BYTES or chain.refused_at == version):
            chain = None
        if chain:
            # Redis may have lost a commit, or applied one whose reply was lost.
            change.expect("HGET", keys.chains(run.id), chain.name, to_be=chain.checksum)
        id = f"{records[-1].question}-{records[-1].number}"
        text = "".join(f"{record.model_dump_json()}\n" for record in records).encode()
        chain = chain or Chain(id)
        fields = ("chain", chain.name, "packed", packing.pack(text, chain.window))
        change.add("XADD", keys.history(run.id), id, "format", keys.FORMAT, *fields)
        if run.ended:
            change.add("DEL", keys.chains(run.id))
            return None
        chain = chain.plus(text)
        change.add("HSET", keys.chains(run.id), chain.name, chain.checksum)
        return chain

    def keep(self, run_id: str, chain: Chain | None) -> None:
        self._drop(run_id)
        if chain:
            self._chains[run_id] = chain
            self._bytes += len(chain.window)
        while self._bytes > _BYTES_CACHED:
            self._drop(next(iter(self._chains)))

    def refused(self, run_id: str, version: int) -> None:
        """If the next try finds the same version, no other commit explains the conflict."""
        if chain := self._chains.get(run_id):
            self._chains[run_id] = chain._replace(refused_at=version)

    def _drop(self, run_id: str) -> None:
        if chain := self._chains.pop(run_id, None):
            self._bytes -= len(chain.window)


class Reader:
    """To be given each chain's entries from its first, in order, in as many pages as suits."""

    def __init__(self) -> None:
        self._chains: dict[str, Chain] = {}

    def records(self, entries: Entries) -> list[Record]:
        return [
            _RECORD.read(line, fields["format"])
            for _, fields in entries
            for line in self.lines(fields)
        ]

    def lines(self, fields: dict[str, str]) -> list[str]:
        """The JSON of each record in an entry."""
        keys.check_format(fields["format"])
        if "json" in fields:  # Format 1 has a plain entry for each record.
            return [fields["json"]]
        chain = self._chains.get(fields["chain"]) or Chain(fields["chain"])
        text = packing.unpack(fields["packed"], chain.window)
        self._chains[chain.name] = chain.plus(text)
        return text.decode().split("\n")[:-1]


async def read(redis: Redis, run_id: str, question: int | None = None) -> list[Record]:
    """The run's records, or only those from the asking of one question to the next."""
    key, reader = keys.history(run_id), Reader()
    if question is None:
        return reader.records(cast(Entries, await redis.xrange(key)))
    async with redis.pipeline() as pipe:
        # Its last records can be in the entry that asks the next question.
        pipe.xrange(key, str(question), str(question))
        pipe.xrange(key, str(question + 1), count=1)
        entries = [entry for found in await pipe.execute() for entry in found]
    chains = {fields["chain"] for _, fields in entries if "chain" in fields}
    if begun_earlier := chains - {id for id, _ in entries}:
        first = min(begun_earlier, key=position)
        earlier = cast(Entries, await redis.xrange(key, first, f"({entries[0][0]}"))
        if not earlier:  # The run has just been removed.
            return []
        for _, fields in earlier:
            if fields.get("chain") in chains:
                reader.lines(fields)
    return [record for record in reader.records(entries) if record.question == question]
