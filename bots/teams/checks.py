"""Trying the Teams credentials for `doctor`, and saying what to fix."""

from bots.surface import Busy, SendError
from bots.teams.connector import Connector, Forbidden, Missing
from bots.teams.credentials import Credentials, TeamsSetupError
from bots.teams.directory import Directory
from bots.teams.http import open_http
from bots.teams.login import Login
from bots.teams.package import GUID
from bots.teams.tokens import Verifier
from state.pauses import Pauses
from state.shared_values import SharedValues


async def check_teams(credentials: Credentials) -> list[tuple[bool, str]]:
    """Each finding: whether it is fine, and what it is or what to do."""
    findings = []
    # The login accepts a domain name too, but Teams' requests name the tenant by its id.
    if not GUID.fullmatch(credentials.tenant):
        remedy = "Copy the App Tenant ID from the Azure Bot's Configuration page."
        findings.append((False, f"TEAMS_TENANT_ID is not a tenant's id. {remedy}"))
    async with open_http() as http:
        for attempt, success in (
            (
                Login(http, credentials).token,
                "Microsoft accepts the Teams bot's id and credential.",
            ),
            (Verifier(http, credentials).load, "The keys that sign Teams' requests can be read."),
        ):
            try:
                await attempt()
                findings.append((True, success))
            except TeamsSetupError as error:
                findings.append((False, str(error)))
    return findings


async def check_teams_destination(
    credentials: Credentials, shared_values: SharedValues, conversation: str
) -> tuple[bool, str]:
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
            cause = "Try again in a moment." if isinstance(failure, Busy) else failure
            return False, f"Teams did not describe the conversation {conversation}. {cause}"
    return True, f"The bot is in the Teams conversation {conversation}."
