// What a visit shows for each kind of record: a title, a note beside it, and text beneath.

import { dotted } from "./graph-elements.js";

export const calendar = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
const list = new Intl.ListFormat("en");
const json = (value) => (Object.keys(value ?? {}).length ? JSON.stringify(value, null, 2) : "");
const failure = (title, text) => ({ title, text, failed: true, gist: text });
const act = (title, text) => ({ title, text, gist: title });
const vote = (d, who) => act(`${who} ${d.label ? `chose “${d.label}”` : "approved"}`, json(d.fields));
const result = (d) => ({ title: d.is_error ? "Tool error" : "Result", text: d.result, failed: d.is_error });
const call = (title, d) => ({ title, note: d.tool, text: json(d.arguments), gist: d.tool });
const until = (d) => `until ${calendar.format(d.until * 1000)}`;
const example = ({ role, content }) => ({ title: "Example", note: role, text: content });

const ASKED = { approval: "Approval asked for", start: "Go-ahead asked for", sign_in: "Sign-in asked for" };

const ENDED = {
  completed: () => act("The run completed"),
  failed: (d) => failure("The run failed", d.message),
  abort_option: (d, who) => act(`${who} stopped the run`),
  rejected: (d, who) => act(`Rejected by ${who}`),
  expired: () => act("Nobody answered in time"),
  cancelled: (d, who) => act(d.message ?? `${who} cancelled the run`),
};

const WHY_STOPPED = {
  abort_option: (who) => `${who} stopped the run.`,
  rejected: (who) => `${who} rejected it.`,
  expired: () => "Nobody answered in time.",
  cancelled: (who, d) => `${d.message ?? `${who} cancelled the run`}.`,
};

const LINES = {
  started: (d, who) => act(`Started by ${who}`, json(d.inputs)),
  child_started: (d) => ({ title: "Called", note: d.skill, text: json(d.inputs) }),
  child_finished: () => act("Handed its result back"),
  inputs: (d) => ({ title: "Inputs", text: json(d.values) }),
  prompt: (d, who, node) => [
    d.instructions && { title: "Instructions", text: d.instructions },
    ...node.examples.map(example),
    { title: "Prompt", text: d.text },
  ],
  summed_up: (d) => ({ title: "Summary", note: "in place of the conversation’s oldest part", text: d.text }),
  correction: (d) => ({ title: "Correction", note: "sent to the model", text: d.text }),
  reply: (d) => ({
    title: "Reply",
    note: d.tokens ? `${d.model} · ${d.tokens} tokens` : d.model,
    text: [d.text, ...d.calls.map((c) => `${c.name}(${c.arguments})`)].filter(Boolean).join("\n"),
    gist: d.text.slice(0, 120),
  }),
  schema_checked: (d) => !d.matches && failure("The reply did not match the schema"),
  asked: (d) => ({ title: ASKED[d.kind] ?? "Question", text: d.text }),
  answered: (d, who, node) => {
    if (node.type === "ask") return act(d.reason);
    if (d.ticked) return act(`${who} chose ${d.label}`);
    return d.label ? vote(d, who) : act(`${who} filled it in`);
  },
  said: (d) => ({ title: "Message", note: dotted([d.to && `to ${d.to}`, d.file && `with ${d.file}`]), text: d.text, gist: d.text.slice(0, 120) }),
  surveyed: (d) => ({
    title: "Who is asked",
    note: d.unlisted && `${d.unlisted} more could not be`,
    text: list.format(d.people) || "Nobody",
  }),
  replied: (d, who) => ({
    ...act(`${who} ${d.label ? `chose “${d.label}”` : "answered"}`, json(d.fields)),
    note: d.changed && "in place of an earlier answer",
  }),
  voted: vote,
  approved: (d, who) => act(`Approved by ${who}${d.ticked ? `: ${d.reason}` : ""}`),
  item_rejected: (d, who) => ({ ...call(`Item ${d.item}, ${who ? `rejected by ${who}` : "not approved in time"}`, d), failed: true }),
  item_failed: (d) => failure(`Item ${d.item} failed`, d.message),
  rejected: (d, who) => act(`Rejected by ${who}`, [d.reason, json(d.arguments)].filter(Boolean).join("\n")),
  edited: (d, who) => act(`Edited by ${who}`, json(d.edited)),
  expired: (d) => (d.missing ? act(d.reason, `No answer from ${list.format(d.missing)}.`) : ENDED.expired()),
  vote_lapsed: (d, who) => ({ title: `The vote of ${who} no longer counts`, text: d.reason }),
  withdrawn: (d) => ({ title: "The question was closed", text: d.reason }),
  reminded: (d) => ({ title: "A reminder was sent", note: d.people && `to ${list.format(d.people)}` }),
  escalated: () => ({ title: "More people were asked" }),
  read: (d) => [call("Tool call", d), result(d)],
  served: (d) => [call("Built-in call", d), result(d)],
  handed_over: (d) => ({ title: `Handed over to ${d.skill}`, note: `run ${d.run}`, gist: `Handed over to ${d.skill}` }),
  denied: (d) => [call("Call, not sent", d), failure("Denied", d.reason)],
  looked_up: (d) => Object.entries(d.found).map(([name, count]) => (
    { title: `Looked up “${name}”`, note: count === 1 ? "1 approver" : `${count} approvers` })),
  standing_began: (d, who) => ({ title: `${who} approved further calls ${until(d)}`, note: d.tool }),
  standing_ended: (d, who) => ({ title: `The approval ${until(d)} ${who ? `was ended by ${who}` : "has ended"}`, text: d.reason }),
  write_started: (d) => [
    ...(d.standing ?? []).map((each) => ({ title: `Approved in advance, ${until(each)}`, note: `in run ${each.run}` })),
    call("Write", d),
  ],
  write_finished: result,
  write_unknown: (d) => failure("Outcome unknown", d.reason),
  not_sent: (d) => failure("The call was not sent", d.message),
  write_not_sent: (d) => failure("The write was not sent", d.reason),
  read_failed: (d) => failure("The call failed", d.message),
  key_awaited: (d) => act(`Waits for ${d.behind}, which has the same key`),
  step_waiting: (d) => act(`Waits until ${calendar.format(d.until * 1000)}`),
  closing: (d, who) => act(`${d.message ?? `${who} cancelled the run`}; clean-up follows`),
  forced: (d, who) => act(`${who} ended the run by force`, d.undone.length && `Left undone: ${d.undone.join(", ")}`),
  step_stopped: (d, who) => act("Stopped for the clean-up", WHY_STOPPED[d.reason]?.(who, d)),
  step_resumed: () => act("Taken up again"),
  step_retrying: (d) => failure(`Failed; attempt ${d.attempt} follows`, d.message),
  step_skipped: (d) => ({ title: "Skipped", text: d.reason, gist: d.reason }),
  step_failed: (d) => failure("Failed", d.message),
  retried: (d, who) => act(`${who} retried the run`),
  ended: (d, who) => ENDED[d.reason](d, who),
};

/** Items that are under way together leave these in any order, so each line names its own. */
const OF_ONE_ITEM = /^(prompt|correction|reply|schema_checked|read|denied|not_sent|write_)/;

/** An entry is a record, or a child that the visit called. */
export function linesFor({ what, detail, by, child }, node) {
  if (!child) {
    const lines = [LINES[what]?.(detail, list.format(by), node)].flat().filter(Boolean);
    const named = (line) => ({ ...line, title: `Item ${detail.item} · ${line.title}` });
    return detail.item && OF_ONE_ITEM.test(what) ? lines.map(named) : lines;
  }
  const { item, of } = child.caller;
  const title = item ? `Item ${item} of ${of}` : `Called ${child.graph.name}`;
  return [{ title, gist: title, child }];
}
