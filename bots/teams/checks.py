"""Trying the Teams credentials for `doctor`, and saying what to fix."""

import asyncio
from datetime import UTC, datetime, timedelta

from bots.surface import Busy, SendError, SignedOut
from bots.teams.connector import Connector, Forbidden, Missing
from bots.teams.credentials import Credentials, TeamsSetupError
from bots.teams.directory import Directory
from bots.teams.http import open_http
from bots.teams.login import Login
from bots.teams.package import GUID
from bots.teams.tokens import Verifier
from state.pauses import Pauses
from state.shared_values import SharedValues

_EXPIRY_NOTICE = timedelta(days=30)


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
