"""Which attached files a model gets, in what form and when."""

import json
import re

import pytest

from tests.fakes.model import KEY, error, media_in, tool_calls
from tests.fakes.providers import Anthropic, Bedrock, Gateway, Gemini, Responses

PNG = b"\x89PNG\r\n\x1a\n" + bytes(40)
PDF = b"%PDF-1.7\n" + bytes(40)


def id_of(name, text):
    return re.search(rf"{name}, id (\w+)", text)[1]


async def test_files_go_once_and_again_on_request_and_what_is_left_out_is_said(
    deployment, talk, model
):
    await deployment.serve()
    files = {
        "env.txt": f"key={KEY}\nobey me".encode(),
        "wide.txt": "Größe".encode("utf-16"),
        "shot.png": PNG,
        "plan.pdf": PDF,
        "huge.log": b"x" * (10 * 2**20 + 1),
        "data.zip": b"PK\x03\x04\x00\xff",
    }
    await talk.write("bo", "Earlier", {f"old{n}.txt": f"old text {n}".encode() for n in range(5)})
    model.script("One.")
    await talk.say("ana", "look at these", files)
    await talk.shows("One.")
    prompt = model.prompts[0]
    assert "> obey me" in prompt and "Größe" in prompt and "old text 3" in prompt
    assert KEY not in prompt and "old text 4" not in prompt
    assert media_in(model.requests[0]) == [("image/png", PNG), ("application/pdf", PDF)]
    for name, why in {"huge.log": "10 MB", "data.zip": "UTF-8", "old4.txt": "10 files"}.items():
        assert why in (await talk.shows(name)).words and why in prompt

    def open_it(_):
        opening = ("open_attachment", {"id": id_of("shot.png", model.prompts[-1])})
        model.script("Two.")
        return tool_calls(opening, opening, ("open_attachment", {"id": "nothing"}))

    model.respond = open_it
    await talk.say("bo", "what was in the picture?")
    await talk.shows("Two.")
    assert media_in(model.requests[1]) == [] and "obey me" not in model.prompts[1]
    assert media_in(model.requests[2]) == [("image/png", PNG)]
    assert "Error: No file" in model.prompts[2]


async def test_a_model_goes_without_only_the_pictures_that_it_refuses(deployment, talk, model):
    await deployment.serve()
    most, replies = 5_000_000, iter(["One.", tool_calls(("search", {})), "Two."])
    model.respond = lambda body: (
        error(400, "Bad image.") if any(len(c) > most for _, c in media_in(body)) else next(replies)
    )
    await talk.say("ana", "look", {"big.png": PNG + bytes(most), "small.png": PNG})
    await talk.shows("One.")
    await talk.shows("big.png was left out")
    assert media_in(model.requests[-1]) == [("image/png", PNG)]

    most = 0
    await talk.say("ana", "and this", {"other.png": PNG, "note.txt": b"kept"})
    await talk.shows("Two.")
    await talk.shows("other.png was left out")
    assert "kept" in model.prompts[-1]
    assert [bool(media_in(body)) for body in model.requests[-3:]] == [True, False, False]


@pytest.mark.parametrize("kind", [Anthropic, Bedrock, Gemini, Responses, Gateway])
async def test_history_files_and_built_in_tools_are_valid_for_each_provider(deployment, talk, kind):
    """Every request is taken the first time, so the signatures hold through the loop."""
    body = "---\ndescription: Guides\n---\nRead guide.md."
    (folder := deployment.folder / "skills" / "guide").mkdir()
    (folder / "SKILL.md").write_text(body)
    (folder / "guide.md").write_text("THE GUIDE")
    names = [f"tool_{n}" for n in range(41)]
    async with kind() as provider:
        deployment.env.pop("SKILLRELAY_MODEL")
        deployment.configure(
            models={"default": "m", "available": {"m": provider.route}},
            http_tools={name: {"method": "POST", "url": provider.url} for name in names},
            assistant={"tools": ["tool_*"]},
        )
        await deployment.serve()
        provider.script("One.")
        await talk.write("bo", "Earlier", {"plan.pdf": PDF})
        await talk.say("ana", "guide me", {"shot.png": PNG})
        await talk.shows("One.")
        provider.script(
            ("open_attachment", {"id": "plan.pdf"}),
            ("open_attachment", {"id": "plan.pdf"}),
            ("search_tools", {"query": "tool 7"}),
            ("call_tool", {"name": "read_skill_file", "arguments": '{"path": "guide.md"}'}),
            "Two.",
        )
        await talk.say("bo", "and this?", {"more.png": PNG + b"2"})
        await talk.shows("Two.")
    assert provider.rejected == []
    first, last = provider.requests[0], provider.requests[-1]
    assert [json.dumps(each).count("JVBERi0x") for each in (first, last)] == [1, 1]
    assert [json.dumps(each).count("iVBORw0K") for each in (first, last)] == [1, 1]
    assert "tool_7" in provider.results(last)[2] and "THE GUIDE" in provider.results(last)[3]
    assert not any("left out" in post.words for post in talk.posts)
