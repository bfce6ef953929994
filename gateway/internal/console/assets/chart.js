// Line charts of the gateway's trend.
import { get, unless } from "./api.js";
import { h, href, svg } from "./dom.js";
import { clock, compact, count, duration, rate } from "./format.js";

// Each scale's top is a round number whose half is round too.
function roundUp(n) {
  const unit = 10 ** Math.floor(Math.log10(Math.max(n, 2)));
  return [1, 1.2, 1.6, 2, 3, 4, 6, 8, 10].map((step) => step * unit).find((top) => top >= Math.max(n, 2) && top % 2 === 0);
}
const roundUpTime = (s) => [10, 30, 60, 120, 240, 360, 600, 1200, 1800, 3600, 7200, 14400, 43200].find((top) => top >= s) ?? Math.ceil(s / 86400) * 86400;

function chart(title, points, series, { format, label = format, top = roundUp }) {
  const legend = (point) => series.map(({ key, name }, i) => h("span.key.s" + i, null, name && name + " ", h("b", null, format(point[key]))));
  if (points.length < 2) return h("section.card.chart", null, h("h2", null, title), h("p.empty", null, "Collecting the first samples…"));
  const [start, last] = [points[0].time, points.at(-1)];
  const highest = top(1.02 * Math.max(...points.flatMap((p) => series.map(({ key }) => p[key]))));
  const x = (p) => (p.time - start) / (last.time - start) * 100;
  const reading = h("span.legend", null, legend(last));
  const cursor = h("div.cursor");
  const onpointermove = (event) => {
    const box = event.currentTarget.getBoundingClientRect();
    const at = (event.clientX - box.left) / box.width * 100;
    const nearest = points.reduce((a, b) => Math.abs(x(b) - at) < Math.abs(x(a) - at) ? b : a);
    cursor.style.left = x(nearest) + "%";
    cursor.dataset.time = clock(nearest.time);
    reading.replaceChildren(...legend(nearest));
  };
  return h("section.card.chart", null, h("h2", null, title, reading), h("div.axes", null,
    h("div.y", null, [highest, highest / 2, 0].map((n) => h("span", null, label(n)))),
    h("div.plot", { onpointermove, onpointerleave: () => reading.replaceChildren(...legend(last)) }, cursor,
      svg("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": title },
        svg("path", { class: "grid", d: "M0 0H100M0 50H100M0 100H100" }),
        series.map(({ key }, i) => {
          const line = "M" + points.map((p) => `${x(p).toFixed(2)} ${(100 - p[key] / highest * 100).toFixed(2)}`).join("L");
          return svg("g", { class: "s" + i }, svg("path", { class: "area", d: line + "V100H0Z" }), svg("path", { class: "line", d: line }));
        }))),
    h("div.x", null, h("span", null, clock(start)), h("span", null, clock(last.time)))));
}

// trend gives null to a user who may not see it.
export const trend = (queue, span) => get("trend", { queue, span }).then((t) => t.points, unless(403, null));

export const charts = (points) => points && h("div.charts", null,
  chart("Depth", points, [{ key: "depth" }], { format: count, label: compact }),
  chart("Messages a second", points, [{ key: "in", name: "in" }, { key: "out", name: "out" }], { format: rate, label: compact }),
  chart("Oldest message", points, [{ key: "oldest_seconds" }], { format: duration, top: roundUpTime }));

export const spans = (page, parameters) => h("div.segments", null, ["5m", "15m", "1h"].map((span) =>
  h("a", { href: href(page, { ...parameters, span }), "aria-current": span === (parameters.span ?? "15m") && "true" }, span)));
