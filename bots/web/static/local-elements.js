// Making elements. Every string becomes a text node: nothing here is parsed as HTML.

export const $ = (id) => document.getElementById(id);

export function el(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.flat(2).filter(Boolean));
  return element;
}

/** A time in the reader's own zone. The day is left out if it is today, and the year if it is this one. */
export function time(seconds) {
  const [at, now] = [new Date(seconds * 1000), new Date()];
  const day = at.toDateString() !== now.toDateString() && { month: "short", day: "numeric" };
  const year = at.getFullYear() !== now.getFullYear() && { year: "numeric" };
  const text = at.toLocaleString([], { hour: "numeric", minute: "2-digit", ...day, ...year });
  return el("time", { dateTime: at.toISOString(), title: at.toLocaleString([], { dateStyle: "full", timeStyle: "long" }) }, text);
}

const shown = new WeakMap();

/** Fills an element with what `make` gives, unless it already shows this data. The focus stays where it was. */
export function redraw(element, data, make) {
  const text = JSON.stringify(data);
  if (shown.get(element) === text) return;
  shown.set(element, text);
  const focused = element.contains(document.activeElement) && document.activeElement;
  element.replaceChildren(...[make()].flat().filter(Boolean));
  if (!focused) return;
  const name = (control) => control.dataset.action ?? control.href ?? control.textContent;
  const twin = [...element.querySelectorAll("a, button, summary")].find((control) => name(control) === name(focused));
  (twin ?? element).focus({ preventScroll: true });
}
