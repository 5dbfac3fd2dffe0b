"""Microsoft's Adaptive Cards renderer in a browser's tab, dressed as Teams."""

import re
from pathlib import Path

from bots.teams import render
from tests.peers.installed import node_file

PHONE = 360

_SIZES = {"small": 12, "default": 14, "medium": 14, "large": 18, "extraLarge": 24}
_FONTS = {
    # Open Sans stands in for Segoe UI, which only Windows has.
    "default": "'Segoe UI', 'Open Sans', Verdana, sans-serif",
    "monospace": "'Courier New', monospace",
}
#: Each theme's text, accent, red and two backgrounds, as in Microsoft's host configs for Teams.
THEMES = {
    "light": ("252424", "6264a7", "c4314b", "ffffff", "f9f8f7"),
    "dark": ("ffffff", "a6a7dc", "d74654", "2d2c2c", "292828"),
}
#: The same in both themes, with dark text.
_TINTS = {"accent": "c7def9", "good": "ccffcc", "attention": "ffc5b2", "warning": "ffe2b2"}

_STYLE = """
body {{ margin: 0; font: 14px/1.35 {font}; background: #{page}; }}
#cards {{ display: flex; flex-direction: column; gap: 8px; width: {width}px; }}
a.ac-anchor:link {{ color: inherit; }}
.ac-pushButton {{ font: 600 14px {font}; padding: 6px 12px; border-radius: 4px; }}
.ac-pushButton, .ac-pushButton.style-destructive {{
  color: #{text}; background: #{card}; border: 1px solid #8a8886;
}}
.ac-pushButton.style-positive {{ color: #fff; background: #6264a7; border-color: #6264a7; }}
at {{ font-weight: 600; }}
"""


def _host_config(theme):
    text, accent, red, card, emphasis = THEMES[theme]

    def style(background, ink):
        inks = {"default": ink, "accent": accent, "attention": red, "good": "92c353"}
        colours = {name: {"default": f"#{c}", "subtle": f"#bf{c}"} for name, c in inks.items()}
        return {
            "backgroundColor": f"#{background}",
            "borderColor": "#cccccc" if theme == "light" else "#666666",
            "foregroundColors": colours,
        }

    weights = {"lighter": 200, "default": 400, "bolder": 600}
    return {
        "spacing": {"small": 8, "default": 12, "medium": 16, "large": 20, "padding": 16},
        "separator": {"lineThickness": 1, "lineColor": "#40888888"},
        "fontTypes": {
            kind: {"fontFamily": family, "fontSizes": _SIZES, "fontWeights": weights}
            for kind, family in _FONTS.items()
        },
        "containerStyles": {
            "default": style(card, text),
            "emphasis": style(emphasis, text),
            **{name: style(tint, THEMES["light"][0]) for name, tint in _TINTS.items()},
        },
        "actions": {"maxActions": 6, "buttonSpacing": 8, "actionAlignment": "Left"},
    }


class Renderer:
    def __init__(self, page, theme):
        self.page, self._config = page, _host_config(theme)

    @classmethod
    async def open(cls, page, theme, width=PHONE):
        text, _, _, card, _ = THEMES[theme]
        behind = "ebebeb" if theme == "light" else "141414"
        await page.set_content('<div id="cards"></div>')
        await page.add_style_tag(path=node_file("adaptivecards/dist/adaptivecards.css"))
        await page.add_style_tag(
            content=_STYLE.format(
                font=_FONTS["default"], page=behind, width=width, text=text, card=card
            )
        )
        for script in (
            node_file("adaptivecards/dist/adaptivecards.min.js"),
            node_file("markdown-it/dist/browser/markdown-it.umd.min.js"),
            Path(__file__).with_suffix(".js"),
        ):
            await page.add_script_tag(path=script)
        return cls(page, theme)

    async def draw(self, view):
        """Shows the view's messages in place of the last, and returns the renderer's complaints."""
        cards = [render.card(page) for page in render.split(view)]
        return await self.draw_cards(cards)

    async def draw_cards(self, cards):
        return await self.page.evaluate("args => draw(...args)", [cards, self._config])

    async def unfold(self):
        for fold in await self.page.locator(".ac-container.ac-selectable").all():
            await fold.click()

    async def faults(self):
        """Text that is cut off, or fainter than 4.5:1."""
        return await self.page.evaluate("faults()")

    async def text(self):
        # A paragraph's margin reads as an empty line. A blank line of ours holds a no-break space.
        return re.sub("\n+", "\n", await self.page.locator("#cards").inner_text())
