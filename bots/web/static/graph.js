// The live graph page: which graph and which step are shown, and the run's headline.

import { Drawing } from "./graph-drawing.js";
import { STATES, byId, html, icon, setPill } from "./graph-elements.js";
import { calendar } from "./graph-lines.js";
import { Progress } from "./graph-progress.js";
import { address, follow } from "./graph-stream.js";
import { Visits, dotted } from "./graph-visits.js";
import { instance } from "./vendor/viz.js";

const CONNECTION = { live: "Live", lost: "Reconnecting…", expired: "" };
const EXPIRED = frameElement
  ? "This run can no longer be read, so the graph stays as it is."
  : "This link has expired, so the page no longer follows the run. Press Graph on the run’s card for a new one.";

class Page {
  drawings = new Map();
  visits = new Visits();
  /** The frame and node that someone chose. Without one, the page goes where the run goes. */
  chosen = null;

  constructor(viz, run) {
    this.viz = viz;
    this.opened = run.records;
    this.progress = new Progress(run.graphs);
    document.title = `${run.title} · skillrelay`;
    byId("title").textContent = run.title;
    this.hasRun = Boolean(run.id);
    byId("about").textContent = this.hasRun
      ? dotted([`Started by ${run.requester}`, calendar.format(run.started_at * 1000), `run ${run.id}`])
      : run.description;
    byId("follow").onclick = () => this.choose(null);
    byId("zoom-in").onclick = () => this.zoom(this.drawing.scale * 1.25);
    byId("zoom-out").onclick = () => this.zoom(this.drawing.scale / 1.25);
    byId("zoom-fit").onclick = () => this.zoom(this.drawing.whole);
    document.onkeydown = (event) => event.key === "Escape" && this.choose(null);
    this.show();
    new ResizeObserver(() => this.drawing.resize()).observe(byId("canvas"), { box: "border-box" });
  }

  get selection() {
    return this.chosen ?? this.progress.current;
  }

  zoom(scale) {
    this.drawing.zoom(scale);
    this.drawing.reveal(this.selection.id);
  }

  choose(selection) {
    this.chosen = selection;
    this.show();
    this.drawing.reveal(this.selection.id);
    // The button that was pressed may be gone now.
    this.drawing.nodes.get(this.selection.id).focus({ preventScroll: true });
  }

  take(records) {
    if (!records.length) return;
    for (const record of records) this.progress.take(record);
    // What happened before the page was opened is not played back.
    const fired = this.progress.fired.splice(0).filter(({ number }) => number > this.opened);
    this.show(fired);
    if (!this.chosen) this.drawing.reveal(this.selection.id);
  }

  show(fired = []) {
    const { frame, id } = this.selection;
    if (!this.drawings.has(frame)) {
      const select = (id) => this.choose({ frame, id });
      this.drawings.set(frame, new Drawing(this.viz, frame.graph, byId("canvas"), select));
    }
    const drawing = this.drawings.get(frame);
    if (drawing !== this.drawing) this.showPath(frame);
    this.drawing = drawing;
    drawing.show(frame, id, new Set(fired.filter((f) => f.frame === frame).map((f) => f.id)));
    setPill(byId("status"), ...(this.hasRun ? this.progress.status : ["pending", "Not started"]));
    this.showStep(frame, frame.node(id));
  }

  showPath(frame) {
    const parts = [html("b", { "aria-current": "page" }, frame.graph.name)];
    for (let { caller } = frame; caller; caller = caller.frame.caller) {
      const back = html("button", {}, caller.frame.graph.name);
      back.onclick = this.choose.bind(this, caller);
      parts.unshift(back, "›");
    }
    byId("path").replaceChildren(...parts);
    byId("path").hidden = !frame.caller;
  }

  showStep(frame, node) {
    byId("selected-name").textContent = node.label;
    byId("selected-about").textContent = dotted([node.stage, node.caption]);
    setPill(byId("selected-state"), node.state);
    byId("follow").hidden = !this.chosen;
    const child = frame.child(node.id);
    byId("open-child").hidden = !child;
    if (child) {
      byId("open-child").textContent = `Open ${child.graph.name}`;
      byId("open-child").onclick = () => this.choose({ frame: child, id: child.latest });
    }
    this.visits.show(node.visits);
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

document.body.classList.toggle("embed", new URLSearchParams(location.search).get("embed") === "1");
for (const [state, { word }] of Object.entries(STATES)) {
  byId("legend").append(html("li", {}, icon(state), word));
}
try {
  const [viz, run] = await Promise.all([instance(), load()]);
  const page = new Page(viz, run);
  if (run.id) follow(
    (records) => page.take(records),
    (connection) => {
      const word = connection === "live" && page.progress.ending ? "" : CONNECTION[connection];
      if (byId("connection").textContent !== word) byId("connection").textContent = word;
      if (connection === "expired") notify(EXPIRED);
    },
  );
} catch (error) {
  notify(`The graph could not be drawn. ${error.message} Reload the page to try again.`);
}
