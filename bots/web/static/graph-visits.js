// The selected step's visits, newest first. Old ones are folded, and drawn only when opened.

import { STATES, byId, dotted, html, icon } from "./graph-elements.js";
import { calendar, linesFor } from "./graph-lines.js";

const PAGE = 20;
const clock = new Intl.DateTimeFormat(undefined, { timeStyle: "medium" });

export class Visits {
  /** `open(call)` shows a child's graph. */
  constructor(open) {
    this.open = open;
    byId("earlier").onclick = () => {
      this.limit += 5 * PAGE;
      const [oldest] = [...this.rows.keys()].sort((a, b) => a - b);
      this.show(this.node);
      this.rows.get(oldest - 1).summary.focus(); // the button may be gone now
    };
  }

  show(node) {
    const list = byId("visits");
    const { visits } = node;
    if (node !== this.node) {
      this.node = node;
      this.rows = new Map();
      this.limit = PAGE;
      list.replaceChildren();
    }
    let oldest = Math.max(0, visits.length - this.limit);
    for (const [index, row] of this.rows) {
      // A visit that someone is reading is not folded away.
      if (row.touched && row.element.open) oldest = Math.min(oldest, index);
    }
    for (const [index, row] of this.rows) {
      if (index >= oldest) continue;
      row.element.remove();
      this.rows.delete(index);
    }
    let below = null;
    for (let index = oldest; index < visits.length; index++) {
      if (!this.rows.has(index)) {
        this.rows.set(index, new Row(node, index, this.open));
        list.insertBefore(this.rows.get(index).element, below);
      }
      this.rows.get(index).update(index === visits.length - 1);
      below = this.rows.get(index).element;
    }
    byId("earlier").hidden = oldest === 0;
    byId("earlier").textContent = `Show earlier visits (${oldest})`;
  }
}

class Row {
  /** The lines so far, and how many of the visit's entries they come from. */
  lines = [];
  read = 0;

  constructor(node, index, open) {
    Object.assign(this, { node, open, visit: node.visits[index], number: index + 1 });
    this.summary = html("summary");
    this.list = html("ol");
    this.element = html("details", { class: "visit" }, this.summary, this.list);
    this.summary.onclick = () => (this.touched = true);
    this.element.ontoggle = () => this.drawLines();
  }

  update(isLatest) {
    const { state, entries, began, ended, count } = this.visit;
    if (!this.touched) this.element.open = isLatest;
    const version = `${state} ${entries.length} ${count?.done}`;
    if (version === this.version) return;
    this.version = version;
    this.lines.push(...entries.slice(this.read).flatMap((entry) => linesFor(entry, this.node)));
    this.read = entries.length;
    const last = this.lines.findLast((line) => line.gist);
    const lasted = ended > began && html("span", { class: "lasted" }, ` · ${duration(ended - began)}`);
    this.summary.replaceChildren(
      icon(state),
      html("b", {}, `Visit ${this.number}`),
      html("span", { class: "visually-hidden" }, STATES[state].word),
      html("span", { class: "gist" }, dotted([count && `${count.done} of ${count.of}`, last?.gist])),
      html("span", { class: "when", title: calendar.format(began * 1000) }, clock.format(began * 1000), lasted),
    );
    this.drawLines();
  }

  drawLines() {
    if (!this.element.open) return;
    for (const { title, note, text, failed, child } of this.lines.slice(this.list.children.length)) {
      const head = html(child ? "button" : "b", {}, title);
      if (child) head.onclick = () => this.open(child);
      const parts = [head, note && html("span", {}, note), text && html("pre", { tabindex: 0 }, text)];
      this.list.append(html("li", failed ? { "data-state": "error" } : {}, ...parts));
    }
  }
}

function duration(seconds) {
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  const units = [["d", 86400], ["h", 3600], ["min", 60], ["s", 1]];
  const [unit, size] = units.find(([, size]) => seconds >= size);
  return `${Number((seconds / size).toFixed(1))} ${unit}`;
}
