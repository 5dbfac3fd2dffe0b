"""Trying the Teams credentials for `doctor`, and saying what to fix."""

from bots.teams.http import open_http
from bots.teams.package import GUID
from bots.teams.tokens import Credentials, Login, TeamsSetupError, Verifier


async def check_teams(
    app_id: str | None,
    app_secret: str | None,
    tenant_id: str | None,
    openid_url: str | None = None,
    login_url: str | None = None,
) -> list[tuple[bool, str]]:
    """Each finding: whether it is fine, and what it is or what to do."""
    try:
        credentials = Credentials.of(app_id, app_secret, tenant_id, openid_url, login_url)
    except TeamsSetupError as error:
        return [(False, str(error))]
    findings = []
    # The login accepts a domain name too, but Teams' requests name the tenant by its id.
    if not GUID.fullmatch(credentials.tenant):
        remedy = "Copy the App Tenant ID from the Azure Bot's Configuration page."
        findings.append((False, f"TEAMS_TENANT_ID is not a tenant's id. {remedy}"))
    async with open_http() as http:
        for attempt, success in (
            (Login(http, credentials).token, "Microsoft accepts the Teams bot's id and secret."),
            (Verifier(http, credentials).load, "The keys that sign Teams' requests can be read."),
        ):
            try:
                await attempt()
                findings.append((True, success))
            except TeamsSetupError as error:
                findings.append((False, str(error)))
    return findings
