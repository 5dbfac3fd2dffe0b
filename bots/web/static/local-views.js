// Views as elements. Every string becomes a text node: nothing here is parsed as HTML.

export function el(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.flat().filter((child) => child || child === ""));
  return element;
}

const link = (href, ...text) => el("a", { href, target: "_blank", rel: "noreferrer" }, text);

function inline(part) {
  if (part.is === "Link") return link(part.url, part.text);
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
  if (node.is === "Code") return el("pre", {}, node.text);
  if (node.is === "Table") {
    const row = (cells, tag) => el("tr", {}, cells.map((cell) => el(tag, {}, cell.map(span))));
    return el("table", {}, row(node.head, "th"), node.rows.map((cells) => row(cells, "td")));
  }
  const prose = el("p", { className: `${node.kind} ${node.quoted ? "quoted" : ""}` }, node.spans.map(span));
  if (node.kind === "item") prose.dataset.marker = node.number === null ? "•" : `${node.number}.`;
  prose.style.marginLeft = `${node.depth * 1.4}em`;
  return prose;
}

function button(described, press) {
  const onclick = () => press(described.action);
  return el("button", { className: described.tone, type: "button", onclick }, described.label);
}

function block(described, press) {
  switch (described.is) {
    case "Heading":
      return el("h3", {}, described.text);
    case "Paragraph":
      return el("p", { className: described.quiet ? "quiet" : "" }, described.parts.map(inline));
    case "Markdown":
      return el("div", { className: "markdown" }, described.nodes.map(markdown));
    case "Fold":
      return el("details", {}, el("summary", {}, described.summary), described.blocks.map((b) => block(b, press)));
    case "Row":
      return el("div", { className: "row" }, block(described.text), button(described.button, press));
    default: {
      const kind = (line) => (described.diff && { "+": "added", "-": "removed" }[line[0]]) || "";
      const lines = described.text.replace(/\n$/, "").split("\n");
      return el("pre", {}, lines.map((line) => el("span", { className: kind(line) }, `${line}\n`)));
    }
  }
}

export function card(view, press) {
  const file = view.file && el("details", {}, el("summary", {}, "Show the file"), el("pre", {}, view.file.content));
  const buttons = view.buttons.length && el("div", { className: "buttons" }, view.buttons.map((b) => button(b, press)));
  return el("article", {}, view.blocks.map((b) => block(b, press)), file, buttons);
}

function control(field, value) {
  const choices = field.type === "boolean" ? [["true", "Yes"], ["false", "No"]] : field.enum?.map((c) => [c, c]);
  if (choices && field.type !== "array") {
    const options = [["", "Choose…"], ...choices];
    return el("select", {}, options.map(([key, text]) => el("option", { value: key, selected: key === value }, text)));
  }
  if (field.type === "number" || field.pattern) return el("input", { value });
  return el("textarea", { value, rows: Math.min(14, Math.max(2, value.split("\n").length)) });
}

export function form(described, submit, close) {
  const controls = new Map();
  const fields = described.fields.map((field, number) => {
    const input = control(field, described.values[field.name] ?? "");
    const error = described.errors[field.name];
    controls.set(field.name, Object.assign(input, { id: `field-${number}`, name: field.name }));
    if (error) Object.assign(input, { ariaInvalid: "true" }).setAttribute("aria-describedby", `error-${number}`);
    return el("div", { className: "field" },
      el("label", { htmlFor: input.id }, field.prompt || field.description || field.name),
      input,
      field.type === "array" && el("p", { className: "quiet" }, "Separate the items with commas."),
      error && el("p", { className: "error", id: `error-${number}` }, error));
  });
  const onsubmit = (event) => {
    event.preventDefault();
    submit(Object.fromEntries([...controls].map(([name, input]) => [name, input.value])));
  };
  return el("form", { onsubmit },
    el("h2", { id: "form-title" }, described.title), fields,
    el("div", { className: "buttons" },
      el("button", { className: "primary" }, described.submit),
      el("button", { type: "button", onclick: close }, "Not now")));
}
