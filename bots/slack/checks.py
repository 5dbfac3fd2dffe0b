"""Trying the Slack credentials, at start-up and for `doctor`, and saying what to fix."""

from bots.slack.api import TOKEN_ERRORS, Api, error_code, open_api
from bots.slack.identity import Installation
from bots.slack.manifest import CONVERSATION_EVENTS, CONVERSATION_SCOPE, manifest
from bots.slack.validation import check_cards
from bots.surface import Busy, SendError, SetupError, SignedOut, Unconfirmed

_BOT_TOKEN = "Copy the Bot User OAuth Token (xoxb-…) from the app's OAuth & Permissions page."
_APP_TOKEN = (
    "Turn on Socket Mode, and generate an App-Level Token (xapp-…) with the scope "
    "connections:write on the app's Basic Information page."
)
_ROTATING = (
    "SLACK_BOT_TOKEN comes from an app with token rotation, so it would expire within 12 hours. "
    "Slack cannot turn rotation off: create the app again from the manifest, and leave it off."
)
_WHOLE_ORGANISATION = (
    "The Slack app is installed for the whole organisation, where the bot cannot read user groups. "
    "Install it in one workspace, and use that workspace's bot token."
)
NO_WAY_IN = (
    "Slack has no way to reach the bot. Set SLACK_APP_TOKEN for Socket Mode, "
    "or SLACK_SIGNING_SECRET for HTTP."
)


class SlackSetupError(SetupError):
    pass


async def authenticate(api: Api) -> tuple[Installation, set[str] | None]:
    """Who the bot is, and its scopes if Slack lists them."""
    token = api.client.token or ""
    if token.startswith(("xoxe.", "xoxe-")):
        raise SlackSetupError(_ROTATING)
    if not token.startswith("xoxb-"):
        raise SlackSetupError(f"SLACK_BOT_TOKEN is not a bot token. {_BOT_TOKEN}")
    try:
        reply = await api.call("auth.test")
    except SendError as failure:
        raise _explain(api, failure, "SLACK_BOT_TOKEN", _BOT_TOKEN) from failure
    installation = Installation(
        name=reply["team"] or reply["team_id"],
        team=reply["team_id"],
        enterprise=reply["enterprise_id"],
        user=reply["user_id"],
        bot=reply["bot_id"],
        url=reply["url"] or Installation.url,
        is_organisation_wide=bool(reply["is_enterprise_install"]),
    )
    scopes = {name.lower(): value for name, value in reply.headers.items()}.get("x-oauth-scopes")
    return installation, None if scopes is None else {s.strip() for s in scopes.split(",")}


async def socket_url(api: Api, app_token: str) -> str | None:
    """None while Slack is rationing connections, which it does only for a token that it knows."""
    if not app_token.startswith("xapp-"):
        raise SlackSetupError(f"SLACK_APP_TOKEN is not an app-level token. {_APP_TOKEN}")
    try:
        return str((await api.call("apps.connections.open", app_token=app_token))["url"])
    except SendError as failure:
        is_rationed = isinstance(failure, Busy) and not isinstance(failure, SignedOut)
        if is_rationed and (error_code(failure) or not failure.__cause__):
            return None
        raise _explain(api, failure, "SLACK_APP_TOKEN", _APP_TOKEN) from failure


async def check_slack(
    bot_token: str | None,
    signing_secret: str | None,
    app_token: str | None,
    api_url: str | None,
    *,
    converses: bool = False,
) -> list[tuple[bool | None, str]]:
    """Each finding: whether it is fine, and what it is or what to do."""
    findings: list[tuple[bool | None, str]] = []
    async with open_api(bot_token, api_url, None) as api:
        try:
            installation, scopes = await authenticate(api)
            findings.append((True, f"Slack accepts the bot token for {installation.name}."))
            if installation.is_organisation_wide:
                findings.append((False, _WHOLE_ORGANISATION))
            if scopes is not None:
                findings.append(_check_scopes(scopes))
                if converses:
                    findings.append(_check_conversations(scopes))
            findings += await check_cards(api)
        except SlackSetupError as error:
            findings.append((False, str(error)))
        if app_token:
            try:
                await socket_url(api, app_token)
                findings.append((True, "Slack accepts the app token for Socket Mode."))
            except SlackSetupError as error:
                findings.append((False, str(error)))
    if signing_secret:
        findings.append(_check_secret(signing_secret))
    elif not app_token:
        findings.append((False, NO_WAY_IN))
    return findings


async def check_slack_destination(
    bot_token: str | None, api_url: str | None, channel: str
) -> tuple[bool, str]:
    """Whether the bot can post in the channel, without posting there."""
    invite = f"The bot is not in the Slack channel {channel}. Check the id, and /invite the bot."
    async with open_api(bot_token, api_url, None) as api:
        try:
            found = (await api.call("conversations.info", channel=channel))["channel"]
        except SendError as failure:
            if error_code(failure) == "channel_not_found":
                return False, invite
            cause = error_code(failure) or "no reply from its API"
            return False, f"Slack did not describe the channel {channel} ({cause})."
    if found.get("is_archived"):
        return False, f"The Slack channel {channel} is archived. Name another."
    if not (found.get("is_member") or found.get("is_im")):
        return False, invite
    return True, f"The bot is in the Slack channel {channel}."


def _check_scopes(granted: set[str]) -> tuple[bool, str]:
    needed = manifest(None)["oauth_config"]["scopes"]["bot"]
    needed.remove(CONVERSATION_SCOPE)
    if missing := ", ".join(scope for scope in needed if scope not in granted):
        remedy = "Add them on its OAuth & Permissions page, then reinstall it."
        return False, f"The Slack app lacks these scopes: {missing}. {remedy}"
    return True, "The Slack app has every scope that it needs."


def _check_conversations(granted: set[str]) -> tuple[bool | None, str]:
    """Slack does not tell a bot its events, but the manifest has them together with the scope."""
    events = ", ".join(CONVERSATION_EVENTS)
    if CONVERSATION_SCOPE in granted:
        return True, (
            f"The Slack app can read attached files. Follow-ups need the bot events {events}, "
            "which only its Event Subscriptions page shows."
        )
    return None, (
        "The Slack app answers mentions, but cannot read attached files, and may not hear "
        f"follow-ups. Add the scope {CONVERSATION_SCOPE} and the bot events {events}: paste "
        "the output of `skillrelay manifest slack` (with --url, for HTTP) into its App Manifest "
        "page, then reinstall it."
    )


def _check_secret(secret: str) -> tuple[bool, str]:
    if secret.startswith(("xox", "xapp-")):
        remedy = "Copy the Signing Secret from the app's Basic Information page."
        return False, f"SLACK_SIGNING_SECRET holds a token. {remedy}"
    return True, "SLACK_SIGNING_SECRET is set; only a request from Slack can prove it right."


def _explain(api: Api, failure: SendError, variable: str, remedy: str) -> SlackSetupError:
    code = error_code(failure)
    if code in TOKEN_ERRORS or (code and not isinstance(failure, Busy | Unconfirmed)):
        return SlackSetupError(f"Slack refused {variable} ({code}). {remedy}")
    return SlackSetupError(
        f"Slack did not answer at {api.client.base_url} ({code or 'no reply from its API'}). "
        "Check the network, HTTPS_PROXY and SLACK_API_URL, then try again."
    )
