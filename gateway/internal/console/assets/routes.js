// A picture of the routes, left to right, with each node's health.
import { get } from "./api.js";
import { card, empty, h, heading, href, svg, toneOf } from "./dom.js";
import { counted } from "./format.js";
import { serviceTable } from "./overview.js";

const [width, height, across, down] = [216, 58, 296, 76];

// layOut gives each node a column after all that lead to it. An edge that closes a loop does not count.
function layOut(nodes, edges) {
  const byID = new Map(nodes.map((n) => [n.id, { ...n, column: 0, from: [], to: [] }]));
  for (const e of edges) byID.get(e.from).to.push(byID.get(e.to));
  const [order, entered, fed] = [[], new Set(), new Set(edges.map((e) => e.to))];
  const visit = (node) => {
    if (entered.has(node)) return;
    entered.add(node);
    node.to.forEach(visit);
    order.unshift(node);
  };
  [...byID.values()].sort((a, b) => fed.has(a.id) - fed.has(b.id)).forEach(visit);
  order.forEach((node, i) => { node.order = i; });
  for (const node of order) {
    for (const next of node.to.filter((n) => n.order > node.order)) {
      next.column = Math.max(next.column, node.column + 1);
      next.from.push(node);
    }
  }
  const columns = [];
  for (const node of byID.values()) (columns[node.column] ??= []).push(node);
  // Each node sits level with what feeds it, as far as its neighbours allow.
  const level = (node) => {
    const own = node.from.filter((n) => n.to.length === 1);
    const feeders = own.length ? own : node.from;
    return feeders.length ? feeders.reduce((sum, n) => sum + n.row, 0) / feeders.length : 0;
  };
  for (const column of columns) {
    let free = 0;
    for (const node of column.sort((a, b) => level(a) - level(b) || a.to.length - b.to.length)) {
      node.row = Math.max(free, Math.floor(level(node)));
      [node.x, node.y, free] = [node.column * across, node.row * down, node.row + 1];
    }
  }
  return byID;
}

function edge(from, to, kind) {
  const [x1, y1, x2, y2] = [from.x + width, from.y + height / 2, to.x - 7, to.y + height / 2];
  const bend = (across - width) / 2;
  // One that passes other columns, or goes back, keeps to the lane between two rows.
  const lane = from.y + (height + down) / 2;
  const d = to.column === from.column + 1 ? `M${x1} ${y1}C${x1 + bend} ${y1} ${x2 - bend} ${y2} ${x2} ${y2}` : to.column > from.column
    ? `M${x1} ${y1}C${x1 + bend} ${y1} ${x1 + bend} ${lane} ${x1 + 2 * bend} ${lane}H${x2 - 2 * bend}C${x2 - bend} ${lane} ${x2 - bend} ${y2} ${x2} ${y2}`
    : `M${x1} ${y1}C${x1 + 24} ${y1} ${x1 + 24} ${lane} ${x1} ${lane}H${x2}C${x2 - 24} ${lane} ${x2 - 24} ${y2} ${x2} ${y2}`;
  return svg("g", { class: `edge ${kind} ${toneOf(to.state) === "bad" && kind !== "named" ? "bad" : ""}` },
    svg("title", null, kind), svg("path", { d }), svg("path", { class: "head", d: `M${x2} ${y2 - 4}l7 4-7 4z` }));
}

function box(node, style) {
  const page = { queue: ["queues", { name: node.name }], service: ["history", { service: node.name }], peer: ["groups"] }[node.kind];
  const about = node.kind === "queue" ? counted(node.depth ?? 0, "message") : node.role?.replace("_", " ");
  return h(`a.node.${node.kind}.${toneOf(node.state)}`, { href: page && href(...page), title: [node.name, node.error].filter(Boolean).join("\n"), style },
    h("b.clip", null, node.kind === "peer" ? node.name.split("/")[2] : node.name),
    h("small.clip", null, [node.role === "transfer" ? "transfer" : node.kind, about].filter(Boolean).join(" · "), node.state !== "up" && h("em", null, node.state)));
}

function picture(nodes, edges) {
  const placed = layOut(nodes, edges);
  const all = [...placed.values()];
  const [right, bottom] = [Math.max(...all.map((n) => n.x)) + width, Math.max(...all.map((n) => n.y)) + height];
  return h("div.canvas", null, h("div.map", { style: { width: right + "px", height: bottom + "px" } },
    svg("svg", { width: right, height: bottom }, edges.map((e) => edge(placed.get(e.from), placed.get(e.to), e.kind))),
    all.map((node) => box(node, { left: node.x + "px", top: node.y + "px" }))));
}

export const routes = (_, live) => [
  heading("Routes", "From queues to services, reply queues and peers, as configured. A dotted line is for messages that name the service."),
  live(async () => {
    const [{ nodes, edges }, { services }] = await Promise.all([get("routes"), get("services")]);
    const joined = new Set(edges.flatMap((e) => [e.from, e.to]));
    const alone = nodes.filter((n) => !joined.has(n.id));
    return [
      card("", edges.length ? picture(nodes.filter((n) => joined.has(n.id)), edges) : empty("No queue is dispatched to a service or transferred to a peer.")),
      alone.length > 0 && card("On no route", h("div.loose", null, alone.map((node) => box(node)))),
      card("Services", serviceTable(services)),
    ];
  }, 3000),
];
