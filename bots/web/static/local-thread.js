// The cards in the middle of the page, and the line under them that says how their run stands.

import { $, el, redraw, time } from "./local-elements.js";
import { waitsFor } from "./local-lists.js";
import { button, contents } from "./local-views.js";

/** Pixels by which someone may scroll up from the newest card, and still be taken to the next. */
const NEAR = 120;

let cards = new Map();
let shown;
/** The card that gets the focus, once the form or the button that has it lets go. */
let next;

/** The card to act on, or else the last. */
export const foremost = () => [...$("thread").querySelectorAll(".asks")].at(-1) ?? $("thread").lastElementChild;

/** The end of the thread, unless that hides the top of the foremost card, which is where it is read from. */
function restingPlace() {
  const scroll = $("scroll");
  const top = foremost()?.offsetTop ?? 0;
  return Math.min(scroll.scrollHeight - scroll.clientHeight, top - 12);
}

export function clearThread() {
  cards = new Map();
  shown = next = undefined;
  $("scroll").scrollTop = 0;
  // A new log, so that a screen reader does not read out the whole of another thread.
  $("thread").replaceWith($("thread").cloneNode());
  redraw($("standing"), null, () => []);
}

function drawCard({ id, view }) {
  const card = cards.get(id) ?? el("article", { id: `message-${id}`, tabIndex: -1 });
  // A run's card changes all the time, which is not news to read out.
  if (cards.has(id)) card.ariaLive = "off";
  card.ariaLabel = view.title;
  card.className = `card ${view.tone ?? "plain"}`;
  card.classList.toggle("asks", view.buttons.some(({ action }) => /^(answer|retry):/.test(action)));
  const opened = [...card.querySelectorAll("details")].map((fold) => fold.open);
  redraw(card, view, () => contents(view));
  card.querySelectorAll("details").forEach((fold, at) => fold.toggleAttribute("open", Boolean(opened[at])));
  return card;
}

function standing(run, person, actAs) {
  if (run.status === "running") {
    return el("p", { className: "working" }, run.model_at_work ? "A model is at work…" : "Working…");
  }
  if (run.paused_until) return el("p", {}, "Paused until ", time(run.paused_until), ".");
  if (!run.awaited.length || waitsFor(run, person)) return null;
  return [
    el("p", {}, "This waits for someone else. Act as"),
    el("div", { className: "buttons" }, run.awaited.map(({ id, name }) =>
      el("button", { type: "button", ariaLabel: `Act as ${name}`, onclick: () => actAs(id) }, name))),
  ];
}

/** The keyboard goes to the card and never to its button, so that Enter cannot answer it unread. */
function passFocus() {
  const holder = document.activeElement;
  if (holder.matches("dialog *, #thread button")) return;
  if (holder.matches("body, #subject, #standing, #thread > .card")) next?.focus({ preventScroll: true });
  next = undefined;
}

function drawCards({ run, messages, buttons = [] }, person, actAs) {
  const thread = $("thread");
  const following = run && (!cards.size || $("scroll").scrollTop > restingPlace() - NEAR);
  const before = cards;
  cards = new Map(messages.map((message) => [message.id, drawCard(message)]));
  for (const [id, card] of before) if (!cards.has(id)) card.remove();
  [...cards.values()].forEach((card, at) => {
    if (thread.children[at] !== card) thread.insertBefore(card, thread.children[at] ?? null);
  });
  thread.classList.toggle("of-run", Boolean(run));
  redraw($("standing"), run && [run.status, run.model_at_work, run.paused_until, run.awaited, person, buttons],
    () => run && [standing(run, person, actAs), buttons.map((each) => button(each, { id: "cancel", ariaLabel: "Cancel the run" }))].flat());
  if (!following) return;
  const added = [...cards].filter(([id]) => !before.has(id)).map(([, card]) => card);
  next = added.findLast((card) => card.matches(".asks")) ?? added.at(-1) ?? next;
  $("scroll").scrollTop = Math.max($("scroll").scrollTop, restingPlace());
}

export function drawThread(thread, person, actAs) {
  const text = JSON.stringify(thread);
  if (text !== shown) drawCards(thread, person, actAs);
  shown = text;
  passFocus();
}
