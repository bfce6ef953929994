// The frame: pages by the address's fragment, live parts, the search box and the theme.
import { get } from "./api.js";
import { go, h, href, problem } from "./dom.js";
import { compact } from "./format.js";
import { dead } from "./dead.js";
import { groups } from "./groups.js";
import { history, search } from "./history.js";
import { message } from "./message.js";
import { overview } from "./overview.js";
import { queues } from "./queues.js";
import { routes } from "./routes.js";

const pages = new Map(Object.entries({ overview, routes, queues, message, dead, groups, history, search }));
const $ = (selector) => document.querySelector(selector);
const pause = (millis) => new Promise((resolve) => setTimeout(resolve, millis));

// A part keeps still while someone selects its text, tabs through it or reads a chart.
const inUse = (box) => box.querySelector(":focus-visible, .plot:hover, :active") || !getSelection().isCollapsed && box.contains(getSelection().anchorNode);

function swap(box, fresh) {
  const scrollers = () => [...box.querySelectorAll(".scroll, .canvas")];
  const offsets = scrollers().map((s) => s.scrollLeft);
  box.replaceChildren(...fresh.childNodes);
  scrollers().forEach((s, i) => { s.scrollLeft = offsets[i] ?? 0; });
}

// live shows what render() gives, and again every so often while it is on the page. With no interval it shows it once.
function live(render, interval) {
  const box = h("div.stack", null, h("div.loading"));
  (async () => {
    for (let first = true; first || box.isConnected; first = false) {
      if (first || !document.hidden && !inUse(box)) {
        const fresh = h("div.stack", null, await render().catch(problem));
        if (!fresh.isEqualNode(box) && (first || !inUse(box))) swap(box, fresh);
      }
      if (!interval) return;
      await pause(interval);
    }
  })();
  return box;
}

function show() {
  const [, asked, text] = location.hash.match(/^#?([^?]*)\??(.*)$/);
  const name = pages.has(asked) ? asked : "overview";
  const parameters = Object.fromEntries(new URLSearchParams(text));
  const section = { message: "queues", search: "history" }[name] ?? name;
  for (const a of document.querySelectorAll("nav a")) a.ariaCurrent = a.hash === "#" + section ? "page" : null;
  $("#search input").value = parameters.q ?? "";
  $("main").replaceChildren(h("div.stack", null, pages.get(name)(parameters, live)));
  document.title = $("h1").textContent + " · wsrgate";
}

async function pulse() {
  const list = await get("queues").catch(() => null);
  const letters = list?.queues.find((q) => q.kind === "dead")?.depth;
  $("#link").textContent = list ? "Live" : "No answer";
  $("#link").className = "badge " + (list ? "good" : "bad");
  $("#dead-count").textContent = letters ? compact(letters) : "";
}

$("#search").addEventListener("submit", (event) => {
  event.preventDefault();
  const q = $("#search input").value.trim();
  if (q) go(href("search", { q }));
});
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.matches("input, select")) return;
  event.preventDefault();
  $("#search input").select();
});
$("#theme").addEventListener("click", () => {
  const now = document.documentElement.dataset.theme || (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
  localStorage.theme = document.documentElement.dataset.theme = now === "dark" ? "light" : "dark";
});
addEventListener("hashchange", () => { show(); pulse(); });
setInterval(() => document.hidden || pulse(), 3000);

document.documentElement.dataset.theme = localStorage.theme ?? "";
get("routes").then(({ name }) => { $("#gateway").textContent = name; }, () => {});
show();
pulse();
