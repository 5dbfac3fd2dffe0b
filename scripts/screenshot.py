"""Makes the README's picture from a real local chat: python -m scripts.screenshot [FILE]"""

import asyncio
import os
import shutil
import sys
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.async_api import Page, async_playwright

from skillrelay.serve import serving
from skillrelay.settings import load_settings


async def play(page: Page) -> None:
    async def press(name: str) -> None:
        await page.get_by_role("button", name=name, exact=True).click()

    async def log(title: str, decision: str) -> None:
        await page.get_by_label("Command").fill(f'decision-log "{title}" "{decision}"')
        await press("Send")
        await page.locator(".asks", has_text=decision).wait_for()

    await log("Keep runs in Redis", "They outlast a restart there.")
    await press("Approve")
    await page.locator("#runs .completed").wait_for()
    await log("Release weekly", "Small releases are easier to undo.")
    await press("Run Access request")
    await press("Fill in")
    await page.locator("[name=system]").fill("billing database")
    await page.locator("[name=reason]").fill("Tracing the double charge on invoice 4182")
    await press("Submit")
    await press("Act as Approver 1")
    await press("Approve")
    await press("Act as Approver 2")
    await page.frame_locator("iframe").locator("svg .node").first.wait_for()
    await page.get_by_role("button", name="Approve", exact=True).click(trial=True)
    await page.mouse.move(0, 0)


async def main(file: Path) -> None:
    for name in [name for name in os.environ if name.startswith(("SLACK_", "TEAMS_", "REDIS_"))]:
        del os.environ[name]
    with TemporaryDirectory() as folder, chdir(folder):
        server = serving(load_settings(), host="127.0.0.1", port=0)
        async with server as chat, async_playwright() as playwright:
            browser = await playwright.chromium.launch(executable_path=shutil.which("chromium"))
            page = await browser.new_page(viewport={"width": 1440, "height": 900})
            await page.goto(str(chat.url))
            await play(page)
            await page.screenshot(path=file, animations="disabled")
            await browser.close()


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1] if sys.argv[1:] else "docs/screenshot.png").resolve()))
