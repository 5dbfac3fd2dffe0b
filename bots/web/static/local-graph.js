// The pane with the graph of the run or skill on show.

import { graphFrame } from "./graph-frame.js";
import { $, el } from "./local-elements.js";
import { get } from "./local-server.js";

let shown;

/** `subject` is a run or a skill, or else words to show in its place. A new `version` of it is drawn afresh. */
export async function drawGraph(subject, person) {
  const key = JSON.stringify(subject);
  shown = { key, person, drawn: shown?.key === key };
  if (shown.drawn) return;
  $("graph").replaceChildren(subject.id ? "" : el("p", { className: "empty" }, subject));
  if (!subject.id) return;
  try {
    const frame = await graphFrame(() => get(`graph/${subject.kind}/${encodeURIComponent(subject.id)}`, { person: shown.person }));
    if (shown.key === key) $("graph").replaceChildren(frame);
  } catch {
    // The next drawing of the page asks again.
    if (shown.key === key) shown.key = undefined;
  }
}
