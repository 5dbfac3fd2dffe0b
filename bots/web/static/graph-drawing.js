// One skill's picture. It is laid out once; after that only attributes and counts change.

import { STATES, dotted, fill, sign, svg } from "./graph-elements.js";

const READABLE = 1;
const NATURAL = 1.3;
/** Pixels of the canvas that the picture leaves free: its padding, and a little more. */
const MARGIN = 20;
const MOVES = { ArrowDown: 1, ArrowRight: 1, ArrowUp: -1, ArrowLeft: -1, Home: -Infinity, End: Infinity };

export class Drawing {
  constructor(viz, graph, canvas, select) {
    this.graph = graph;
    this.canvas = canvas;
    this.picture = viz.renderSVGElement(graph.dot);
    fill(this.picture, { role: "group", "aria-label": "Steps" });
    for (const title of this.picture.querySelectorAll("title")) title.remove();
    canvas.replaceChildren(this.picture); // measuring needs it on the page
    const find = ({ id }) => this.picture.getElementById(id);
    this.nodes = new Map(graph.nodes.map((node) => [node.id, find(node)]));
    this.edges = new Map(graph.edges.map((edge) => [edge.id, find(edge)]));
    for (const name of this.picture.querySelectorAll(".cluster text")) {
      this.picture.querySelector(".graph").append(fill(name, { class: "stage-name" })); // above the edges
    }
    const nodes = [...this.nodes.values()];
    const boxes = nodes.map((node) => node.querySelector("path, polygon").getBBox());
    const widths = new Map([...this.picture.querySelectorAll(".node text")].map((text) => [text, text.getBBox().width]));
    nodes.forEach((node, index) => {
      node.parentNode.append(node); // above the edges, and in the order of the steps
      decorate(node, boxes[index], widths);
      node.onclick = () => select(node.id);
      node.onkeydown = (event) => {
        if (event.altKey || event.ctrlKey || event.metaKey) return; // Alt+Left is Back
        if (event.key in MOVES) nodes[Math.max(0, Math.min(index + MOVES[event.key], nodes.length - 1))].focus();
        else if (event.key === "Enter" || event.key === " ") select(node.id);
        else return;
        event.preventDefault();
      };
    });
    for (const edge of this.edges.values()) {
      edge.ariaHidden = true; // the panel lists them
      edge.onanimationend = () => edge.classList.remove("firing");
    }
  }

  show(call, selected) {
    if (!this.picture.isConnected) this.canvas.replaceChildren(this.picture);
    this.zoom();
    for (const { id, label, state, runs, visits } of call.nodes.values()) {
      const node = this.nodes.get(id);
      if (node.dataset.state !== state) {
        node.dataset.state = state;
        node.querySelector(".sign").replaceChildren(...sign(state).children);
      }
      const { done, of } = visits.at(-1)?.count ?? {};
      const facts = [STATES[state].word, runs > 1 && `${runs} visits`, of && `${done} of ${of}`];
      fill(node, { "aria-label": `${label}: ${facts.filter(Boolean).join(", ")}`, "aria-pressed": id === selected });
      const badge = dotted([of && `${done}/${of}`, runs > 1 && `×${runs}`]);
      setCount(node.querySelector(".shape"), badge, ({ x, y, width }, own) => [x + width + 4 - own, y]);
    }
    for (const { id, captions } of this.graph.edges) this.showEdge(id, captions, call.taken.get(id));
  }

  /** Several options can share an edge, so each label is marked and counted on its own. */
  showEdge(id, captions, counts) {
    const edge = this.edges.get(id);
    edge.classList.toggle("taken", Boolean(counts));
    const texts = [...edge.querySelectorAll(":scope > text")];
    for (const { lines, labels } of captions) {
      const count = labels.reduce((sum, label) => sum + (counts?.[label] ?? 0), 0);
      const own = texts.splice(0, lines.length);
      for (const text of own) text.classList.toggle("chosen", count > 0);
      const beside = ({ x, y, width, height }) => [x + width + 4, y + height / 2];
      setCount(own.at(-1), count > 1 ? `×${count}` : count && "✓", beside);
    }
  }

  fire(ids) {
    for (const id of ids) this.edges.get(id).classList.add("firing");
  }

  focus(id) {
    this.nodes.get(id).focus({ preventScroll: true });
  }

  reveal(id) {
    // Not scrollIntoView, which would also scroll a page that embeds this one.
    const node = this.nodes.get(id).getBoundingClientRect();
    const view = this.canvas.getBoundingClientRect();
    const offset = (from, to) =>
      node[from] < view[from] || node[to] > view[to]
        ? (node[from] + node[to] - view[from] - view[to]) / 2
        : 0;
    this.canvas.scrollBy(offset("left", "right"), offset("top", "bottom"));
  }

  /** The scale at which all of it shows. */
  get whole() {
    const { width, height } = this.picture.viewBox.baseVal;
    const { offsetWidth, offsetHeight } = this.canvas;
    return Math.max(0.05, Math.min((offsetWidth - MARGIN) / width, (offsetHeight - MARGIN) / height, NATURAL));
  }

  /** Until someone zooms, a large graph scrolls rather than shrinks past reading. */
  get scale() {
    return this.chosen ?? Math.max(this.whole, READABLE);
  }

  /** Without a scale, it fits the canvas as that now is. */
  zoom(scale) {
    if (scale) this.chosen = Math.min(Math.max(scale, Math.min(this.whole, 0.5)), 3);
    const { width, height } = this.picture.viewBox.baseVal;
    fill(this.picture, { width: width * this.scale, height: height * this.scale });
  }
}

function decorate(node, { x, y, width, height }, widths) {
  for (const shape of node.querySelectorAll("path, polygon")) shape.classList.add("shape");
  // Graphviz only estimates a line's width, and the reader's font decides it.
  for (const text of node.querySelectorAll("text")) {
    fill(text, { x: x + width / 2, "text-anchor": "middle" });
    if (widths.get(text) > width - 12) fill(text, { textLength: width - 12, lengthAdjust: "spacingAndGlyphs" });
  }
  node.prepend(svg("rect", { class: "halo", x: x - 4, y: y - 4, width: width + 8, height: height + 8, rx: 14 }));
  const corner = `translate(${x + 2} ${y + 2})`;
  fill(node, { role: "button", tabindex: 0 }, fill(sign("pending"), { transform: corner }));
}

/** A badge that follows `anchor`. `place(anchor's box, its own width)` gives its left and middle. */
function setCount(anchor, text, place) {
  if ((anchor.count?.textContent ?? "") === (text || "")) return;
  anchor.count?.remove();
  anchor.count = null;
  if (!text) return;
  const width = 7 + 6 * text.length;
  const [x, y] = place(anchor.getBBox(), width);
  const pill = svg("rect", { x, y: y - 6, width, height: 12, rx: 6 });
  anchor.count = svg("g", { class: "count" }, pill, svg("text", { x: x + width / 2, y: y + 3.4 }, text));
  anchor.after(anchor.count);
}
