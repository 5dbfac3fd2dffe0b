// The skills and the runs, as lists of links.

import { $, el, redraw, time } from "./local-elements.js";
import { button } from "./local-views.js";

const ENDINGS = { completed: "Completed", aborted: "Stopped", cancelled: "Cancelled", failed: "Failed" };
const ASKS = { inputs: "Needs input", confirmation: "Needs an answer", approval: "Needs approval", outcome: "Needs a decision", price: "Needs payment" };

export const addressOf = (kind, id) => `#${new URLSearchParams({ [kind]: id })}`;
export const waitsFor = (run, person) => run.awaited.some(({ id }) => id === person);

function link(kind, id, ...children) {
  const href = addressOf(kind, id);
  return el("a", { href, ariaCurrent: href === location.hash ? "page" : null }, children);
}

export function drawSkills(skills) {
  redraw($("skills"), [skills, location.hash], () => skills.map((skill) => el("li", {},
    link("skill", skill.id, skill.name, !skill.action && el("span", { className: "error" }, "Has errors")),
    skill.action && button({ label: "Run", action: skill.action }, { ariaLabel: `Run ${skill.name}` }))));
  redraw($("gallery"), skills, () => skills.map((skill) => el("li", {},
    el("a", { href: addressOf("skill", skill.id) }, el("strong", {}, skill.name),
      skill.lacks_model && el("span", { className: "lacking" }, "Needs a model, and none is set"),
      skill.action ? el("span", { className: "quiet" }, skill.description) : el("span", { className: "error" }, "Has errors")))));
}

function state(run, person) {
  if (ENDINGS[run.status]) return ENDINGS[run.status];
  if (waitsFor(run, person)) return ASKS[run.asks];
  if (run.asks) return run.awaited.length ? `Waits for ${run.awaited.map(({ name }) => name).join(", ")}` : "Waits for someone who is not here";
  if (run.paused_until) return ["Paused until ", time(run.paused_until)];
  return run.model_at_work ? "A model is at work" : "Running";
}

function row(run, person) {
  const tone = waitsFor(run, person) ? "yours" : run.status;
  return el("li", { className: tone }, link("run", run.id,
    el("span", { className: "title" }, el("strong", {}, run.title), run.about && ` ${run.about}`),
    time(run.started_at),
    el("span", { className: "quiet" },
      el("span", { className: "state" }, state(run, person)), ` · by ${run.requester}`, run.private && " · private")));
}

export function drawRuns(runs, person) {
  const group = (run) => (waitsFor(run, person) ? "Waiting for you" : ENDINGS[run.status] ? "Ended" : "Under way");
  const groups = { "Waiting for you": [], "Under way": [], Ended: [], ...Object.groupBy(runs, group) };
  redraw($("runs"), [runs, person, location.hash], () => Object.entries(groups).map(([title, found]) =>
    found.length && el("section", { ariaLabel: title },
      el("h2", {}, title, " ", title !== "Ended" && el("span", { className: "count" }, String(found.length))),
      el("ul", { role: "list" }, found.map((run) => row(run, person))))));
  const waiting = groups["Waiting for you"].length;
  redraw($("count"), waiting, () => waiting && String(waiting));
  document.title = waiting ? `(${waiting}) skillrelay` : "skillrelay";
}
