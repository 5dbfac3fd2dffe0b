"""Trying the Teams credentials for `doctor`, and saying what to fix."""

import asyncio
from datetime import UTC, datetime, timedelta

from bots.surface import Busy, SendError, SignedOut, is_transient
from bots.teams.connector import Connector, Forbidden, Missing
from bots.teams.conversation.graph import PERMISSION, Graph, NotAllowed
from bots.teams.credentials import NETWORK, Credentials, TeamsSetupError
from bots.teams.directory import Directory
from bots.teams.http import open_http
from bots.teams.login import Login
from bots.teams.package import GUID
from bots.teams.tokens import Verifier
from state.pauses import Pauses
from state.shared_values import SharedValues

_EXPIRY_NOTICE = timedelta(days=30)
_TEAMS_TRIED = 10
_GRAPH_SECONDS = 10
_GRANT = (
    "Run `skillrelay manifest teams`, and have a team owner update the app with that package, "
    f"which asks for {PERMISSION}."
)
NO_GRAPH = (
    "A conversation in a channel cannot read its thread. Set TEAMS_GRAPH_URL to "
    "https://graph.microsoft.com, or your cloud's. That, and follow-ups without a mention, also "
    f"need each team to have granted {PERMISSION}, which the app package asks for."
)


async def check_teams(credentials: Credentials) -> list[tuple[bool | None, str]]:
    """Each finding: whether it is fine (None if it deserves a look), and what to know or do."""
    findings: list[tuple[bool | None, str]] = []
    # The login accepts a domain name too, but Teams' requests name the tenant by its id.
    if not GUID.fullmatch(credentials.tenant):
        remedy = "Copy the App Tenant ID from the Azure Bot's Configuration page."
        findings.append((False, f"TEAMS_TENANT_ID is not a tenant's id. {remedy}"))
    async with open_http() as http:
        try:
            await Login(http, credentials).token()
            findings.append((True, f"Microsoft accepts the bot's id and {credentials.variable}."))
            expiry = await asyncio.to_thread(credentials.certificate_expiry)
            if expiry and expiry < datetime.now(UTC) + _EXPIRY_NOTICE:
                findings.append((None, f"Its certificate ends on {expiry:%Y-%m-%d}. Renew it."))
        except TeamsSetupError as error:
            findings.append((False, str(error)))
        try:
            await Verifier(http, credentials).load()
            findings.append((True, "The keys that sign Teams' requests can be read."))
        except TeamsSetupError as error:
            findings.append((False, str(error)))
    return findings


async def check_teams_reading(
    credentials: Credentials, shared_values: SharedValues
) -> list[tuple[bool | None, str]]:
    """Which teams have granted the permission. Only Graph tells, and only by refusing."""
    findings: list[tuple[bool | None, str]] = []
    async with open_http() as http:
        login = Login(http, credentials)
        connector = Connector(http, login, Pauses(shared_values.redis))
        directory = Directory(connector, shared_values, credentials)
        graph = Graph(http, login, credentials, connector)
        for channel, address in (await directory.teams())[:_TEAMS_TRIED]:
            try:
                async with asyncio.timeout(_GRAPH_SECONDS):
                    posts = await graph.messages_of(address.service_url, address.team, channel)
                    await graph.get(f"{posts}?$top=1")
                findings.append((True, f"The bot may read the channel {channel}."))
            except NotAllowed:
                lack = "it answers only mentions there, and reads no thread"
                findings.append((None, f"The bot may not read {channel}, so {lack}. {_GRANT}"))
            except (Forbidden, Missing):  # The app has been removed from that team.
                continue
            except (SendError, TimeoutError) as failure:
                cause = "" if is_transient(failure) else f" {failure}"
                remedy = NETWORK.format("TEAMS_GRAPH_URL")
                return [*findings, (None, f"{channel} could not be read.{cause} {remedy}")]
    unknown = f"The bot knows no team yet, so whether one has granted {PERMISSION} is not tried."
    return findings or [(None, unknown)]


async def check_teams_destination(
    credentials: Credentials, shared_values: SharedValues, conversation: str
) -> tuple[bool | None, str]:
    """Whether the bot is in the conversation, without posting there."""
    async with open_http() as http:
        connector = Connector(http, Login(http, credentials), Pauses(shared_values.redis))
        directory = Directory(connector, shared_values, credentials)
        try:
            address = await directory.conversation(conversation)
            await connector.members(address.service_url, conversation)
        except SendError as failure:
            if isinstance(failure, Forbidden | Missing):
                return False, (
                    f"The bot has not been added to the Teams conversation {conversation}. "
                    "Check the id, and add the app there while `skillrelay serve` is running."
                )
            if isinstance(failure, SignedOut):
                return None, "not tried until the bot can log in"
            cause = "Try again in a moment." if isinstance(failure, Busy) else failure
            return False, f"Teams did not describe the conversation {conversation}. {cause}"
    return True, f"The bot is in the Teams conversation {conversation}."
