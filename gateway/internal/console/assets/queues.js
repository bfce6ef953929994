// The queues, and one queue with its messages.
import { get, post, queuePath } from "./api.js";
import { charts, spans, trend } from "./chart.js";
import { action, badge, card, clipped, filter, h, heading, link, pager, queueLink, selectorField, table } from "./dom.js";
import { age, count, counted, moment, size } from "./format.js";

function state(q) {
  const paused = [q.intake_paused && "intake", q.delivery_paused && "delivery"].filter(Boolean);
  if (paused.length > 0) return badge("paused", paused.join(" and ") + " paused");
  if (q.capacity && q.depth >= q.capacity) return badge("full");
  if (q.kind === "dead") return q.depth ? badge("dead", "to review") : badge("idle", "empty");
  return q.kind === "retired" ? badge("retired", "not configured") : badge("up", "running");
}

export function queueTable(queues) {
  const deepest = Math.max(1, ...queues.map((q) => q.depth));
  return table(queues.toSorted((a, b) => !a.depth - !b.depth), "You have a right on no queue.", [
    ["Queue", (q) => queueLink(q.name)],
    ["Kind", (q) => q.kind, "quiet"],
    ["State", state],
    ["Depth", (q) => h("b", null, count(q.depth)), "number"],
    ["", (q) => q.depth > 0 && h("div.meter", { style: { width: q.depth / deepest * 100 + "%" } }), "rest"],
    ["Oldest", (q) => age(q.oldest), "number"],
    ["In", (q) => count(q.in), "number quiet"],
    ["Out", (q) => count(q.out), "number quiet"],
  ]);
}

// choose is what an action on messages sends: all of them must be asked for outright.
export const choose = (selector) => selector?.trim() ? { selector } : { all: true };

function controls(q, selector) {
  const path = queuePath(q.name);
  const toggle = (direction, paused) => action(`${paused ? "Resume" : "Pause"} ${direction}`,
    () => post(path + (paused ? "/resume" : "/pause"), { direction }).then(() => `${paused ? "Resumed" : "Paused"} the ${direction} of ${q.name}.`));
  const choice = choose(selector);
  return h("div.toolbar", null,
    h("div.actions", null, state(q), h("b", null, counted(q.depth, "message")), h("span.quiet", null, q.kind + " queue", q.capacity && `, capacity ${count(q.capacity)}`)),
    h("div.actions", null, q.kind !== "dead" && toggle("intake", q.intake_paused), toggle("delivery", q.delivery_paused),
      action(choice.all ? "Purge all" : "Delete matching", () => post(path + "/purge", choice).then((r) => `Deleted ${counted(r.count, "message")}.`), {
        danger: true,
        question: [`This deletes every message in ${q.name}`, choice.selector && [" that matches ", h("code", null, selector)], ". It cannot be undone."],
      })));
}

export const messageLink = (id, queue) => link(h("span.mono.id", { title: id }, id), "message", { id, queue });

const queue = (parameters, live) => [
  heading(parameters.name, "", spans("queues", parameters)),
  live(async () => {
    const [q, points] = await Promise.all([get(queuePath(parameters.name)), trend(parameters.name, parameters.span)]);
    return [controls(q, parameters.selector), charts(points)];
  }, 2000),
  card("Messages, in delivery order",
    filter("queues", { name: parameters.name }, "Browse", selectorField(parameters.selector, "JMS selector, such as  JMSType = 'order' AND amount > 100")),
    live(async () => {
      const { name, selector, after } = parameters;
      const page = await get(queuePath(name) + "/messages", { selector, after, limit: 50, bodies: "false" });
      return [table(page.messages, selector ? "No message matches." : "The queue is empty.", [
        ["Message", (m) => messageLink(m.id, name)],
        ["Correlation id", (m) => clipped(m.correlation_id), "rest"],
        ["Type", (m) => h("span.id", null, m.type)],
        ["State", (m) => badge(m.state)],
        ["Priority", (m) => m.priority, "number"],
        ["Deliveries", (m) => m.delivery_count ?? 0, "number"],
        ["Size", (m) => size(m.size), "number"],
        ["Sent", (m) => moment(m.timestamp), "quiet"],
      ]), pager("queues", parameters, page.next)];
    })),
];

export const queues = (parameters, live) => parameters.name ? queue(parameters, live) : [
  heading("Queues", "Choose one to browse, pause or purge it."),
  live(async () => card("", queueTable((await get("queues")).queues)), 2000),
];
