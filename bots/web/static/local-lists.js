// The skills, the conversations and the runs, as lists of links.

import { $, el, redraw, time } from "./local-elements.js";
import { button } from "./local-views.js";

const ENDINGS = { completed: "Completed", aborted: "Stopped", cancelled: "Cancelled", failed: "Failed" };
const ASKS = { inputs: "Needs input", confirmation: "Needs an answer", ask: "Needs answers", approval: "Needs approval", outcome: "Needs a decision", price: "Needs payment", start: "Needs your go-ahead", sign_in: "Needs you to sign in" };
/** Skills that the start page shows. With more, the list gets a filter. */
const FEW = 12;
/** Skills in the list at one time. Each is two stops for the keyboard. */
const MOST = 40;

export const addressOf = (kind, id) => `#${new URLSearchParams({ [kind]: id })}`;
export const waitsFor = (run, person) => run.awaited.some(({ id }) => id === person);

function link(href, isCurrent, ...children) {
  return el("a", { href, ariaCurrent: isCurrent ? "page" : null }, children);
}

function drawFound(skills, wanted) {
  const words = wanted.split(/\s+/);
  const has = (...texts) => words.every((word) => texts.join(" ").toLowerCase().includes(word));
  const named = skills.filter(({ id, name }) => has(id, name));
  const found = [...new Set([...named, ...skills.filter(({ id, name, description }) => has(id, name, description))])];
  const count = found.length > MOST ? `The first ${MOST} of ${found.length}.` : wanted && `${found.length || "None"} found.`;
  redraw($("found"), count, () => count);
  return found.slice(0, MOST).map((skill) => el("li", {},
    link(addressOf("skill", skill.id), addressOf("skill", skill.id) === location.hash, skill.name, !skill.action && el("span", { className: "error" }, "Has errors")),
    skill.action && button({ label: "Run", action: skill.action }, { ariaLabel: `Run ${skill.name}` })));
}

export function drawSkills({ skills, version }) {
  const wanted = $("filter").value.trim().toLowerCase();
  $("filter").toggleAttribute("hidden", skills.length <= FEW && !wanted);
  redraw($("skills"), [version, wanted, location.hash], () => drawFound(skills, wanted));
  redraw($("gallery"), version, () => [...skills.slice(0, FEW).map((skill) => el("li", {},
    el("a", { href: addressOf("skill", skill.id) }, el("strong", {}, skill.name),
      skill.lacks_model && el("span", { className: "lacking" }, "Needs a model, and none is set"),
      skill.action ? el("span", { className: "quiet" }, skill.description) : el("span", { className: "error" }, "Has errors")))),
  skills.length > FEW && el("li", { className: "quiet" }, `And ${skills.length - FEW} more, in the list of skills.`)]);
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
  return el("li", { className: tone }, link(addressOf("run", run.id), addressOf("run", run.id) === location.hash,
    el("span", { className: "title" }, el("strong", {}, run.title), run.about && ` ${run.about}`),
    time(run.started_at),
    el("span", { className: "quiet" },
      el("span", { className: "state" }, state(run, person)), ` · by ${run.requester}`, run.private && " · private")));
}

function conversationRow({ id, title, people, at, is_working, private: isPrivate }, onShow) {
  const about = [is_working && "Working", people.join(", "), isPrivate && "private"];
  return el("li", { className: "conversation" }, link(addressOf("thread", id), id === onShow,
    el("span", { className: "title" }, title), time(at),
    el("span", { className: "quiet" }, about.filter(Boolean).join(" · "))));
}

export function drawRuns({ runs, conversations, thread }, person) {
  const group = (run) => (waitsFor(run, person) ? "Waiting for you" : ENDINGS[run.status] ? "Ended" : "Under way");
  const groups = { "Waiting for you": [], "Under way": [], Conversations: conversations, Ended: [], ...Object.groupBy(runs, group) };
  const onShow = thread?.run && !thread.run.is_turn ? null : thread?.id;
  redraw($("runs"), [runs, conversations, person, onShow, location.hash], () => Object.entries(groups).map(([title, found]) =>
    found.length && el("section", { ariaLabel: title },
      el("h2", {}, title, " ", title !== "Ended" && found !== conversations && el("span", { className: "count" }, String(found.length))),
      el("ul", { role: "list" }, found.map((each) => (found === conversations ? conversationRow(each, onShow) : row(each, person)))))));
  const waiting = groups["Waiting for you"].length;
  redraw($("count"), waiting, () => waiting && String(waiting));
  document.title = waiting ? `(${waiting}) skillrelay` : "skillrelay";
}
