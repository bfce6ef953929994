// One message: where it is, its body, its properties and its timeline.
import { get, post, queuePath, unless } from "./api.js";
import { deadActions } from "./dead.js";
import { action, badge, card, empty, facts, h, heading, link, queueLink, table } from "./dom.js";
import { counted, instant, quote, size } from "./format.js";
import { timeline, whereabouts } from "./history.js";
import { formatXML } from "./xml.js";

// Past this many characters a page would be slow, and nobody would read it there.
const shown = 100_000;

const decode = (base64) => Uint8Array.from(atob(base64), (c) => c.charCodeAt(0));

// A download is never given its own content type, so that no browser opens it as a page.
const download = (label, name, content) => h("button", { onclick: () => {
  const url = URL.createObjectURL(new Blob([content()], { type: "application/octet-stream" }));
  h("a", { href: url, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(url), 60000);
} }, label);

function hexDump(bytes) {
  const lines = [];
  for (let at = 0; at < bytes.length; at += 16) {
    const row = [...bytes.subarray(at, at + 16)];
    lines.push(at.toString(16).padStart(6, "0") + "  " + row.map((b) => b.toString(16).padStart(2, "0")).join(" ").padEnd(49) +
      row.map((b) => b >= 32 && b < 127 ? String.fromCharCode(b) : ".").join(""));
  }
  return lines.join("\n");
}

const values = (entries, none) => table(entries, none, [
  ["Name", ([name]) => h("span.mono.id", { title: name }, name)], ["Type", ([, v]) => v.type, "quiet"], ["Value", ([, v]) => String(v.value), "rest wrap"],
]);

function body(m) {
  const title = (...buttons) => [h("span", null, "Body ", h("span.quiet", null, [m.body_type, m.content_type, size(m.size)].filter(Boolean).join(" · "))), h("span.actions", null, buttons)];
  const cut = empty("Only the start is shown. The download has it all.");
  if (m.map || m.stream) return card(title(), values(Object.entries(m.map ?? m.stream).slice(0, 1000), "It has no entries."), Object.keys(m.map ?? m.stream).length > 1000 && empty("Only the first 1,000 entries are shown."));
  if (m.bytes !== undefined) {
    return card(title(download("Download", "body.bin", () => decode(m.bytes))), h("pre", { id: "body" }, hexDump(decode(m.bytes.slice(0, 2048)))), m.bytes.length > 2048 && cut);
  }
  if (m.text === undefined) return card(title(), empty("It has no body."));
  const text = m.text.slice(0, shown);
  const isXML = text.trimStart().startsWith("<");
  const formatted = h("pre", { id: "body" }, isXML ? formatXML(text) : text);
  const stored = h("pre", { hidden: true }, text);
  const toggle = isXML && h("button", { onclick: () => {
    [stored.hidden, formatted.hidden] = [formatted.hidden, stored.hidden];
    toggle.textContent = stored.hidden ? "As stored" : "Formatted";
  } }, "As stored");
  return card(title(toggle, download("Download", isXML ? "body.xml" : "body.txt", () => m.text)), formatted, stored, m.text.length > shown && cut);
}

const content = (m) => [
  body(m),
  card("Properties", values(Object.entries(m.properties ?? {}), "It has none.")),
  m.soap_headers && card("SOAP headers", h("pre", null, formatXML(m.soap_headers.join("").slice(0, shown)))),
  m.attachments && card("Attachments", table(m.attachments, "", [
    ["Content id", (a) => a.content_id, "rest wrap"], ["Type", (a) => h("span.id", null, a.content_type), "quiet"],
    ["Size", (a) => size(Math.floor(a.bytes.replace(/=+$/, "").length * 3 / 4)), "number"], ["", (a) => download("Download", "attachment.bin", () => decode(a.bytes))],
  ])),
];

function headers(m, trail) {
  const correlation = m.correlation_id ?? trail?.correlation_id;
  return card("Headers", facts([
    ["Queue", queueLink(m.destination)], ["State", m.state && m.state !== "ready" && badge(m.state)], ["Until", instant(m.not_before)],
    ["Correlation id", correlation && link(correlation, "search", { q: correlation })], ["Type", m.type], ["Reply to", m.reply_to],
    ["Priority", m.priority], ["Sent", instant(m.timestamp ?? trail?.accepted)], ["Sender", trail?.user], ["Expires", instant(m.expiration)],
    ["Deliveries", m.delivery_count], ["Last error", m.last_error], ["Order key", m.order_key], ["SOAP action", m.soap_action], ["Trace", m.traceparent],
  ]));
}

async function actions(m) {
  const selector = "JMSMessageID = " + quote(m.id);
  const { kind } = await get(queuePath(m.destination));
  if (kind === "dead") return deadActions(selector, "this message", m.properties?.JMS_WSRGATE_PeerMayHave?.value);
  return action("Delete", () => post(queuePath(m.destination) + "/purge", { selector }).then((r) => `Deleted ${counted(r.count, "message")}.`),
    { danger: true, question: `This deletes the message with this id from ${m.destination}, unless someone holds it. It cannot be undone.` });
}

export const message = ({ id, queue }, live) => [
  heading("Message", h("span.mono", null, id)),
  live(async () => {
    const { trails } = await get("history", { id }).catch(unless(403, { trails: [] }));
    // A topic's copies share an id, and the message may have moved since the link was made.
    const trail = trails.find((t) => t.queue === queue) ?? trails[0];
    const place = trail ? ["queued", "dead"].includes(trail.state) && trail.queue : queue;
    const m = place && await get(queuePath(place) + "/message", { id }).catch(unless(404, null));
    if (!m && !trail) return card("", empty("This message is no longer in the queue, and the history does not have it."));
    return [
      h("div.toolbar", null, trail ? whereabouts(trail) : h("span"), h("div.actions", null, m && await actions(m))),
      h("div.columns", null,
        h("div.stack", null, m ? content(m) : card("Body", empty("The message is in no queue, and the history keeps no payloads."))),
        h("div.stack", null, headers(m || {}, trail), card("Timeline", timeline(trail?.events ?? [])))),
    ];
  }),
];
