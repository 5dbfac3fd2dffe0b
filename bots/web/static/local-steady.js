// A press counts only if the person can have meant it for that button.
//
// A button with `data-action` does something that cannot be taken back. It takes no press until it
// has stood still for a moment, nor within a moment of another press, taken or not. So a double
// click or a drumming finger cannot answer the card that takes the place of the one that was read.

import { $ } from "./local-elements.js";

/** Milliseconds. It is the usual limit for two clicks to be a double click. */
const MOMENT = 500;
/** Pixels that a button may shift without counting as moved. */
const LEEWAY = 2;
const TOO_SOON = "That press came too soon to count. Read, then press again.";
const NOTICE_MS = 4000;

/** By name, so that a card that is drawn again in place keeps its buttons ready. */
let places = new Map();
let pressedAt = -Infinity;
let pending = 0;
let timer, noticeTimer;
const notice = $("too-soon");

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
    const stayed = old && (byHand || Math.hypot(x - old.x, y - old.y) <= LEEWAY);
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

function say(text) {
  // An open dialog covers the rest of the page.
  const holder = document.querySelector("dialog[open]") ?? document.body;
  if (notice.parentElement !== holder) holder.append(notice);
  notice.textContent = text;
  clearTimeout(noticeTimer);
  if (text) noticeTimer = setTimeout(say, NOTICE_MS, "");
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
    const isRefused = event.detail > 1 || wait(button) > 0;
    if (isRefused) {
      event.preventDefault();
      event.stopPropagation();
    }
    // A double click is meant as one press, and its first click has had the answer.
    if (event.detail !== 2) say(isRefused ? TOO_SOON : "");
    pressedAt = performance.now();
    mark();
  }, true);
  addEventListener("keydown", (event) => {
    if (event.key === "Enter" && event.repeat && !event.target.matches("textarea")) event.preventDefault();
  }, true);
}
