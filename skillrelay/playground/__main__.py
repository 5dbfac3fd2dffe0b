"""python -m skillrelay.playground, which is what `make playground` runs."""

import asyncio
import logging
import os
import signal
from contextlib import suppress
from typing import Annotated
from urllib.request import getproxies_environment

import typer

from skillrelay.commands.start import Config, settings_for, using_redis
from skillrelay.local import open_browser
from skillrelay.playground.launch import playing
from skillrelay.settings import Settings

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)


@app.command()
def playground(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 56150,
    config: Config = None,
) -> None:
    """Open the bot in Microsoft's Agents Playground."""
    settings = settings_for(config, logging.INFO)
    # The bot's calls to Teams follow HTTP_PROXY, and these are for this machine.
    if proxies := getproxies_environment():
        os.environ["no_proxy"] = ",".join(filter(None, [proxies.get("no"), "127.0.0.1"]))
    with using_redis(), suppress(asyncio.CancelledError):
        asyncio.run(_play(settings, port))


async def _play(settings: Settings, port: int) -> None:
    task = asyncio.current_task()
    assert task

    def stop() -> None:
        # make passes a signal on, so it may come twice, and a second would cut the clean-up short.
        if not task.cancelling():
            task.cancel()

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, stop)
    async with playing(settings, port) as playground:
        print(
            f"\nThe Playground is at {playground.url}\n"
            "Type list in its chat. Its runs end with it, but a write that you approve is real.\n"
            "Ctrl-C stops it.\n",
            flush=True,
        )
        await open_browser(playground.url)
        await playground.process.wait()
        raise playground.program.stopped()


app(prog_name="python -m skillrelay.playground")
