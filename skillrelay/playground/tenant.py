"""The made-up tenant: its people, its conversations, and the bot's settings within it."""

from dataclasses import dataclass
from uuid import NAMESPACE_OID, uuid5

from bots.teams.http import Json
from bots.teams.render import SURFACE
from engine.people import Place
from skillrelay.settings import Environment, Settings
from skillrelay.stand_ins import NAMES, with_stand_ins

APP = "00000000-0000-4000-8000-000000000001"
TENANT = "00000000-0000-4000-8000-000000000002"
CHANNEL = "19:general@thread.tacv2"
#: The Playground takes exactly six people, which leaves two places beside `NAMES`.
_COLLEAGUES = {"colleague-1": "Colleague 1", "colleague-2": "Colleague 2"}


@dataclass(frozen=True)
class Member:
    id: str
    name: str
    object_id: str
    email: str

    @property
    def account(self) -> Json:
        return {"id": self.id, "name": self.name, "aadObjectId": self.object_id}


def populated(settings: Settings) -> tuple[Settings, list[Member]]:
    """The settings with stand-ins, and the six members. The first is the page's own."""
    others = [name for name in dict.fromkeys([*settings.people, *_COLLEAGUES]) if name not in NAMES]
    others = others[: len(_COLLEAGUES)]
    settings = with_stand_ins(settings, others, Place(surface=SURFACE, conversation=CHANNEL))
    members = []
    for number, name in enumerate([*NAMES, *others]):
        entry, shown = settings.people[name], (NAMES | _COLLEAGUES).get(name, name)
        object_id = entry.teams or str(uuid5(NAMESPACE_OID, name))
        members.append(Member(f"29:{number}", shown, object_id, entry.email or ""))
    return settings, members


def confined(settings: Settings, microsoft: str, redis_url: str) -> Settings:
    """With the person's skills, model and tools, and no other way in or out."""
    # Every variable is named, so that none is read from the environment.
    env = dict.fromkeys(Environment.model_fields) | {
        "skillrelay_model": settings.env.skillrelay_model,
        "redis_url": redis_url,
        "teams_app_id": APP,
        "teams_app_secret": "playground",
        "teams_tenant_id": TENANT,
        "teams_openid_url": f"{microsoft}/openid",
        "teams_login_url": f"{microsoft}/login",
    }
    unused: Json = {"api_tokens": {}, "hooks": {}, "schedules": (), "public_url": None}
    return settings.model_copy(update={"env": Environment.model_validate(env), **unused})


def configuration(members: list[Member]) -> Json:
    """The Playground's own file. Its ids are shaped as Teams shapes them."""
    you, *others = (
        member.account
        | {"givenName": member.name, "surname": ""}
        | {"email": member.email, "userPrincipleName": member.email}  # Its spelling.
        for member in members
    )
    return {
        "version": "0.1.1",
        "tenantId": TENANT,
        "bot": {"id": f"28:{APP}", "name": "skillrelay"},
        "currentUser": you,
        "users": others,
        "personalChat": {"id": "a:you"},
        "groupChat": {"id": "19:group@thread.v2", "name": "Group Chat"},
        "team": {"id": CHANNEL, "name": "My Team", "aadGroupId": TENANT, "channels": []},
    }
