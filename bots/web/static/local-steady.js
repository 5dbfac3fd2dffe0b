// A press counts only if the person can have meant it for that button.
//
// A button with `data-action` does something that cannot be taken back. It takes no press until it
// has stood still for a moment, nor within a moment of another press, taken or not. So a double
// click or a drumming finger cannot answer the card that takes the place of the one that was read.

/** Milliseconds. It is the usual limit for two clicks to be a double click. */
const MOMENT = 500;
/** Pixels that a button may shift without counting as moved. */
const SLACK = 2;

/** By name, so that a card that is drawn again in place keeps its buttons ready. */
let places = new Map();
let pressedAt = -Infinity;
let pending = 0;
let timer;

const nameOf = (button) => `${button.parentElement.closest("[id]").id} ${button.dataset.action}`;
const buttons = () => [...document.querySelectorAll("[data-action]")];

function isInReach(button) {
  const dialog = document.querySelector("dialog[open]");
  return button.checkVisibility({ visibilityProperty: true }) && (!dialog || dialog.contains(button));
}

/** Milliseconds until the button takes a press. */
function wait(button) {
  const since = Math.max(places.get(nameOf(button))?.since ?? Infinity, pressedAt);
  return pending ? Infinity : since + MOMENT - performance.now();
}

/** Notes where each button is. Scrolling by hand is not a move: the person knows of it. */
function measure({ byHand = false } = {}) {
  places = new Map(buttons().filter(isInReach).map((button) => {
    const { x, y } = button.getBoundingClientRect();
    const old = places.get(nameOf(button));
    const stayed = old && (byHand || Math.hypot(x - old.x, y - old.y) <= SLACK);
    return [nameOf(button), { x, y, since: stayed ? old.since : performance.now() }];
  }));
  mark();
}

function mark() {
  const waits = buttons().map((button) => {
    const left = wait(button);
    button.ariaDisabled = left > 0 ? "true" : null;
    button.classList.toggle("arriving", performance.now() - places.get(nameOf(button))?.since < MOMENT);
    return left;
  }).filter((left) => left > 0 && left < Infinity);
  clearTimeout(timer);
  if (waits.length) timer = setTimeout(mark, Math.min(...waits));
}

/** No button takes a press until this request is answered. */
export async function alone(request) {
  pending += 1;
  mark();
  try {
    return await request;
  } finally {
    pending -= 1;
    mark();
  }
}

export function guardPresses() {
  // The page scrolls only along with a change, so this sees such a move before the scroll event does.
  const watched = { subtree: true, childList: true, attributeFilter: ["open", "hidden", "data-pane"] };
  new MutationObserver(() => measure()).observe(document.body, watched);
  addEventListener("resize", () => measure());
  addEventListener("scroll", () => measure({ byHand: true }), true);
  addEventListener("click", (event) => {
    const button = event.target.closest("[data-action]");
    if (!button) return;
    if (event.detail > 1 || wait(button) > 0) {
      event.preventDefault();
      event.stopPropagation();
    }
    pressedAt = performance.now();
    mark();
  }, true);
  addEventListener("keydown", (event) => {
    if (event.key === "Enter" && event.repeat && !event.target.matches("textarea")) event.preventDefault();
  }, true);
}
