// The lines under a thread that say how its live runs stand.

import { $, el, redraw, time } from "./local-elements.js";
import { waitsFor } from "./local-lists.js";
import { button } from "./local-views.js";

/** It has a `name` if the thread has other live runs. */
function state(run, person, actAs, name) {
  if (run.status === "running") {
    return el("p", { className: "working" }, name ? `Working on ${name}…` : run.model_at_work ? "A model is at work…" : "Working…");
  }
  if (run.paused_until) return el("p", {}, name ? `${name} is paused until ` : "Paused until ", time(run.paused_until), ".");
  if (!run.awaited.length && run.absent.length) {
    return el("p", {}, `${name || "This"} waits for ${run.absent.join(", ")}, from a lookup. To act as them, add them under people.`);
  }
  if (!run.awaited.length || waitsFor(run, person)) return name && el("p", {}, `${name} waits for ${run.awaited.length ? "you" : "someone who is not here"}.`);
  return [
    el("p", {}, name ? `${name} waits. Act as` : "This waits for someone else. Act as"),
    el("div", { className: "buttons" }, run.awaited.map(({ id, name }) =>
      el("button", { type: "button", ariaLabel: `Act as ${name}`, onclick: () => actAs(id) }, name))),
  ];
}

function line(run, person, { actAs, stop }, isNamed) {
  const name = run.is_turn ? `${run.requester}’s request` : run.title;
  // The second click of a double click would stop the turn that comes next.
  const onclick = (event) => event.detail > 1 || stop();
  const ending = (each) => run.is_turn && run.status === "running"
    ? el("button", { type: "button", className: "ending", onclick }, "Stop")
    : button(each, { className: "ending", ariaLabel: `Cancel ${isNamed ? name : "the run"}` });
  return el("div", {}, state(run, person, actAs, isNamed && name), run.buttons.map(ending));
}

export function drawStanding({ live = [] }, person, acts) {
  // A turn goes back and forth between its model and its tools, which is not news to read out.
  const told = live.map((run) => ({ ...run, model_at_work: run.model_at_work && !run.is_turn }));
  redraw($("standing"), [told, person], () => told.map((run) => line(run, person, acts, live.length > 1)));
}
