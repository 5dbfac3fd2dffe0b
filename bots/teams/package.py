"""The app package that an operator uploads to Teams."""

import io
import json
import re
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

MESSAGES_PATH = "/api/messages"
GUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_FOLDER = Path(__file__).parents[2] / "manifests" / "teams"


def manifest(app_id: str, url: str | None) -> dict[str, Any]:
    """`url` is where the app's About page links to."""
    app: dict[str, Any] = json.loads((_FOLDER / "manifest.json").read_text(encoding="utf-8"))
    app["id"] = app["bots"][0]["botId"] = app["webApplicationInfo"]["id"] = app_id
    if url:
        site = url.rstrip("/").removesuffix(MESSAGES_PATH)
        app["developer"] |= dict.fromkeys(("websiteUrl", "privacyUrl", "termsOfUseUrl"), site)
    return app


def package(app_id: str, url: str | None) -> bytes:
    app = manifest(app_id, url)
    content = io.BytesIO()
    with ZipFile(content, "w", ZIP_DEFLATED) as archive:
        archive.writestr("manifest.json", json.dumps(app, indent=2))
        for icon in app["icons"].values():
            archive.writestr(icon, (_FOLDER / icon).read_bytes())
    return content.getvalue()
