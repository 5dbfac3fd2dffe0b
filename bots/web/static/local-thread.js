// The messages in the middle of the page, and where the scroll and the keyboard go as more arrive.

import { $, el, redraw, time } from "./local-elements.js";
import { drawStanding } from "./local-standing.js";
import { contents } from "./local-views.js";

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
  // People may have talked on below a card that still waits.
  const isPassed = foremost()?.matches(":has(~ .said)");
  const top = (isPassed ? $("thread").lastElementChild : foremost())?.offsetTop ?? 0;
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

function drawSaid(card, { author, at, text, files, graph }, { showGraph }) {
  card.ariaLabel = `${author.name} wrote`;
  card.className = "said";
  redraw(card, graph, () => [
    el("p", { className: "quiet" }, el("strong", {}, author.name), time(at),
      graph && el("button", { type: "button", className: "link", onclick: () => showGraph(graph) }, "Show graph")),
    text.trim() && el("p", {}, text),
    files.length && el("ul", { className: "files", role: "list", ariaLabel: "Files" }, files.map((name) => el("li", { className: "file" }, name))),
  ]);
  return card;
}

/** `isOneOfMany`: whether the thread has other graphs than this message's. */
function drawCard(message, acts, isOneOfMany) {
  const { id, view, graph } = message;
  const card = cards.get(id) ?? el("article", { id: `message-${id}`, tabIndex: -1 });
  if (message.author) return drawSaid(card, message, acts);
  // A run's card changes all the time, which is not news to read out.
  if (cards.has(id)) card.ariaLive = "off";
  card.ariaLabel = view.title;
  card.className = `card ${view.tone ?? "plain"}`;
  card.classList.toggle("asks", view.buttons.some(({ action }) => /^(answer|retry|signin):/.test(action)));
  const opened = [...card.querySelectorAll("details")].map((fold) => fold.open);
  const offersGraph = graph && isOneOfMany;
  redraw(card, [view, offersGraph], () => [...contents(view),
    offersGraph && el("button", { type: "button", className: "link quiet", onclick: () => acts.showGraph(graph) }, "Show graph")]);
  card.querySelectorAll("details").forEach((fold, at) => fold.toggleAttribute("open", Boolean(opened[at])));
  return card;
}

/** The keyboard goes to the card and never to its button, so that Enter cannot answer it unread. */
function passFocus() {
  const holder = document.activeElement;
  if (holder.matches("dialog *, #thread button")) return;
  if (holder.matches("body, #subject, #standing, #thread > article")) next?.focus({ preventScroll: true });
  next = undefined;
}

function drawCards(shownNow, person, acts) {
  const { id, run, messages } = shownNow;
  const thread = $("thread");
  const hasSpoken = messages.some((message) => message.author?.id === person && !cards.has(message.id));
  const following = (run || id) && (!cards.size || hasSpoken || $("scroll").scrollTop > restingPlace() - NEAR);
  const before = cards;
  const isOneOfMany = messages.filter(({ graph }) => graph).length > 1;
  cards = new Map(messages.map((message) => [message.id, drawCard(message, acts, isOneOfMany)]));
  for (const [id, card] of before) if (!cards.has(id)) card.remove();
  [...cards.values()].forEach((card, at) => {
    if (thread.children[at] !== card) thread.insertBefore(card, thread.children[at] ?? null);
  });
  thread.classList.toggle("of-run", Boolean(run));
  drawStanding(shownNow, person, acts);
  if (!following) return;
  const added = [...cards].filter(([id]) => !before.has(id)).map(([, card]) => card);
  next = added.findLast((card) => card.matches(".asks")) ?? added.at(-1) ?? next;
  $("scroll").scrollTop = Math.max($("scroll").scrollTop, restingPlace());
}

/** `acts` has what the thread's own buttons do: `actAs(person)`, `showGraph(run)` and `stop()`. */
export function drawThread(thread, person, acts) {
  const text = JSON.stringify(thread);
  if (text !== shown) drawCards(thread, person, acts);
  shown = text;
  passFocus();
}
