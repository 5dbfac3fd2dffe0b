"""A step's tools, as a model is told of them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from engine.tools.toolbox import Toolbox
from engine.tools.types import NoSuchTool


@dataclass
class Offer:
    definitions: list[dict[str, Any]] = field(default_factory=list)
    #: The name that the model sees, with the tool's full name.
    names: dict[str, str] = field(default_factory=dict)
    #: Why each optional tool that is left out is.
    absent: list[str] = field(default_factory=list)


async def offer_tools(toolbox: Toolbox, tools: Mapping[str, bool]) -> Offer:
    offer = Offer()
    for wanted, optional in tools.items():
        try:
            tool = await toolbox.find(wanted)
        except NoSuchTool as error:
            if not optional:
                raise
            offer.absent.append(f"The model goes without {wanted}. {error}")
            continue
        if tool.name in offer.names.values():
            continue
        # Providers allow fewer characters in a name than MCP does.
        name = re.sub(r"[^A-Za-z0-9_-]", "_", tool.name)[:64]
        if name in offer.names:
            name = f"{name[:60]}_{len(offer.names)}"
        offer.names[name] = tool.name
        offer.definitions.append(
            {"name": name, "description": tool.description, "parameters": tool.parameters}
        )
    return offer
