// The box under the thread: its words and files, and sending each message once.

import { $, el } from "./local-elements.js";

const box = $("command");
let files = [];
/** From the server: `most` files in a message, and `bytes` in each. */
let limits;
/** The message that may or may not have arrived. If it is sent again, it has the same key. */
let unconfirmed;
/** Messages go one by one, so that they stand in the order in which they were typed. */
let sending = Promise.resolve();

const megabytes = (bytes) => `${Number((bytes / 2 ** 20).toFixed(1))} MB`;

function drawFiles(trouble = []) {
  $("attached").replaceChildren(...files.map((file) => {
    const remove = () => {
      files = files.filter((other) => other !== file);
      drawFiles();
      box.focus();
    };
    return el("li", { className: "file" }, file.name,
      el("button", { type: "button", className: "dismiss", ariaLabel: `Remove ${file.name}`, onclick: remove }, "×"));
  }));
  $("unattached").textContent = trouble.join(" ");
}

function attach(offered) {
  const trouble = [];
  for (const file of offered) {
    if (file.size > limits?.bytes) trouble.push(`${file.name} is not attached: it is over ${megabytes(limits.bytes)}.`);
    else if (files.length >= limits?.most) trouble.push(`${file.name} is not attached: a message takes ${limits.most} files.`);
    else files.push(file);
  }
  drawFiles(trouble);
  box.focus();
}

/** A folder that is dropped looks like a file until it is read. */
async function unreadable(attached) {
  const read = await Promise.allSettled(attached.map((file) => file.slice(0, 1).arrayBuffer()));
  return attached.filter((file, at) => read[at].status === "rejected");
}

function submit(sender) {
  const message = { text: box.value, files };
  if (!message.text.trim() && !files.length) return;
  const { about, send } = sender();
  const content = JSON.stringify([about, message.text, files.map(({ name, size }) => [name, size])]);
  const key = unconfirmed?.content === content ? unconfirmed.key : crypto.randomUUID();
  box.value = "";
  files = [];
  drawFiles();
  sending = sending.then(async () => {
    const lost = await unreadable(message.files);
    const answer = lost.length ? {} : await send({ ...message, key });
    unconfirmed = answer.unconfirmed ? { content, key } : unconfirmed?.key === key ? null : unconfirmed;
    if (!lost.length && answer.reply?.tone !== "bad") return;
    box.value = [message.text, box.value].filter(Boolean).join("\n");
    files = [...message.files.filter((file) => !lost.includes(file)), ...files];
    drawFiles(lost.map(({ name }) => `Nothing was sent: ${name} is a folder, or has changed since it was attached.`));
  });
}

export function drawComposer(offer, isInThread) {
  limits = offer.files;
  const talks = offer.has_assistant && !offer.lacks_model;
  box.placeholder = !talks ? "A command, such as help" : isInThread ? "Reply in this thread" : "Say something, or type a command";
  $("no-model").toggleAttribute("hidden", !offer.lacks_model);
  if ($("model-help").textContent !== (offer.lacks_model ?? "")) $("model-help").textContent = offer.lacks_model;
}

/** `sender()` is called as a message leaves the box. It gives whom and where it is `about`, and how to `send` it. */
export function watchComposer(sender) {
  $("composer").onsubmit = (event) => {
    event.preventDefault();
    submit(sender);
  };
  box.onkeydown = (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    if (!event.repeat) submit(sender);
  };
  box.onpaste = (event) => {
    // Text that is copied from a document can come with a picture of itself.
    if (!event.clipboardData.files.length || event.clipboardData.types.includes("text/rtf")) return;
    event.preventDefault();
    attach(event.clipboardData.files);
  };
  let height;
  new ResizeObserver(() => {
    const grown = $("composer").offsetHeight - (height ?? Infinity);
    height = $("composer").offsetHeight;
    if (grown <= 0 || !$("welcome").hidden) return;
    // The newest message stays in view. The guard on presses must count that as a move.
    $("scroll").scrollTop += grown;
    dispatchEvent(new Event("resize"));
  }).observe($("composer"));
  $("attach").onclick = () => $("picker").click();
  $("picker").onchange = () => {
    attach($("picker").files);
    $("picker").value = "";
  };
  for (const name of ["dragover", "dragleave", "drop"]) {
    addEventListener(name, (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      // Or the browser would leave the page for the file.
      event.preventDefault();
      $("composer").classList.toggle("target", name === "dragover");
      if (name === "drop") attach(event.dataTransfer.files);
    });
  }
}
