// A form in the dialog. What is typed is kept, for this tab, until the server has taken it.

import { $, el } from "./local-elements.js";
import { button, contents } from "./local-views.js";

const MOST_ROWS = 14;

const typed = (input) => [input, () => input.value];
/** The server has read the value that it sent. A draft is as this page wrote it. */
const picked = (field, value) => (value === field.value ? field.picked : field.kind === "one" ? [value] : value.split(", "));

/** Each gives its element, and a function that reads its value as the text that the server takes. */
const CONTROLS = {
  line: (field, value) => typed(el("input", { value })),
  lines: (field, value) => typed(el("textarea", { value, rows: Math.min(MOST_ROWS, Math.max(2, value.split("\n").length)) })),
  one(field, value) {
    const options = [["", field.required ? "Choose…" : "None"], ...field.options];
    return typed(el("select", {}, options.map(([key, text]) => el("option", { value: key, selected: picked(field, value).includes(key) }, text))));
  },
  several(field, value) {
    const boxes = field.options.map(([key]) => el("input", { type: "checkbox", value: key, checked: picked(field, value).includes(key) }));
    const labels = boxes.map((box, at) => el("label", {}, box, field.options[at][1]));
    const read = () => boxes.filter((box) => box.checked).map((box) => box.value).join(", ");
    return [el("div", { className: "choices", role: "group" }, labels), read];
  },
};

function drawTick(field, value) {
  const box = el("input", { type: "checkbox", name: field.name, checked: value === "true" });
  return { element: el("label", {}, box, field.label), name: field.name, read: () => String(box.checked) };
}

function drawTicks(about, fields, changed) {
  const list = el("div", { className: "choices ticks", role: "group", ariaLabel: about }, fields.map((field) => field.element));
  const setAll = (label, checked) => el("button", { type: "button", className: "link", onclick() {
    for (const box of list.querySelectorAll("input")) box.checked = checked;
    changed();
  } }, label);
  return [el("p", { className: "quiet" }, `${about} `, setAll("Tick all", true), " · ", setAll("Tick none", false)), list];
}

function drawField(field, value, id) {
  if (field.kind === "tick") return drawTick(field, value);
  const [control, read] = CONTROLS[field.kind](field, value);
  const optional = !field.required && el("span", { className: "quiet" }, " (optional)");
  const hint = field.hint && el("p", { className: "quiet", id: `${id}-hint` }, field.hint);
  const error = field.error && el("p", { className: "error", id: `${id}-error` }, field.error);
  Object.assign(control, { id, name: field.name, ariaInvalid: error ? "true" : null });
  if (field.kind !== "several") control.ariaRequired = String(field.required);
  control.setAttribute("aria-labelledby", `${id}-label`);
  control.setAttribute("aria-describedby", [hint, error].filter(Boolean).map((each) => each.id).join(" "));
  const label = el("label", { htmlFor: id, id: `${id}-label` }, field.label, optional);
  return { element: el("div", { className: "field" }, label, hint, control, error), name: field.name, read };
}

/** `send` takes the values, and gives what the server answers. */
export function showForm(form, person, send) {
  const dialog = $("dialog");
  const key = `draft ${person} ${form.action}`;
  const draft = JSON.parse(sessionStorage.getItem(key)) ?? {};
  const fields = form.fields.map((field, at) => drawField(field, draft[field.name] ?? field.value, `field-${at}`));
  const values = () => Object.fromEntries(fields.map(({ name, read }) => [name, read()]));
  const refusal = el("div", { className: "error", role: "alert" });

  async function onsubmit(event) {
    event.preventDefault();
    const answer = await send(values());
    if (answer.form) return showForm(answer.form, person, send);
    // A reply with buttons, such as what a search found, is no refusal, and is shown in the chat.
    if (answer.reply && !answer.reply.buttons?.length) {
      refusal.replaceChildren(...contents(answer.reply).filter(Boolean));
      return refusal.scrollIntoView({ block: "nearest" });
    }
    sessionStorage.removeItem(key);
    dialog.close();
  }

  function onkeydown(event) {
    if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey) || event.repeat) return;
    event.preventDefault();
    submit.click();
  }

  function startOver() {
    sessionStorage.removeItem(key);
    showForm(form, person, send);
  }

  const oninput = () => sessionStorage.setItem(key, JSON.stringify(values()));
  const submit = button({ label: form.submit, action: form.action, tone: "primary" }, { type: "submit" });
  const isResumed = !form.fields.some((field) => field.error) && form.fields.some((field) => (draft[field.name] ?? field.value) !== field.value);
  dialog.replaceChildren(el("form", { onsubmit, oninput, onkeydown },
    el("h2", { id: "form-title" }, form.title),
    isResumed && el("p", { className: "quiet" }, "This is what you typed before. ",
      el("button", { type: "button", className: "link", onclick: startOver }, "Start over")),
    form.about ? drawTicks(form.about, fields, oninput) : fields.map((field) => field.element),
    refusal,
    el("div", { className: "buttons" }, submit, el("button", { type: "button", onclick: () => dialog.close() }, "Not now"))));
  if (!dialog.open) dialog.showModal();
  const first = dialog.querySelector(".field:has([aria-invalid])") ?? dialog;
  first.querySelector("input, select, textarea")?.focus();
}
