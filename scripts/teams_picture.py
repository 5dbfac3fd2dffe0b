"""Makes the manual's picture of a Teams approval: python -m scripts.teams_picture [FILE]"""

import asyncio
import shutil
import sys
from pathlib import Path

from playwright.async_api import async_playwright

from bots.teams import render
from bots.views.samples import samples
from tests.peers.renderer import Renderer


async def main(file: Path) -> None:
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = await browser.new_page(device_scale_factor=1.5, locale="en-GB", timezone_id="UTC")
        teams = await Renderer.open(page, "light")
        await teams.draw(samples(render.SURFACE, render.PREFIX)["approval of a diff"])
        await page.add_style_tag(content="#cards { padding: 8px; }")
        await page.locator("#cards").screenshot(path=file)
        await browser.close()


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1] if sys.argv[1:] else "docs/teams-approval.png")))
