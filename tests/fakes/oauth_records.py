"""The clients, codes and tokens of `FakeOAuth`'s authorization server."""

import secrets
import time
from types import SimpleNamespace

from mcp.server.auth import provider as sdk
from mcp.shared.auth import OAuthToken
from oauthlib import oauth2

CLIENT_ID, CLIENT_SECRET = "relay-client", "relay-client-secret-71c4"
SCOPES = ["read", "write"]


class Records:
    """What the SDK's authorization server keeps. A refresh token is good once."""

    def __init__(self, fake):
        self._fake = fake
        self.clients, self.requests, self.codes, self.access, self.refresh = {}, {}, {}, {}, {}

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client_info):
        self.clients[client_info.client_id] = client_info

    async def authorize(self, client, params):
        self.requests[id := secrets.token_hex()] = client, params
        return f"{self._fake.issuer}/login?request={id}"

    async def load_authorization_code(self, client, authorization_code):
        return self.codes.get(authorization_code)

    async def exchange_authorization_code(self, client, authorization_code):
        code = self.codes.pop(authorization_code.code)
        return self._issue("authorization_code", code, code.scopes)

    async def load_refresh_token(self, client, refresh_token):
        return self.refresh.get(refresh_token)

    async def exchange_refresh_token(self, client, refresh_token, scopes):
        if self._fake.refuses_refresh:
            raise sdk.TokenError("invalid_grant", f"{refresh_token.token} is no longer good")
        return self._issue("refresh_token", self.refresh.pop(refresh_token.token), scopes)

    async def load_access_token(self, token):
        return self.access.get(token)

    async def revoke_token(self, token):
        self._fake.revoke(token.subject)

    def _issue(self, grant, source, scopes):
        access, refresh = f"at-{secrets.token_hex(16)}", f"rt-{secrets.token_hex(16)}"
        facts = source.model_dump(include={"client_id", "subject", "resource"}) | {"scopes": scopes}
        self.keep(grant, access, **facts)
        self.refresh[refresh] = sdk.RefreshToken(token=refresh, **facts)
        self._fake.issued.append(refresh)
        return OAuthToken(
            access_token=access,
            refresh_token=refresh,
            expires_in=self._fake.lifetime,
            scope=" ".join(scopes),
        )

    def keep(self, grant, token, **facts):
        facts = {"resource": self._fake.url, "expires_at": int(time.time()) + 3600} | facts
        self.access[token] = sdk.AccessToken(token=token, **facts)
        self._fake.grants.append(grant)
        self._fake.issued.append(token)


class Machines(oauth2.RequestValidator):
    """What oauthlib needs for the client credentials grant."""

    def __init__(self, records):
        self._records = records

    def authenticate_client(self, request):
        request.client = SimpleNamespace(client_id=request.client_id)
        return (request.client_id, request.client_secret) == (CLIENT_ID, CLIENT_SECRET)

    def validate_grant_type(self, client_id, grant_type, client, request):
        return grant_type == "client_credentials"

    def get_default_scopes(self, client_id, request):
        return ["read"]

    def validate_scopes(self, client_id, scopes, client, request):
        return set(scopes) <= set(SCOPES)

    def save_bearer_token(self, token, request):
        facts = {"client_id": CLIENT_ID, "subject": "bot", "scopes": request.scopes}
        self._records.keep("client_credentials", token["access_token"], **facts)
