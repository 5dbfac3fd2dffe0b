// Making elements. Strings only ever become text nodes and attribute values, never markup.

export const STATES = {
  pending: { word: "Pending", sign: "" },
  active: { word: "Active", sign: "M0-4A4 4 0 1 1-4 0" },
  "awaiting-input": { word: "Awaiting input", sign: "M-2-3.2v6.4M2-3.2v6.4" },
  completed: { word: "Completed", sign: "M-3.6.2l2.5 2.6 4.7-5.4" },
  skipped: { word: "Skipped", sign: "M-3.5-3l3 3-3 3M1-3l3 3-3 3" },
  error: { word: "Error", sign: "M-2.8-2.8l5.6 5.6M2.8-2.8l-5.6 5.6" },
  stopped: { word: "Stopped", sign: "M-2-2h4v4h-4zM-1-1h2v2h-2z" },
};

export const dotted = (parts) => parts.filter(Boolean).join(" · ");
export const byId = (id) => document.getElementById(id);
export const html = (tag, ...rest) => fill(document.createElement(tag), ...rest);
export const svg = (tag, ...rest) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), ...rest);

export function fill(element, attributes = {}, ...children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children.filter(Boolean));
  return element;
}

export function sign(state) {
  return svg("g", { class: "sign" }, svg("circle", { r: 8.5 }), svg("path", { d: STATES[state].sign }));
}

export function icon(state) {
  const attributes = { class: "icon", viewBox: "-9 -9 18 18", "data-state": state, "aria-hidden": true };
  return svg("svg", attributes, sign(state));
}

export function setPill(pill, state, word = STATES[state].word) {
  if (pill.textContent === word) return; // or a screen reader would say it again
  pill.hidden = false;
  pill.dataset.state = state;
  pill.replaceChildren(icon(state), word);
}
