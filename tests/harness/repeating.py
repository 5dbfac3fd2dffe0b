"""Runs that fetch a list, go through it with a `for_each`, and keep the results."""

from tests.harness.waiting import eventually

_FETCH = {"id": "fetch", "type": "tool", "tool": "list", "output": "rows"}
_READ = {"type": "tool", "tool": "get", "params": {"title": "{{ item.title }}"}}
STEPS = {
    "reads": _READ,
    "writes": _READ | {"tool": "put"},
    "prompts": {"type": "llm", "message": "Sum up {{ item.title }}"},
    "children": {"type": "skill", "ref": "one", "inputs": {"title": "{{ item.title }}"}},
}


def configure(deployment, rest):
    deployment.configure(
        http_tools={
            "list": rest.tool("GET", "/list", read_only=True),
            "get": rest.tool("POST", "/item", read_only=True),
            "put": rest.tool("POST", "/item"),
        }
    )
    read = _READ | {"id": "read", "params": {"title": "{{ title }}"}, "output": "found"}
    deployment.skill("one", {"name": "one", "inputs": [{"name": "title"}], "steps": [read]})
    for id, step in STEPS.items():
        each = step | {"id": "each", "for_each": "{{ rows }}", "output": "results"}
        output = {"summary": "Kept {{ results | size }} results."}
        deployment.skill(id, {"name": id, "steps": [_FETCH, each], "output": output})


def titles(count):
    return [f"Row {n} " + "of the list " * 8 for n in range(count)]


async def play(chat, rest, skill, count):
    """Approves each card, and retries whenever the run reaches the limit on steps."""
    rows = [{"id": n, "title": title} for n, title in enumerate(titles(count))]
    rest.answer(200, rows, path="/list", times=1)
    thread, messages = await chat.start(skill), chat.slack.messages
    read = messages.index(thread.run_card) + 1

    def next_stop():
        """Each message is read once, or a long thread would leave the fakes no time."""
        nonlocal read
        for message in messages[read:]:
            read += 1
            if message.labels or "Kept" in message.words or "500 steps" in message.words:
                return message
        return None

    while True:
        stop = await eventually(next_stop, seconds=300, explain=lambda: thread.text[-2000:])
        if "Kept" in stop.words:
            assert f"Kept {count} results." in stop.words
            return thread
        if approve := [label for label in stop.labels if label.startswith("Approve")]:
            await chat.person.press(stop, approve[0], via=chat.via)
        else:
            await chat.person.press(stop, "Retry", via=chat.via)


async def traffic(redis):
    """The bytes that Redis has been sent and has sent back, on all its connections."""
    stats = await redis.info("stats")
    return stats["total_net_input_bytes"] + stats["total_net_output_bytes"]
