// The graph page: which call and which step are shown, and the run's headline.

import { Calls } from "./graph-calls.js";
import { Drawing } from "./graph-drawing.js";
import { STATES, byId, dotted, html, icon, setPill } from "./graph-elements.js";
import { calendar } from "./graph-lines.js";
import { Panel } from "./graph-panel.js";
import { address, follow } from "./graph-stream.js";
import { instance } from "./vendor/viz.js";

const CONNECTION = { live: "Live", lost: "Reconnecting…", expired: "" };
const EXPIRED = frameElement
  ? "This run can no longer be read, so the graph stays as it is."
  : "This link has expired, so the page no longer follows the run. Press Graph on the run’s card for a new one.";
/** By the reason for the run's ending, or else by its state. */
const STANDINGS = {
  pending: "Not started",
  active: "Running",
  queued: "Queued",
  failed: "Failed",
  rejected: "Rejected",
  expired: "Expired",
  cancelled: "Cancelled",
};

class Page {
  drawings = new Map();
  /** The call's key and the node that someone chose. Without them, the page goes where the run goes. */
  chosen = history.state;

  constructor(viz, { title, graphs, run }) {
    Object.assign(this, { viz, run, calls: new Calls(graphs) });
    this.panel = new Panel(run, (call) => this.choose({ call: call.key, node: call.latest }));
    this.about = run
      ? dotted([`Started by ${run.requester}`, calendar.format(run.started_at * 1000), `run ${run.id}`])
      : graphs[""].description;
    byId("about").textContent = this.about;
    this.retitle(title);
    this.listen();
    this.show();
    new ResizeObserver(() => this.fit()).observe(byId("canvas"), { box: "border-box" });
  }

  listen() {
    const keys = { "+": "zoom-in", "=": "zoom-in", "-": "zoom-out", 0: "zoom-fit" };
    byId("follow").onclick = () => this.choose(null);
    byId("zoom-in").onclick = () => this.fit(this.drawing.scale * 1.25);
    byId("zoom-out").onclick = () => this.fit(this.drawing.scale / 1.25);
    byId("zoom-fit").onclick = () => this.fit(this.drawing.whole);
    addEventListener("keydown", ({ key, ctrlKey, metaKey, altKey }) => {
      if (ctrlKey || metaKey || altKey || byId("key").matches(":popover-open")) return;
      if (key === "Escape" && this.chosen) this.choose(null);
      else if (key in keys) byId(keys[key]).click();
    });
    addEventListener("popstate", ({ state }) => this.go(state));
  }

  retitle(title) {
    this.title = title;
    document.title = `${title} · skillrelay`;
    Object.assign(byId("title"), { textContent: title, title });
  }

  get selection() {
    // After a reload, the chosen call is unknown until the history has come.
    const { call, node } = this.chosen && this.calls.get(this.chosen.call) ? this.chosen : this.calls.standing;
    return { call: this.calls.get(call), node };
  }

  fit(scale) {
    this.drawing.zoom(scale);
    this.drawing.reveal(this.selection.node);
  }

  /** Going to another call is a step for the browser's Back. */
  choose(chosen) {
    const leaves = chosen && chosen.call !== this.selection.call.key;
    history[leaves ? "pushState" : "replaceState"](chosen, "");
    this.go(chosen);
  }

  go(chosen) {
    this.chosen = chosen;
    this.show();
    // The button that was pressed may be gone now.
    if (!document.activeElement.matches("#path [data-turn]")) this.drawing.focus(this.selection.node);
    this.drawing.reveal(this.selection.node);
  }

  take({ changes, title, is_past }) {
    if (title) this.retitle(title);
    if (!changes.length) return;
    for (const change of changes) this.calls.apply(change);
    this.show();
    const { call, node } = this.selection;
    // What happened before the page was opened is not played back.
    const fired = changes.filter((change) => change.is === "Taken" && String(change.call) === call.key);
    if (!is_past) this.drawing.fire(fired.map(({ edge }) => edge));
    if (!this.chosen) this.drawing.reveal(node);
  }

  show() {
    const { call, node } = this.selection;
    const hadFocus = byId("canvas").contains(document.activeElement);
    if (!this.drawings.has(call.graph)) {
      const select = (node) => this.choose({ call: this.selection.call.key, node });
      this.drawings.set(call.graph, new Drawing(this.viz, call.graph, byId("canvas"), select));
    }
    this.drawing = this.drawings.get(call.graph);
    this.drawing.show(call, node);
    if (hadFocus && !byId("canvas").contains(document.activeElement)) this.drawing.focus(node);
    const { state, ending, is_queued } = this.calls.standing;
    // A run is pending only until its history has come.
    if (!this.run || state !== "pending") setPill(byId("status"), state, STANDINGS[ending ?? (is_queued ? "queued" : state)]);
    byId("follow").hidden = !(this.run && this.chosen);
    this.showPath(call, node);
    // The header may have had to cut these.
    const whole = call.caller ? call.graph.description : dotted([this.title, this.about]);
    this.panel.show(this.calls, call, node, node === "start" && whole);
  }

  showPath(call, node) {
    byId("path").hidden = !call.caller;
    for (const button of byId("path").querySelectorAll("[data-turn]")) {
      const other = call.siblings[call.siblings.indexOf(call) + Number(button.dataset.turn)];
      button.hidden = call.siblings.length < 2 || !call.siblings.includes(call);
      // Not `disabled`, which would drop the keyboard's focus.
      button.ariaDisabled = !other;
      button.onclick = () => other && this.choose({ call: other.key, node });
    }
    const named = ({ graph, place }) => dotted([graph.name, place]);
    const version = `${call.key} ${call.place}`;
    if (version === this.path) return;
    this.path = version;
    const parts = [html("b", { "aria-current": "page" }, named(call))];
    for (let { caller } = call; caller; caller = caller.call.caller) {
      const back = html("button", {}, named(caller.call));
      back.onclick = this.choose.bind(this, { call: caller.call.key, node: caller.node });
      parts.unshift(back, "›");
    }
    byId("callers").replaceChildren(...parts);
  }
}

function notify(text) {
  byId("notice").textContent = text;
  byId("notice").hidden = false;
}

async function load() {
  const reply = await fetch(address("graph"));
  if (!reply.ok) throw new Error(`The server answered ${reply.status}.`);
  return reply.json();
}

function tell(page, connection) {
  const word = connection === "live" && page.calls.standing.ending ? "" : CONNECTION[connection];
  if (byId("connection").textContent !== word) byId("connection").textContent = word;
  byId("connection").className = connection;
  if (connection === "expired") notify(EXPIRED);
}

document.body.classList.toggle("embed", new URLSearchParams(location.search).get("embed") === "1");
for (const [state, { word }] of Object.entries(STATES)) {
  byId("legend").append(html("li", {}, icon(state), word));
}
try {
  const page = new Page(...(await Promise.all([instance(), load()])));
  if (page.run) follow((event) => page.take(event), (connection) => tell(page, connection));
} catch (error) {
  notify(`The graph could not be drawn. ${error.message} Reload the page to try again.`);
}
