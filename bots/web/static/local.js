// The local chat: who acts, what is on show, and what follows from a command or a press.

import { $, el, redraw } from "./local-elements.js";
import { showForm } from "./local-form.js";
import { drawGraph } from "./local-graph.js";
import { addressOf, drawRuns, drawSkills } from "./local-lists.js";
import { Shut, get, post } from "./local-server.js";
import { alone, guardPresses } from "./local-steady.js";
import { clearThread, drawThread, foremost } from "./local-thread.js";
import { contents, note } from "./local-views.js";

const RETRY_MS = 1000;
const SHUT = "This page's address no longer works. Open the one that skillrelay printed when it started.";
const UNCONFIRMED = "That was not confirmed. If nothing comes of it, try again.";
const NO_RUN = "There is no such run for this person. It is private, or no longer kept.";

// Both belong to the tab and outlast a reload: the person in its storage, the rest in its address.
let person = sessionStorage.getItem("person");
const onShow = (kind) => new URLSearchParams(location.hash.slice(1)).get(kind);

let skills = [];
/** The runs and the thread, as the server last gave them for this person. */
let state = null;
let asking = new AbortController();

function showPane(name) {
  document.body.dataset.pane = name;
  for (const tab of $("panes").children) tab.ariaPressed = String(tab.dataset.pane === name);
}

/** A reply for this person alone. It is no part of the thread, so it says what it answers. */
function tell(view, command) {
  const dismiss = () => {
    tell(null);
    $("command").focus();
  };
  $("reply").replaceChildren(!view ? "" : el("article", { className: `card ${view.tone}`, ariaLabel: view.title },
    el("div", { className: "row" },
      el("p", { className: "quiet" }, command && [el("code", {}, command), " · "], "Only you can see this"),
      el("button", { className: "dismiss", type: "button", ariaLabel: "Dismiss", onclick: dismiss }, "×")),
    contents(view)));
  if (view) showPane("chat");
}

function skillThread(skill) {
  const view = skill?.card ?? note(skill ? [`${skill.name} has errors.`, ...skill.errors] : ["There is no such skill."], "bad");
  return { messages: [{ id: "skill", view }] };
}

function draw() {
  // A browser drops the click if what is held down is replaced. The next poll draws instead.
  if (document.querySelector(":is(a, button, summary):active")) return;
  drawSkills(skills);
  if (!state) return;
  drawRuns(state.runs, person);
  const skill = skills.find(({ id }) => id === onShow("skill"));
  const thread = onShow("skill") ? skillThread(skill) : state.thread ?? { messages: [{ id: "none", view: note([NO_RUN]) }] };
  const subject = thread.run?.title ?? skill?.name ?? "Start";
  redraw($("subject"), subject, () => subject);
  $("welcome").toggleAttribute("hidden", Boolean(onShow("run") || onShow("skill")));
  drawThread(thread, person, actAs);
  const graph = thread.run ? { kind: "run", id: thread.run.id } : skill?.card ? { kind: "skill", id: skill.id, version: skill.digest } : null;
  drawGraph(graph, person);
}

/** Drops the request under way, whose answer would be out of date. */
function askAgain() {
  state = null;
  asking.abort();
}

/** After a change of person or subject. Nothing of the old one stays on the page. */
function turn() {
  $("dialog").close();
  tell(null);
  clearThread();
  askAgain();
}

function show(address) {
  if (address !== location.hash) history.pushState(null, "", address);
  turn();
  showPane("chat");
  if (document.activeElement !== $("command")) $("subject").focus();
}

function actAs(id) {
  person = $("person").value = id;
  sessionStorage.setItem("person", id);
  turn();
}

async function send(request) {
  try {
    return await alone(post("act", { person, run: onShow("run"), ...request }));
  } catch (error) {
    return { reply: note([error instanceof Shut ? SHUT : UNCONFIRMED], "bad") };
  } finally {
    askAgain();
  }
}

async function press(action) {
  const answer = await send({ action });
  if (answer.form) {
    return showForm(answer.form, person, async (values) => {
      const result = await send({ action, values });
      if (result.reply?.buttons?.length) tell(result.reply);
      return result;
    });
  }
  const refusedSkill = !answer.open && skills.find((skill) => skill.action === action);
  if (answer.open) show(addressOf("run", answer.open));
  else if (refusedSkill) show(addressOf("skill", refusedSkill.id));
  tell(answer.reply);
}

async function command(text) {
  $("command").value = "";
  const answer = await send({ text });
  if (answer.reply?.tone === "bad") $("command").value ||= text;
  if (answer.open) show(addressOf("run", answer.open));
  tell(answer.reply, text);
}

async function refresh(signal) {
  const offer = await get("skills", {}, signal);
  skills = offer.skills;
  if (!offer.people.some(({ id }) => id === person)) person = offer.people[0].id;
  redraw($("person"), offer.people, () => offer.people.map(({ id, name }) => el("option", { value: id, selected: id === person }, name)));
  draw();
  const changed = await get("state", { person, run: onShow("run") ?? "", seen: state?.revision ?? -1 }, signal);
  signal.throwIfAborted();
  state = changed ?? state;
  draw();
}

async function follow() {
  for (;;) {
    asking = new AbortController();
    try {
      await refresh(asking.signal);
      redraw($("trouble"), null, () => []);
    } catch (error) {
      if (asking.signal.aborted) continue;
      const text = error instanceof Shut ? SHUT : "Not connected. Is skillrelay still running? Trying again…";
      redraw($("trouble"), text, () => text);
      if (error instanceof Shut) return;
      await new Promise((resume) => setTimeout(resume, RETRY_MS));
    }
  }
}

guardPresses();
addEventListener("popstate", turn);
addEventListener("click", (event) => {
  const button = event.target.closest("[data-action][type=button]");
  const link = event.target.closest("a[href^='#']");
  if (button) press(button.dataset.action);
  if (link && !(event.ctrlKey || event.metaKey || event.shiftKey)) {
    event.preventDefault();
    show(link.getAttribute("href"));
  }
});
$("composer").onsubmit = (event) => {
  event.preventDefault();
  if ($("command").value.trim()) command($("command").value);
};
$("person").onchange = () => actAs($("person").value);
$("skip").onclick = () => {
  showPane("chat");
  (foremost() ?? $("subject")).focus();
};
for (const tab of $("panes").children) tab.onclick = () => showPane(tab.dataset.pane);
showPane("chat");
follow();
