"""The bot in Microsoft's Agents Playground, for `make playground`. `serve` never imports it."""
