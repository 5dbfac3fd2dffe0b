// One skill's picture. It is laid out once; after that only attributes and counts change.

import { STATES, fill, sign, svg } from "./graph-elements.js";

const READABLE = 1;
const NATURAL = 1.3;
const ARROWS = { ArrowDown: 1, ArrowRight: 1, ArrowUp: -1, ArrowLeft: -1 };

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
    const nodes = [...this.nodes.values()];
    const boxes = nodes.map((node) => node.getBBox());
    nodes.forEach((node, index) => {
      node.parentNode.append(node); // above the edges, and in the order of the steps
      decorate(node, boxes[index]);
      node.onclick = () => select(node.id);
      node.onkeydown = (event) => {
        if (event.key in ARROWS) nodes[index + ARROWS[event.key]]?.focus();
        else if (event.key === "Enter" || event.key === " ") select(node.id);
        else return;
        event.preventDefault();
      };
    });
    for (const edge of this.edges.values()) {
      edge.onanimationend = () => edge.classList.remove("firing");
    }
  }

  show(frame, selected, fired) {
    if (!this.picture.isConnected) this.canvas.replaceChildren(this.picture);
    this.resize();
    for (const { id, label } of this.graph.nodes) {
      const node = this.nodes.get(id);
      const { state, runs } = frame.node(id);
      if (node.dataset.state !== state) {
        node.dataset.state = state;
        node.querySelector(".sign").replaceChildren(...sign(state).children);
      }
      fill(node, {
        "aria-label": `${label}: ${STATES[state].word}${runs > 1 ? `, ${runs} visits` : ""}`,
        "aria-pressed": id === selected,
        tabindex: id === selected ? 0 : -1,
      });
      setCount(node, runs, () => {
        const { x, y, width } = node.querySelector(".shape").getBBox();
        return { x: x + width - 6, y };
      });
    }
    for (const [id, edge] of this.edges) {
      const taken = frame.taken.get(id) ?? 0;
      edge.classList.toggle("taken", taken > 0);
      if (fired.has(id)) edge.classList.add("firing");
      // A step's own count already says how often the way into it was taken.
      if (edge.querySelector(":scope > text")) setCount(edge, taken, () => besideLabel(edge));
    }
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
    return Math.min((offsetWidth - 36) / width, (offsetHeight - 36) / height, NATURAL);
  }

  /** Until someone zooms, a large graph scrolls rather than shrinks past reading. */
  get scale() {
    return this.chosen ?? Math.max(this.whole, READABLE);
  }

  zoom(scale) {
    this.chosen = Math.min(Math.max(scale, Math.min(this.whole, 0.5)), 3);
    this.resize();
  }

  resize() {
    const { width, height } = this.picture.viewBox.baseVal;
    fill(this.picture, { width: width * this.scale, height: height * this.scale });
  }
}

function decorate(node, { x, y, width, height }) {
  const shapes = node.querySelectorAll("path, polygon, ellipse");
  for (const shape of shapes) shape.classList.add("shape");
  const round = shapes[0].tagName === "ellipse";
  const halo = { x: x - 4, y: y - 4, width: width + 8, height: height + 8 };
  node.prepend(svg("rect", { class: "halo", ...halo, rx: round ? height : 14 }));
  const corner = `translate(${x + 2} ${y + 2})`;
  fill(node, { role: "button" }, fill(sign("pending"), { transform: corner }));
}

function besideLabel(edge) {
  const { x, y, width, height } = edge.querySelector(":scope > text").getBBox();
  return { x: x + width + 14, y: y + height / 2 };
}

function setCount(element, count, place) {
  const text = `×${count}`;
  const shown = element.querySelector(".count");
  if (shown?.textContent === text) return;
  shown?.remove();
  if (count < 2) return;
  const { x, y } = place();
  const width = 8 + 6 * text.length;
  const pill = svg("rect", { x: x - width / 2, y: y - 7, width, height: 14, rx: 7 });
  element.append(svg("g", { class: "count" }, pill, svg("text", { x, y: y + 3.4 }, text)));
}
