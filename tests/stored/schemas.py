"""The JSON Schema of every stored model, with its defaults and without its wording.

    python -m tests.stored.schemas

writes this version's format-N-schema.json.
"""

import json
from hashlib import sha256

from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema

from bots.delivery.progress import Progress
from bots.delivery.sending import Shown
from bots.slack.modals import Origin
from bots.teams.directory import Address
from engine.conversation import Entry
from engine.machine.effects import Edit, Post, Record, Work
from engine.machine.questions.model import Standing
from engine.machine.run import Run
from engine.skills.model import Skill
from state.runs import packing
from state.workers.scheduler import _Mark
from tests.stored.released import write

STORED = {
    "run": Run,
    "skill": Skill,
    "work": Work,
    "post": Post,
    "edit": Edit,
    "record": Record,
    "entry": Entry,
    "standing": Standing,
    "copy": Shown,
    "progress": Progress,
    "schedule": _Mark,
    "teams address": Address,
    "slack form": Origin,
}


class _WithEveryDefault(GenerateJsonSchema):
    def get_default_value(self, schema):
        factory = schema.get("default_factory")
        return factory() if factory else super().get_default_value(schema)


def _bare(schema):
    if isinstance(schema, list):
        return [_bare(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    bare = {}
    for key in schema.keys() - {"title", "description", "examples"}:
        if key in ("properties", "$defs"):
            bare[key] = {name: _bare(each) for name, each in schema[key].items()}
        elif key == "required":
            bare[key] = sorted(schema[key])
        else:
            bare[key] = schema[key] if key in ("default", "const") else _bare(schema[key])
    return bare


def _lines(value, depth, indent=""):
    """JSON that opens objects for `depth` levels, and their `properties` for one more."""
    if not (depth > 0 and value and isinstance(value, dict)):
        return json.dumps(value, sort_keys=True, ensure_ascii=False)
    inner = indent + "  "
    items = [
        f"{inner}{json.dumps(key)}: {_lines(each, 1 if key == 'properties' else depth - 1, inner)}"
        for key, each in sorted(value.items())
    ]
    return "{\n" + ",\n".join(items) + f"\n{indent}}}"


def schemas(stored=STORED):
    adapters = [(name, "validation", TypeAdapter(model)) for name, model in stored.items()]
    roots, shared = TypeAdapter.json_schemas(adapters, schema_generator=_WithEveryDefault)
    properties = {name: schema for (name, _), schema in roots.items()}
    # Not a model, but what is packed can be read only with the same bytes.
    properties["vocabulary"] = {"const": sha256(packing.VOCABULARY).hexdigest()}
    return _lines(_bare(shared | {"properties": properties}), 3)


if __name__ == "__main__":
    write("-schema.json", schemas())
