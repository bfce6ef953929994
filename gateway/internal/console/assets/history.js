// The history, and the answer to "where is it?".
import { get } from "./api.js";
import { badge, card, clipped, empty, filter, h, heading, href, pager, queueLink, table, toneOf } from "./dom.js";
import { counted, instant, moment } from "./format.js";
import { messageLink } from "./queues.js";

const phrases = {
  queued: "Waiting in the queue", dead: "Set aside in the queue", held: "Held behind a gap in its group, for", replied: "Answered by its service, from",
  completed: "Taken by its service, from", forwarded: "Forwarded from", consumed: "Received by a consumer, from",
  transferred: "Acknowledged by the peer of", deleted: "Deleted from", dropped: "Dropped",
};

export const whereabouts = (trail) => h("div.where", null, badge(trail.state), h("b", null, phrases[trail.state] ?? "Last seen in", " ", queueLink(trail.queue)));

const maxEvents = 200;

export function timeline(events) {
  if (events.length === 0) return empty("Its history is not kept.");
  const item = (e) => h("li." + toneOf(e.kind), null,
    h("div", null, h("b", null, e.kind), h("span", null, [e.queue, e.service].filter(Boolean).join(" → ")), h("time", null, instant(e.time))),
    e.detail && h("p", null, e.detail));
  const hidden = events.length - maxEvents;
  return h("ol.timeline", null, hidden <= 0 ? events.map(item) :
    [item(events[0]), h("li", null, counted(hidden, "more event")), events.slice(hidden + 1).map(item)]);
}

export const search = ({ q }, live) => [
  heading(`Where is “${q ?? ""}”?`, "Messages with this id or correlation id, newest first."),
  live(async () => {
    const limit = 50;
    const { trails } = await get("search", { q, limit });
    if (trails.length === 0) return card("", empty("Nothing in the history or in a queue has exactly this id or correlation id. To search by a property, browse a queue with a selector."));
    return [trails.map((t) => h("section.card.result", null,
      h("div.toolbar", null, whereabouts(t), messageLink(t.id, t.queue)), timeline(t.events))),
    trails.length === limit && h("div.pager", null, h("a", { href: href("history", { correlation_id: q }) }, "All of them, in the history →"))];
  }),
];

// A time is typed as the page shows it, in the browser's zone. The API would take it for UTC.
function local(text = "") {
  const [, day, time] = text.trim().match(/^(\d{4}-\d\d-\d\d)(?:[ T]([\d:.]+))?$/) ?? [];
  return day && Date.parse(`${day}T${time ?? "00:00"}`) || text.trim();
}

export function history(parameters, live) {
  const field = (name, label, placeholder) => h("label", null, label, h("input", { name, value: parameters[name], placeholder, autocomplete: "off", spellcheck: "false" }));
  return [
    heading("History", "What has happened to each message, newest first."),
    card("",
      filter("history", {}, "Filter", field("correlation_id", "Correlation id"), field("queue", "Queue"), field("service", "Service"),
        field("since", "Since", "15m, or 2027-01-31 09:00"), field("until", "Until", "now")),
      live(async () => {
        const ask = (after) => get("history", { ...parameters, since: local(parameters.since), until: local(parameters.until), after, limit: 50 });
        let page = await ask(parameters.after);
        for (let tries = 0; page.trails.length === 0 && page.next && tries < 20; tries++) page = await ask(page.next);
        return [table(page.trails, page.next ? "No match in this stretch of the history. The next page looks further back." : "No message matches.", [
          ["Accepted", (t) => moment(t.accepted), "quiet"],
          ["Message", (t) => messageLink(t.id, t.queue)],
          ["Correlation id", (t) => h("span.id", null, t.correlation_id)],
          ["State", (t) => badge(t.state)],
          ["Queue", (t) => queueLink(t.queue)],
          ["Last event", (t) => clipped([t.events.at(-1).kind, t.events.at(-1).service, t.events.at(-1).detail].filter(Boolean).join(" · ")), "rest quiet"],
        ]), pager("history", parameters, page.next)];
      })),
  ];
}
