"""One whole conversation, for any surface, and the model that takes part in it.

The model goes only by its request, so a call that is repeated gets the same reply.
"""

import re

from tests.fakes.model import media_in, text_of, tool_calls

PNG = b"\x89PNG\r\n\x1a\n"
RECAP = {
    "name": "Recap",
    "description": "Sums up a case.",
    "inputs": [{"name": "case"}],
    "steps": [{"id": "sum", "type": "llm", "message": "sum {{ inputs.case }}", "output": "text"}],
    "output": {"summary": "{{ outputs.text }}"},
}
ASSISTANT = {"tools": ["tracker_search_issues", "tracker_create_issue"], "skills": ["recap"]}
TWO_OTHERS = {"approvers": ["ana", "bo", "cy"], "quorum": 2, "allow_self": False}


def respond(body):
    asked = text_of([m for m in body["messages"] if m["role"] == "user"][-1])
    verb, case = re.findall(r"(\w+) (case-\d+)", asked)[-1]
    last, everything = body["messages"][-1], "\n".join(map(text_of, body["messages"]))
    result = text_of(last) if last["role"] == "tool" else None
    match verb:
        case "see":
            shown = [content.removeprefix(PNG).decode() for _, content in media_in(body)]
            return f"Re: the picture shows {shown}"
        case "search" if not result:
            return tool_calls(("tracker_search_issues", {"query": case}))
        case "search":
            return f"Re: {result}"
        case "file" if not result:
            return tool_calls(("tracker_create_issue", {"title": case}))
        case "hand" if not result:
            return tool_calls(("skill_recap", {"case": case}))
        case "sum":
            return f"All is well with {case}."
        case "quote":
            return f"Re: it said {re.findall(r'All is well with case-[0-9]+', everything)[:1]}"
    return f"Re: {verb}"


def expected(case):
    """The turns' replies, in order."""
    return [
        f"the picture shows ['{case}']",
        f"Found 2 issues about {case}",
        "wait",
        "file",
        "hand",
        f"it said ['All is well with {case}']",
    ]


async def play(talk, case, approve):
    """`approve()` has Ana and Cy approve Bo's write."""
    await talk.say("ana", f"see {case}", {"screenshot.png": PNG + case.encode()})
    await talk.say("bo", f"search {case}")
    await talk.write("bo", f"file {case}")
    await talk.say("ana", f"wait {case}")
    await talk.shows("Re: wait")
    await approve()
    await talk.shows("Re: file")
    await talk.say("ana", f"hand {case}")
    await talk.shows("Re: hand")
    await talk.until(lambda: any(is_summary(post) for post in talk.posts))
    await talk.say("bo", f"quote {case}")
    await talk.shows("Re: it said")


def is_summary(post):
    """The step's result and the run card have the same words."""
    return "All is well" in post.words and "Recap · Completed" in post.words
