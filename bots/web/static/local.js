// The local chat: who acts, what is on show, and what follows from a message or a press.

import { drawComposer, watchComposer } from "./local-composer.js";
import { $, el, redraw } from "./local-elements.js";
import { showForm } from "./local-form.js";
import { drawGraph } from "./local-graph.js";
import { addressOf, drawRuns, drawSkills } from "./local-lists.js";
import { Shut, get, post, upload } from "./local-server.js";
import { alone, guardPresses } from "./local-steady.js";
import { clearThread, drawThread, foremost } from "./local-thread.js";
import { contents, note } from "./local-views.js";

const RETRY_MS = 1000;
const SHUT = "This page's address no longer works. Open the one that skillrelay printed when it started.";
const UNCONFIRMED = "That was not confirmed. If nothing comes of it, try again.";
const NO_THREAD = "There is no such thread for this person. It is private, or no longer kept.";
const NO_SUBJECT = "Choose a skill to see its steps. They light up as it runs.";
const NO_GRAPH = "The graph of an answer is for the person who asked, since it shows their tools’ results.";

// Both belong to the tab and outlast a reload: the person in its storage, the rest in its address.
let person = sessionStorage.getItem("person");
const onShow = (kind) => new URLSearchParams(location.hash.slice(1)).get(kind);

/** Where a message goes. One that waits behind a conversation's first keeps this, and so joins it. */
let here = { run: onShow("run"), thread: onShow("thread") };

/** The skills, the people and the limits. */
let offer = null;
/** The card of the skill on show, with its id and digest. */
let skillCard = null;
/** The run whose graph was asked for. Without one, the pane follows the thread. */
let graphOf = null;
/** The lists and the thread, as the server last gave them for this person. */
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

const skillOnShow = () => offer.skills.find(({ id }) => id === onShow("skill"));

function skillThread(skill) {
  if (skill?.action) return { messages: skillCard?.id === skill.id && skillCard.view ? [{ id: "skill", view: skillCard.view }] : [] };
  const view = note(skill ? [`${skill.name} has errors.`, ...skill.errors] : ["There is no such skill."], "bad");
  return { messages: [{ id: "skill", view }] };
}

function graphFor(thread, skill) {
  if (skill?.action) return { kind: "skill", id: skill.id, version: skill.digest };
  if (graphOf ?? thread.graph) return { kind: "run", id: graphOf ?? thread.graph };
  return thread.id || thread.run ? NO_GRAPH : NO_SUBJECT;
}

function draw() {
  // A browser drops the click if what is held down is replaced. The next poll draws instead.
  if (!offer || document.querySelector(":is(a, button, summary):active")) return;
  drawSkills(offer);
  if (!state) return;
  drawRuns(state, person);
  const skill = skillOnShow();
  const thread = onShow("skill") ? skillThread(skill) : state.thread ?? { messages: [{ id: "none", view: note([NO_THREAD]) }] };
  const isStart = !["run", "thread", "skill"].some(onShow);
  const subject = state.conversations.find(({ id }) => id === thread.id)?.title ?? thread.run?.title ?? skill?.name ?? (isStart ? "Start" : "Conversation");
  redraw($("subject"), subject, () => subject);
  here.shown = thread.id;
  $("welcome").toggleAttribute("hidden", !isStart);
  $("bar").classList.toggle("visually-hidden", isStart);
  $("anew").toggleAttribute("hidden", isStart);
  drawComposer(offer, Boolean(thread.id));
  drawThread(thread, person, { actAs, showGraph, stop });
  drawGraph(graphFor(thread, skill), person);
}

function showGraph(run) {
  graphOf = run;
  draw();
  showPane("graph");
}

/** Drops the request under way, whose answer would be out of date. */
function askAgain() {
  state = null;
  asking.abort();
}

/** After a change of person or subject. Nothing of the old one stays on the page. */
function turn() {
  here = { run: onShow("run"), thread: onShow("thread") };
  graphOf = null;
  $("dialog").close();
  tell(null);
  clearThread();
  askAgain();
}

function show(address) {
  if (address !== location.hash) history.pushState(null, "", address);
  turn();
  showPane("chat");
  if (document.activeElement !== $("command")) $(address === "#" ? "command" : "subject").focus();
}

function actAs(id) {
  person = $("person").value = id;
  sessionStorage.setItem("person", id);
  turn();
}

async function send({ files = [], ...request }, { run, thread } = here) {
  try {
    const act = { person, run, thread, ...request, files: await Promise.all(files.map(upload)) };
    return await alone(post("act", act));
  } catch (error) {
    return { reply: note([error instanceof Shut ? SHUT : UNCONFIRMED], "bad"), unconfirmed: true };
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
  const refusedSkill = !answer.open && offer.skills.find((skill) => skill.action === action);
  if (answer.open) show(addressOf("run", answer.open));
  else if (refusedSkill) show(addressOf("skill", refusedSkill.id));
  tell(answer.reply);
}

async function stop() {
  $("command").focus();
  tell((await send({ stop: true })).reply);
}

async function say(message, place) {
  const answer = await send(message, place);
  const isElsewhere = answer.thread && answer.thread !== (place.shown ?? place.thread);
  if (place === here && answer.open) show(addressOf("run", answer.open));
  else if (place === here && isElsewhere) show(addressOf("thread", answer.thread));
  if (isElsewhere) Object.assign(place, { run: null, thread: answer.thread, shown: answer.thread });
  if (answer.thread) graphOf = null;
  if (message.person === person) tell(answer.reply, message.text);
  return answer;
}

async function refresh(signal) {
  offer = (await get("skills", { seen: offer?.version ?? "" }, signal)) ?? offer;
  if (!offer.people.some(({ id }) => id === person)) person = offer.people[0].id;
  redraw($("person"), offer.people, () => offer.people.map(({ id, name }) => el("option", { value: id, selected: id === person }, name)));
  const { id, digest } = skillOnShow() ?? {};
  if (digest && (skillCard?.id !== id || skillCard.digest !== digest)) {
    skillCard = { id, digest, view: await get(`skills/${encodeURIComponent(id)}`, {}, signal) };
  }
  draw();
  const changed = await get("state", { person, run: here.run ?? "", thread: here.thread ?? "", seen: state?.revision ?? -1 }, signal);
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
watchComposer(() => {
  const [author, place] = [person, here];
  return { about: [author, place.run, place.thread], send: (message) => say({ ...message, person: author }, place) };
});
$("filter").oninput = draw;
$("person").onchange = () => actAs($("person").value);
$("skip").onclick = () => {
  showPane("chat");
  (foremost() ?? $("subject")).focus();
};
for (const tab of $("panes").children) tab.onclick = () => showPane(tab.dataset.pane);
showPane("chat");
follow();
