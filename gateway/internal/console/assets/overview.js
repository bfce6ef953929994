// The first page: what needs attention, then the figures.
import { get, post, unless } from "./api.js";
import { charts, spans, trend } from "./chart.js";
import { action, badge, card, clipped, h, heading, href, table } from "./dom.js";
import { age, count, counted, rate } from "./format.js";
import { queueTable } from "./queues.js";

const tile = (label, value, note, page, alarming) =>
  h("a.card.tile" + (alarming ? ".alarming" : ""), { href: href(...page) }, h("span", null, label), h("b", null, value), h("small.clip", null, note));

function tiles(queues, points) {
  const working = queues.filter((q) => q.kind !== "dead");
  const letters = queues.find((q) => q.kind === "dead")?.depth;
  const oldest = working.filter((q) => q.oldest).sort((a, b) => a.oldest - b.oldest)[0];
  const now = points?.at(-1);
  return h("div.tiles", null,
    tile("Queued", count(working.reduce((sum, q) => sum + q.depth, 0)), "in " + counted(working.filter((q) => q.depth).length, "queue"), ["queues"]),
    tile("Coming in", now ? rate(now.in) + "/s" : "–", now ? rate(now.out) + "/s going out" : "", ["history"]),
    tile("Oldest message", oldest ? age(oldest.oldest) : "–", oldest ? "in " + oldest.name : "nothing is waiting", ["queues", { name: oldest?.name }]),
    letters !== undefined && tile("Dead letters", count(letters), letters ? "waiting for a decision" : "none", ["dead"], letters > 0));
}

function attention(nodes, gaps) {
  const items = [
    ...nodes.filter((n) => n.state !== "up" && n.state !== "idle").map((n) =>
      [n.state, `The ${n.kind} ${n.name} is ${n.state}`, n.error, n.kind === "queue" ? ["queues", { name: n.name }] : ["routes"]]),
    gaps.length > 0 && ["gap", `${counted(gaps.reduce((sum, g) => sum + g.waiting, 0), "message")} held behind a gap`, gaps[0].id, ["groups"]],
  ].filter(Boolean);
  return items.length > 0 && h("section.card.attention", null, items.map(([state, text, detail, page]) =>
    h("a", { href: href(...page) }, badge(state), h("b", null, text), clipped(detail))));
}

function serviceSwitch({ name, state }) {
  const path = "services/" + encodeURIComponent(name);
  return state === "stopped"
    ? action("Start", () => post(path + "/start").then(() => `Started ${name}.`))
    : action("Stop", () => post(path + "/stop").then(() => `Stopped ${name}.`), { question: `The messages for ${name} will wait until it is started again.` });
}

export const serviceTable = (services) => table(services, "No services are configured.", [
  ["Service", (s) => h("a", { href: href("history", { service: s.name }) }, s.name)],
  ["State", (s) => badge(s.state)],
  ["Calls", (s) => `${s.active} / ${s.concurrency}`, "number"],
  ["Answers", (s) => count(s.answers), "number"],
  ["Failures", (s) => count(s.failures), "number"],
  ["Last error", (s) => clipped(s.last_error), "rest"],
  ["", serviceSwitch, "number"],
]);

export const overview = (parameters, live) => [
  heading("Overview", "", spans("overview", parameters)),
  live(async () => {
    const [{ queues }, { services }, points, { nodes }, { groups }] = await Promise.all([
      get("queues"), get("services"), trend("", parameters.span),
      get("routes").catch(unless(403, { nodes: [] })), get("groups", { gaps: true }).catch(unless(403, { groups: [] })),
    ]);
    return [tiles(queues, points), charts(points), attention(nodes, groups), card("Queues", queueTable(queues)), card("Services", serviceTable(services))];
  }, 2000),
];
