// The panel about the selected step.

import { byId, dotted, html, setPill } from "./graph-elements.js";
import { Visits } from "./graph-visits.js";

export class Panel {
  /** `open(call)` shows a child's graph. */
  constructor(run, open) {
    Object.assign(this, { run, open, visits: new Visits(open) });
  }

  show(calls, call, id, description) {
    const node = call.nodes.get(id);
    if (node !== this.node) byId("details").scrollTop = 0;
    this.node = node;
    byId("selected-name").textContent = node.label;
    byId("selected-about").textContent = dotted([node.stage, node.caption]);
    byId("description").textContent = description || node.description || "";
    byId("body").hidden = !node.body;
    if (byId("body-text").textContent !== (node.body ?? "")) byId("body-text").textContent = node.body;
    if (this.run) setPill(byId("selected-state"), node.state);
    byId("open-child").hidden = !node.ref;
    if (node.ref) {
      const child = node.calls.at(-1) ?? calls.get(`${call.key}/${id}`);
      byId("open-child").textContent = dotted([`Open ${child.graph.name}`, child.place]);
      byId("open-child").onclick = () => this.open(child);
    }
    byId("unvisited").hidden = !this.run || node.visits.length > 0;
    this.visits.show(node);
    this.showWays(call, id);
  }

  /** The edges in words: whole, where the drawing may cut them, and for a screen reader. */
  showWays(call, id) {
    const ways = call.graph.edges.flatMap(({ id: edge, source, target, labels }) =>
      (source !== id ? [] : labels.length ? labels : [""]).map((label, place) => {
        const count = call.taken.get(edge)?.[place];
        const taken = count && html("b", {}, count > 1 ? `taken ${count} times` : "taken");
        return html("li", {}, html("span", {}, `${label} → ${call.nodes.get(target).label}`.trim()), taken);
      }),
    );
    byId("ways").hidden = !ways.length;
    byId("ways").querySelector("ul").replaceChildren(...ways);
  }
}
