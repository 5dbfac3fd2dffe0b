"""The fake Teams refuses what it claims to, so that the other Teams tests can fail."""

import aiohttp
import pytest

from tests.fakes.teams import CHANNEL, TENANT, FakeTeams, limits

TEXT = {"type": "TextBlock", "text": "Hello", "wrap": True}


def card(*body, **more):
    return {"type": "AdaptiveCard", "version": "1.5", "body": list(body)} | more


@pytest.mark.parametrize(
    "faulty",
    [
        card(TEXT | {"text": 5}),
        card(TEXT | {"colour": "Good"}),
        card(TEXT | {"color": "Green"}),
        card(TEXT, {"type": "CodeBlock", "codeSnippet": "x"}),
        card({"type": "Container", "items": [{"type": "Input.Text"}]}),
        card(TEXT, actions=[{"type": "Action.Execute", "data": 5}]),
        card(TEXT, version="1.6"),
        card(TEXT | {"id": "a"}, TEXT | {"id": "a"}),
        card(TEXT, msteams={"entities": [{"type": "mention", "text": "<at>Ana</at>"}]}),
    ],
)
def test_a_faulty_card_is_found_even_after_a_good_one_like_it(faulty):
    assert list(limits.card_faults(card(TEXT))) == []
    assert list(limits.card_faults(faulty))


async def test_the_connector_holds_a_sender_to_its_token_its_size_and_its_rate():
    async with FakeTeams() as teams, aiohttp.ClientSession() as session:
        env = teams.env()
        form = {"client_id": env["TEAMS_APP_ID"], "client_secret": env["TEAMS_APP_SECRET"]}
        form |= {"grant_type": "client_credentials"}
        form |= {"scope": "https://api.botframework.com/.default"}

        async def send(tenant=TENANT, **activity):
            async with session.post(f"{teams.url}/{tenant}/oauth2/v2.0/token", data=form) as login:
                headers = {"Authorization": f"Bearer {(await login.json())['access_token']}"}
            url = f"{teams.service_url}v3/conversations/{CHANNEL}/activities"
            body = {"type": "message", "text": "Hello"} | activity
            async with session.post(url, json=body, headers=headers) as answer:
                return answer.status

        assert await send("botframework.com") == 401
        assert await send(text="🌊" * 20_000) == 413
        assert await send(attachments=[{"contentType": limits.CARD, "content": card(TEXT)}]) == 202
        assert len(teams.breaches) == 2
        assert 429 in [await send() for _ in range(20)]
