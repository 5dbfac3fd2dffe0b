"""No stored model changes while its format stays the same."""

from hashlib import sha256

import pytest
from pydantic import Field, TypeAdapter, create_model

from state import keys
from state.runs import formats
from state.runs.formats import Shape
from tests.stored.released import ENDINGS, RELEASED, file
from tests.stored.schemas import STORED, schemas


def test_the_stored_models_are_those_of_this_format():
    remedy = "Run `python -m tests.stored.schemas`."
    if keys.FORMAT in RELEASED:
        remedy = f"Format {keys.FORMAT} is released, so raise FORMAT in state/keys.py. {remedy}"
    path = file(keys.FORMAT, "-schema.json")
    assert path.exists(), remedy
    assert schemas().splitlines() == path.read_text(encoding="utf-8").splitlines(), (
        f"A stored model has changed. {remedy} If what is already stored would now read "
        "differently, add an upgrade in state/runs/formats.py."
    )


@pytest.mark.parametrize("format", sorted({*RELEASED, *range(1, keys.FORMAT)}))
def test_a_released_format_keeps_its_files(format):
    text = "".join(file(format, ending).read_text(encoding="utf-8") for ending in ENDINGS)
    assert sha256(text.encode()).hexdigest() == RELEASED[format], "Put the files back as they were."


def test_every_upgrade_is_of_a_stored_shape_and_to_a_format_that_exists():
    assert formats.UPGRADES.keys() <= STORED.keys()
    assert all(1 < to <= keys.FORMAT for each in formats.UPGRADES.values() for to in each)


def test_a_schema_shows_fields_and_defaults_but_no_wording():
    def of(doc="One.", **fields):
        return schemas({"thing": create_model("Thing", __doc__=doc, **fields)})

    plain = of(title=(list, Field(default_factory=list)))
    assert of("Two.", title=(list, Field(default_factory=list, description="Two."))) == plain
    assert of(title=(list, Field(default_factory=lambda: [1]))) != plain
    assert of(description=(list, Field(default_factory=list))) != plain


def test_a_note_of_a_newer_format_is_left_untouched():
    with pytest.raises(keys.NewerFormat):
        Shape("note", TypeAdapter(dict)).read(f'{{"format":{keys.FORMAT + 1},"new":5}}')
