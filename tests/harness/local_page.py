"""The local chat's page, with a clock that the test can move or stop."""

from contextlib import asynccontextmanager

from playwright.async_api import expect

#: Milliseconds for which a button must stand still before it takes a press.
MOMENT = 500


async def open_chat(page, url):
    """A graph is slow to lay out, so its pane is empty until `unroute_all`."""
    await page.clock.install()
    await page.route("**/*embed=1", lambda route: route.fulfill(content_type="text/html"))
    await page.goto(url)


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


async def ready(target):
    """The same button, once it takes a press."""
    # Or the click would scroll, which a redraw at that instant takes for a move.
    await target.scroll_into_view_if_needed()
    await target.page.clock.run_for(MOMENT)
    await expect(target).to_be_enabled()
    return target


async def press(page, name):
    await (await ready(button(page, name))).click()


async def type_command(page, text):
    await page.get_by_label("Command").fill(text)
    await page.keyboard.press("Enter")


@asynccontextmanager
async def stopped_clock(page):
    """However busy the machine, no time passes between the presses made within."""
    await page.clock.pause_at(await page.evaluate("Date.now()") / 1000 + 10)
    yield
    await page.clock.resume()
