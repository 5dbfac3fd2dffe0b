// What the server has said about a run, kept for drawing. Nothing is worked out here:
// engine/graph/changes.py names the changes, and progress.py beside it makes them.

const UNDER_WAY = ["active", "awaiting-input"];

/** One pass through one skill's graph: the run's own, or one start of a child. */
class Call {
  /** By edge: how often it was taken, by the place of the label that says why. */
  taken = new Map();

  constructor(key, graph, caller) {
    Object.assign(this, { key, graph, caller });
    const blank = (node) => ({ ...node, state: "pending", runs: 0, visits: [], calls: [] });
    this.nodes = new Map(graph.nodes.map((node) => [node.id, blank(node)]));
    this.latest = "start";
  }

  /** The calls that its step has made, itself among them. */
  get siblings() {
    return this.caller?.call.nodes.get(this.caller.node).calls ?? [];
  }

  /** Which of those it is, in words. */
  get place() {
    const { visit, item, of } = this.caller ?? {};
    const alike = this.siblings.filter(({ caller }) => caller.visit === visit && caller.item === item);
    const words = [
      this.siblings.some(({ caller }) => caller.visit !== visit) && `visit ${visit}`,
      item && `item ${item} of ${of}`,
      alike.length > 1 && `call ${alike.indexOf(this) + 1}`,
    ];
    return words.filter(Boolean).join(", ");
  }
}

export class Calls {
  standing = { call: 0, node: "start", state: "pending", ending: null };

  constructor(graphs) {
    this.graphs = graphs;
    this.byKey = new Map([["0", new Call("0", graphs[""], null)]]);
  }

  /** A key is a call's id. For a skill that a step has yet to call, it is `CALLER/NODE`. */
  get(key) {
    const [, outer, node] = String(key).match(/(.+)\/(.+)/) ?? [];
    if (node && !this.byKey.has(key) && this.get(outer)) this.#add(key, { call: this.get(outer), node });
    return this.byKey.get(String(key));
  }

  #add(key, caller) {
    const graph = this.graphs[caller.call.nodes.get(caller.node).ref];
    this.byKey.set(key, new Call(key, graph, caller));
    return this.byKey.get(key);
  }

  apply(change) {
    const call = this.get(change.call);
    const node = call?.nodes.get(change.node);
    switch (change.is) {
      case "Called": {
        const caller = { ...change, call: this.get(change.caller) };
        const child = this.#add(String(change.call), caller);
        child.siblings.push(child);
        caller.call.nodes.get(change.node).visits[change.visit - 1].entries.push({ child });
        break;
      }
      case "Marked": {
        const { state, runs, at } = change;
        Object.assign(node, { state, runs });
        if (!change.visit) break;
        const visit = (node.visits[change.visit - 1] ??= { began: at, entries: [] });
        Object.assign(visit, { state, ended: UNDER_WAY.includes(state) ? null : at });
        if (UNDER_WAY.includes(state)) call.latest = node.id;
        break;
      }
      case "Counted":
        node.visits[change.visit - 1].count = { done: change.done, of: change.of };
        break;
      case "Taken": {
        const counts = call.taken.get(change.edge) ?? [];
        counts[change.label ?? 0] = (counts[change.label ?? 0] ?? 0) + 1;
        call.taken.set(change.edge, counts);
        break;
      }
      case "Noted":
        node.visits[change.visit - 1].entries.push(change.record);
        break;
      case "Standing":
        this.standing = change;
    }
  }
}
