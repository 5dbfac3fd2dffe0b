// A view as the elements of a card.

import { el, time } from "./local-elements.js";

const DIFF_MARKS = { "+": "added", "-": "removed", " ": "" };

const link = (href, ...text) => el("a", { href, target: "_blank", rel: "noreferrer" }, text);

function inline(part) {
  if (part.is === "Link") return link(part.url, part.text);
  if (part.is === "Moment") return time(part.at);
  if (part.is === "Mention") return el("span", { className: "mention" }, part.text);
  const tag = { Strong: "strong", Mono: "code" }[part.is];
  return tag ? el(tag, {}, part.text) : part.text;
}

function span(piece) {
  let node = piece.text;
  for (const [style, tag] of [["code", "code"], ["bold", "strong"], ["italic", "em"], ["strike", "s"]]) {
    if (piece[style]) node = el(tag, {}, node);
  }
  return piece.url ? link(piece.url, node) : node;
}

function markdown(node) {
  if (node.is === "Code") return verbatim(node);
  if (node.is === "Table") {
    const row = (cells, tag) => el("tr", {}, cells.map((cell) => el(tag, {}, cell.map(span))));
    const table = el("table", {}, row(node.head, "th"), node.rows.map((cells) => row(cells, "td")));
    return el("div", { className: "table" }, table);
  }
  const prose = el("p", { className: `${node.kind} ${node.quoted ? "quoted" : ""}` }, node.spans.map(span));
  if (node.kind === "item") prose.dataset.marker = node.number === null ? "•" : `${node.number}.`;
  prose.style.marginLeft = `${node.depth * 1.4}em`;
  return prose;
}

function verbatim({ text, diff }) {
  const lines = text.replace(/\n$/, "").split("\n").map((line) => {
    const className = diff ? DIFF_MARKS[line[0]] : undefined;
    if (className === undefined) return el("span", {}, `${line}\n`);
    return el("span", { className }, el("b", {}, line[0]), `${line.slice(1)}\n`);
  });
  return el("pre", { className: diff ? "diff" : "" }, lines);
}

/** The page hears its clicks in one place, and sends the action. */
export function button({ label, action, tone = "plain" }, properties = {}) {
  const element = el("button", { className: tone, type: "button", ...properties }, label);
  element.dataset.action = action;
  return element;
}

function block(described) {
  switch (described.is) {
    case "Heading":
      return el("h3", {}, described.text);
    case "Paragraph":
      return el("p", { className: described.quiet ? "quiet" : "" }, described.parts.map(inline));
    case "Markdown":
      return el("div", { className: "markdown" }, described.nodes.map(markdown));
    case "Fold":
      return el("details", {}, el("summary", {}, described.summary), described.blocks.map(block));
    case "Row":
      return el("div", { className: "row" }, block(described.text), button(described.button));
    default:
      return verbatim(described);
  }
}

/** As bytes of no type, which a browser saves and never runs. */
function download({ name, content }) {
  const href = `data:application/octet-stream,${encodeURIComponent(content.toWellFormed())}`;
  return el("p", {}, el("a", { href, download: name.split("/").pop() }, "Download"));
}

export function contents(view) {
  return [
    ...view.blocks.map(block),
    view.file && download(view.file),
    view.file && el("details", {}, el("summary", {}, "Show the file"), verbatim({ text: view.file.content })),
    view.buttons.length && el("div", { className: "buttons" }, view.buttons.map((each) => button(each))),
  ];
}

/** A view of the page's own, with a paragraph for each text. */
export function note(texts, tone = "plain") {
  const blocks = texts.map((text) => ({ is: "Paragraph", parts: [{ text }] }));
  return { title: texts[0], tone, blocks, buttons: [] };
}
