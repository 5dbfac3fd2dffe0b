"""One entry of the configuration's `http_tools`."""

import re
from email.message import Message
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, field_validator, model_validator

from engine.schemas.dialects import modern
from engine.secrets import secrets_in_url
from engine.tools.settings import secrets_in_headers
from engine.tools.types import CREATE_FILE, REPLACE_IN_FILE, Tool

PLACEHOLDER = re.compile(r"\{([A-Za-z_][\w-]*)\}")
_ORIGIN = re.compile(r"https?://([\w.-]+|\[[0-9a-fA-F:.]+\])(:(?P<port>\d{1,5}))?(?=[/?]|$)")


def _usable_name(name: str) -> str:
    # What every model provider accepts as a function's name.
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{0,63}", name):
        raise ValueError("Start a tool's name with a letter; use up to 64 letters, digits, - or _.")
    if {name, f"skiller_{name}"} & {CREATE_FILE, REPLACE_IN_FILE}:
        raise ValueError("A file tool has this name. Choose another.")
    return name


ToolName = Annotated[str, AfterValidator(_usable_name)]


class HttpTool(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, hide_input_in_errors=True)

    method: Literal["GET", "POST", "PUT", "PATCH", "DELETE"]
    url: str = Field(repr=False)
    headers: dict[str, str] = Field(default={}, repr=False)
    parameters: dict[str, Any] = Field(default={}, alias="schema")
    description: str = ""
    read_only: bool = False
    idempotency_header: str | None = Field(
        default=None,
        pattern=r"^[A-Za-z0-9_.-]+$",
        description="Write only the header's name, such as Idempotency-Key.",
    )

    @field_validator("method", mode="before")
    @classmethod
    def _any_case(cls, method: Any) -> Any:
        return method.upper() if isinstance(method, str) else method

    @field_validator("url")
    @classmethod
    def _fixed_host(cls, url: str) -> str:
        origin = _ORIGIN.match(url := url.strip())
        if not origin or int(origin["port"] or 0) > 65535:
            raise ValueError(
                "Start with https:// or http:// and a fixed host. A {placeholder} goes in the "
                'path or the query, and a password in "headers".'
            )
        if re.search(r"[{}#\s]", PLACEHOLDER.sub("", url)) or not url.isprintable():
            raise ValueError("Write a placeholder as {name}, a space as %20 and # as %23.")
        path, _, query = url.partition("?")
        if {".", ".."} & set(path.split("/")):
            raise ValueError('Write the path without "." and "..".')
        if any("{" in pair.partition("=")[0] for pair in query.split("&")):
            raise ValueError("In the query, a placeholder is a value, as in ?name={name}.")
        return url

    @field_validator("headers")
    @classmethod
    def _fixed_headers(cls, headers: dict[str, str]) -> dict[str, str]:
        # A secret mounted from a file usually ends in a newline.
        headers = {name: value.strip() for name, value in headers.items()}
        for name, value in headers.items():
            if not re.fullmatch(r"[\w.-]+", name, re.ASCII) or re.search(r"[^ -~]", value):
                raise ValueError("Write each header as Name: value, in ASCII and on one line.")
            if PLACEHOLDER.search(value):
                raise ValueError(f"No argument can fill {name}. For a variable, write ${{NAME}}.")
            if name.lower() in ("content-length", "transfer-encoding"):
                raise ValueError(f"{name} is set for each call. Leave it out.")
        return headers

    @field_validator("parameters")
    @classmethod
    def _is_a_schema(cls, schema: dict[str, Any]) -> dict[str, Any]:
        # Slow to import, and most commands never need it.
        from jsonschema import Draft202012Validator, SchemaError

        schema = modern(schema)
        try:
            Draft202012Validator.check_schema(schema)
        except SchemaError as error:
            at = error.json_path
            raise ValueError(f"Mend this JSON Schema at {at}: {error.message}.") from None
        if schema.get("type", "object") != "object":
            raise ValueError('Arguments have names, so write "type: object".')
        return schema

    @model_validator(mode="after")
    def _can_be_sent(self) -> Self:
        taken = {*map(str.lower, self.headers), "content-length", "content-type", "host"}
        if (self.idempotency_header or "").lower() in taken:
            raise ValueError(
                f'{self.idempotency_header} already has a value. Take it out of "headers", or '
                'name another "idempotency_header".'
            )
        try:
            "".encode(charset := self.body_type[1])
        except LookupError:
            raise ValueError(f'There is no charset "{charset}". Mend Content-Type.') from None
        return self

    @property
    def body_type(self) -> tuple[str, str]:
        """The media type and the charset that `headers` declare."""
        given = {name.lower(): value for name, value in self.headers.items()}
        parsed = Message()
        parsed["content-type"] = given.get("content-type") or "application/json"
        return parsed.get_content_type(), parsed.get_content_charset() or "utf-8"

    @property
    def placeholders(self) -> list[str]:
        return list(dict.fromkeys(PLACEHOLDER.findall(self.url)))

    def as_tool(self, name: str) -> Tool:
        """Each placeholder is a required argument, whether or not the schema says so."""
        schema = {"type": "object", **self.parameters}
        if names := self.placeholders:
            implied = {name: {"type": "string"} for name in names}
            schema["properties"] = implied | self.parameters.get("properties", {})
            schema["required"] = list(dict.fromkeys([*names, *schema.get("required", [])]))
        return Tool(
            name=name, description=self.description, parameters=schema, read_only=self.read_only
        )

    def secrets(self) -> list[str]:
        """The values to keep out of threads, logs and stored runs."""
        in_url = [text for text in secrets_in_url(self.url) if not PLACEHOLDER.search(text)]
        return [*in_url, *secrets_in_headers(self.headers)]
