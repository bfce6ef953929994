// WS-Reliability groups and WS-RM sequences, in and out.
import { get, post } from "./api.js";
import { action, badge, card, clipped, h, heading, queueLink, table } from "./dom.js";
import { age, count, counted } from "./format.js";

const kinds = ["delivered", "missing", "held", "skipped"];
const few = (ranges) => ranges.slice(0, 3).join(", ") + (ranges.length > 3 ? ", …" : "");

// The strip's scale is logarithmic, so that one missing number shows among a million.
function strip(group) {
  const runs = kinds.flatMap((kind) => group[kind].map((range) => {
    const [from, to = from] = range.split("-").map(Number);
    return { kind, range, from, length: to - from + 1 };
  })).sort((a, b) => a.from - b.from);
  return h("div.strip", null, runs.map((r) =>
    h("span." + r.kind, { title: `${r.kind}: ${r.range}`, style: { flexGrow: 1 + Math.log2(r.length) } }, runs.length <= 6 && r.range)));
}

function skip(group) {
  const [missing] = group.missing;
  return group.waiting > 0 && action("Skip " + missing,
    () => post("groups/skip", { group: group.id, user: group.user, missing }).then((r) => `Skipped ${missing}, and delivered ${counted(r.count, "held message")}.`), {
      danger: true, question: `This gives up on ${missing} of ${group.id}, and delivers what waits behind it. If it comes later it is refused, and its sender is told that it failed.`,
    });
}

const name = (id) => h("span.mono.id", { title: id }, id);

const incoming = (groups) => table(groups, "No peer has an open group.", [
  ["Group", (g) => [name(g.id), h("small.quiet", null, g.protocol !== "ws-reliability" && g.protocol + ", ", g.ordered ? "in order" : "any order", g.user && ", from " + g.user, ", to " + g.destination)]],
  ["State", (g) => g.closed ? h("span", { title: g.closed }, badge("closed")) : g.waiting ? badge("gap", count(g.waiting) + " held") : badge("open")],
  ["Sequence", strip, "rest"],
  ["Missing", (g) => few(g.missing)],
  ["Idle", (g) => age(g.active), "number quiet"],
  ["", skip, "number"],
]);

const outgoing = (transfers) => table(transfers.flatMap((t) => (t.groups.length ? t.groups : [{ unacknowledged: [] }]).map((g) => ({ ...t, ...g }))),
  "No transfer queues are configured.", [
    ["Group", (g) => [name(g.id ?? "none yet"), h("small.quiet.id", { title: g.peer }, g.peer)]],
    ["Queue", (g) => queueLink(g.queue)],
    ["State", (g) => g.error ? badge("down", counted(g.attempts, "attempt")) : badge(g.unacknowledged.length ? "sending" : "idle")],
    ["Numbered", (g) => count(g.numbered), "number"],
    ["Unacknowledged", (g) => few(g.unacknowledged)],
    ["Last error", (g) => clipped(g.error), "rest quiet"],
  ]);

export const groups = (_, live) => [
  heading("Groups", "An ordered group waits at a gap until the missing message comes, or you skip it."),
  live(async () => {
    const limit = 200;
    const [list, { transfers }] = await Promise.all([get("groups", { limit }), get("transfers")]);
    const legend = h("span.legend", null, kinds.map((kind) => h("span.key." + kind, null, kind)));
    return [card([list.groups.length === limit ? `Incoming (the first ${limit})` : "Incoming", legend], incoming(list.groups)), card("Outgoing", outgoing(transfers))];
  }, 5000),
];
