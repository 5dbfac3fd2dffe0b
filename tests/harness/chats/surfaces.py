"""Running one test on every surface."""

import pytest

from tests.harness.chats.terminal import TerminalChat

IN_CHAT = [pytest.param(name, marks=pytest.mark.platforms(name)) for name in ("slack", "teams")]


@pytest.fixture(params=[*IN_CHAT, "terminal"])
def arrive(request, deployment, ana, cli):
    """Await it once the deployment is configured, for one person's `Chat` on the surface."""

    async def chat():
        if request.param == "terminal":
            return TerminalChat(cli)
        await deployment.serve()
        return ana

    return chat
