// Dead letters by reason, with redrive.
import { get, post, queuePath } from "./api.js";
import { action, badge, card, clipped, empty, filter, h, heading, link, pager, queueLink, selectorField, table } from "./dom.js";
import { count, counted, moment, quote } from "./format.js";
import { choose, messageLink } from "./queues.js";

const reasons = {
  expired: "Expired", max_deliveries: "Out of deliveries", transfer_failed: "Transfer failed", group_closed: "Group closed",
  unreadable: "Unreadable", hop_limit: "Too many hops", unreadable_answer: "Unreadable answer",
  unclaimed_fault: "Unclaimed fault", outcome_unknown: "Outcome unknown", no_reply_queue: "No reply queue",
};
const reasonOf = (reason) => badge("dead", reasons[reason] ?? (reason || "unknown"));

export const deadActions = (selector, which, peerMayHave, suffix = "") => [
  action("Redrive" + suffix, () => post("dead/redrive", choose(selector)).then((r) => `Put back ${counted(r.count, "message")}.`), {
    question: `This puts ${which} back in the original queue.` + (peerMayHave ? " The peer may have received it already, and would then get it twice." : ""),
  }),
  action("Delete" + suffix, () => post("dead/delete", choose(selector)).then((r) => `Deleted ${counted(r.count, "message")}.`), {
    danger: true, question: `This deletes ${which}. It cannot be undone.`,
  }),
];

function byReason({ groups }, selector) {
  const within = (g) => [`JMS_WSRGATE_DeadReason = ${quote(g.reason)} AND JMS_WSRGATE_OriginalQueue = ${quote(g.queue)}`, selector && `(${selector})`].filter(Boolean).join(" AND ");
  return table(groups, "", [
    ["Reason", (g) => reasonOf(g.reason)],
    ["From", (g) => queueLink(g.queue)],
    ["Messages", (g) => link(h("b", null, count(g.count)), "dead", { selector: within(g) }), "number"],
    ["Latest detail", (g) => clipped(g.detail), "rest"],
    ["Latest", (g) => moment(g.last), "quiet"],
    ["", (g) => h("div.actions", null, deadActions(within(g), `this group (${counted(g.count, "message")} from ${g.queue}, and any since)`, g.peer_may_have))],
  ]);
}

export const dead = (parameters, live) => [
  heading("Dead letters", "Messages that expired, ran out of deliveries or could not be transferred. They stay until you decide."),
  filter("dead", {}, "Filter", selectorField(parameters.selector, "JMS selector, such as  JMSCorrelationID = 'order-4711'")),
  live(async () => {
    const selector = parameters.selector?.trim();
    const summary = await get("dead", { selector });
    if (summary.total === 0) return card("", empty(selector ? "No dead letter matches." : "There are no dead letters."));
    const page = await get(queuePath(summary.queue) + "/messages", { selector, after: parameters.after, limit: 50, bodies: "false" });
    const property = (m, name) => m.properties?.["JMS_WSRGATE_" + name]?.value;
    const all = deadActions(selector, `every dead letter${selector ? " that matches" : ""} (${count(summary.total)} just now)`,
      summary.groups.some((g) => g.peer_may_have), selector ? " matching" : " all");
    return [
      card([counted(summary.total, "dead letter") + ", by reason", h("span.actions", null, all)], byReason(summary, selector)),
      card("Messages", table(page.messages, "None on this page.", [
        ["Message", (m) => messageLink(m.id, summary.queue)],
        ["Correlation id", (m) => h("span.id", null, m.correlation_id)],
        ["From", (m) => queueLink(property(m, "OriginalQueue"))],
        ["Reason", (m) => reasonOf(property(m, "DeadReason"))],
        ["Detail", (m) => clipped(property(m, "DeadDetail")), "rest quiet"],
      ]), pager("dead", parameters, page.next)),
    ];
  }),
];
