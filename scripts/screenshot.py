"""Makes the README's picture from a real local chat: python -m scripts.screenshot [FILE]

The model is the tests' fake, with the replies below.
"""

import asyncio
import os
import shutil
import sys
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.async_api import FilePayload, Page, async_playwright

from skillrelay.serve import serving
from skillrelay.settings import load_settings
from tests.fakes.model import FakeModel, tool_calls

NOTES = b"14:02 checkout errors at 12%\n14:09 rolled back build 481\n14:11 errors at 0.1%\n"
REPORT = {
    "filePath": "incidents/checkout.md",
    "content": "# Checkout errors\n\n12% failed from 14:02 to 14:11.\nBuild 481 was rolled back.\n",
}
REPLIES = (
    "12% of checkouts failed for **nine minutes**, until build 481 was rolled back.",
    tool_calls(("skiller_createFile", REPORT)),
)
CONFIGURATION = "assistant: {tools: [skiller_createFile]}"


async def play(page: Page) -> None:
    async def say(text: str, until: str) -> None:
        await page.get_by_label("Message").fill(text)
        await page.keyboard.press("Enter")
        await page.locator("#thread .card", has_text=until).first.wait_for()

    await say('decision-log "Release weekly" "Small releases are easier to undo."', "Approve")
    await page.get_by_role("button", name="Approve", exact=True).click()
    await page.locator("#runs .completed").wait_for()
    await page.get_by_role("link", name="New conversation").click()
    await page.set_input_files(
        "#picker", FilePayload(name="on-call.txt", mimeType="text/plain", buffer=NOTES)
    )
    await say("What happened here?", "nine minutes")
    await say("Write that up for the team", "Approve")
    await page.frame_locator("iframe").locator("[data-state=awaiting-input].node").wait_for()
    await page.get_by_role("button", name="Approve", exact=True).click(trial=True)
    await page.mouse.move(0, 0)


async def main(file: Path) -> None:
    for name in [name for name in os.environ if name.startswith(("SLACK_", "TEAMS_", "REDIS_"))]:
        del os.environ[name]
    with TemporaryDirectory() as folder, chdir(folder):
        Path("skillrelay.yaml").write_text(CONFIGURATION, encoding="utf-8")
        async with FakeModel() as model, async_playwright() as playwright:
            model.script(*REPLIES)
            os.environ.update(model.env)
            async with serving(load_settings(), host="127.0.0.1", port=0) as chat:
                browser = await playwright.chromium.launch(executable_path=shutil.which("chromium"))
                page = await browser.new_page(viewport={"width": 1440, "height": 900})
                await page.goto(str(chat.url))
                await play(page)
                await page.screenshot(path=file, animations="disabled")
                await browser.close()


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1] if sys.argv[1:] else "docs/screenshot.png").resolve()))
