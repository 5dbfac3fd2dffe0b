"""`Chat` and `Thread` for the Agents Playground, through its own page."""

from dataclasses import dataclass, field

from tests.harness.chats.platform import RUN_ID, PlatformThread
from tests.harness.waiting import eventually

_CARD = ".ac-adaptiveCard"
_READ = """cards => cards.map(card => ({
    words: card.innerText,
    labels: [...card.querySelectorAll("button")].map(button => button.textContent),
}))"""


@dataclass(eq=False)
class Card:
    position: int
    words: str = ""
    labels: list[str] = field(default_factory=list)


class PlaygroundChat:
    """The conversation that is on screen. `cards` are its cards, from the top."""

    person = None

    def __init__(self, page):
        self.page, self.frame = page, page.frame_locator("iframe")
        self.cards, self._is_channel = [], False

    async def open(self, url):
        # Its script is 9 MB.
        await self.page.goto(url, timeout=90_000)
        await self.until(lambda: self.cards)

    async def go_to_channel(self):
        await self.frame.get_by_role("treeitem", name="General").click()
        await self.frame.get_by_text("Start a new post").wait_for()
        self.cards, self._is_channel = [], True

    async def act_as(self, name):
        async with self.page.expect_response("**/acting-as"):
            await self.page.get_by_label("Acting as").select_option(label=name)

    async def type(self, text):
        await self.frame.get_by_role("textbox").nth(0 if self._is_channel else -1).click()
        if self._is_channel:
            await self.page.keyboard.type("@")
            await self.frame.get_by_role("menuitem", name="skillrelay").click()
        await self.page.keyboard.insert_text(f" {text}")
        await self.page.keyboard.press("Enter")

    async def start(self, text):
        await self.type(text)
        card = await self.until(lambda: next((c for c in self.cards if RUN_ID.search(c.words)), 0))
        return PlaygroundThread(self, card)

    def element(self, card):
        return self.frame.locator(_CARD).nth(card.position)

    async def press(self, card, label):
        await self.element(card).get_by_role("button", name=label, exact=True).click()

    async def until(self, check):
        async def fresh():
            for position, seen in enumerate(await self.frame.locator(_CARD).evaluate_all(_READ)):
                if position == len(self.cards):
                    self.cards.append(Card(position))
                vars(self.cards[position]).update(seen)
            return check()

        return await eventually(fresh, explain=lambda: "\n".join(map(str, self.cards)))


class PlaygroundThread(PlatformThread):
    def _id_of(self, card):
        return card.position

    @property
    def messages(self):
        """In a channel, the older post that welcomes people is below the thread."""
        after = self.chat.cards[self.run_card.position + 1 :]
        return [card for card in after if "Welcome to skillrelay" not in card.words]

    async def choose(self, label):
        card = await self._offering(label)
        self._answered.add(card.position)
        await self.chat.press(card, label)
