// Builds the page from nodes. Strings only ever become text, never markup.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(element.style, value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  for (const child of [children].flat(Infinity)) if (child || child === 0) element.append(child);
  return element;
}

// h("div.card.wide", {title}, children…) makes an element. Children that are false or empty are left out.
export function h(spec, attributes, ...children) {
  const [tag, ...classes] = spec.split(".");
  return fill(document.createElement(tag), { class: classes.join(" ") || null, ...attributes }, children);
}

export const svg = (tag, attributes, ...children) => fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const query = (parameters) => new URLSearchParams(Object.entries(parameters ?? {}).filter(([, value]) => value)).toString();
export const href = (page, parameters) => "#" + [page, query(parameters)].filter(Boolean).join("?");
export const link = (text, page, parameters) => h("a", { href: href(page, parameters) }, text);
export const queueLink = (name) => name && link(name, "queues", { name });

const tones = {
  good: "up ready replied completed consumed transferred forwarded delivered",
  bad: "down failing dead failed full",
  warn: "paused stopped waiting held retired released gap deleted dropped stranded repeated",
  info: "queued accepted leased sending redriven step open",
};
export const toneOf = (state) => Object.keys(tones).find((tone) => tones[tone].split(" ").includes(state)) ?? "plain";
export const badge = (state, text = state) => h("span.badge." + toneOf(state), null, text);

export const heading = (title, about, ...actions) =>
  h("div.heading", null, h("div", null, h("h1", null, title), about && h("p", null, about)), h("div.actions", null, actions));
export const card = (title, ...children) => h("section.card", null, title && h("h2", null, title), children);
export const empty = (text) => h("p.empty", null, text);
export const problem = (error) => h("p.problem", { role: "alert" }, error.message);
export const clipped = (text) => text && h("span.clip", { title: text }, text);
export const facts = (pairs) =>
  h("dl", null, pairs.filter(([, value]) => value || value === 0).map(([name, value]) => [h("dt", null, name), h("dd", null, value)]));

// A column is [heading, cell(item), class].
export function table(items, none, columns) {
  if (items.length === 0) return empty(none);
  return h("div.scroll", null, h("table", null,
    h("thead", null, h("tr", null, columns.map(([title, , kind]) => h("th", { class: kind }, title)))),
    h("tbody", null, items.map((item) => h("tr", null, columns.map(([, cell, kind]) => h("td", { class: kind }, cell(item))))))));
}

// A filter is a form whose fields become the page's parameters, so that each view has an address.
export function filter(page, fixed, submit, ...fields) {
  const onsubmit = (event) => {
    event.preventDefault();
    go(href(page, { ...fixed, ...Object.fromEntries(new FormData(event.target)) }));
  };
  return h("form.filter", { onsubmit }, fields, h("button.primary", null, submit));
}

export const selectorField = (value, placeholder) =>
  h("input.mono", { name: "selector", value, placeholder, "aria-label": "JMS selector", autocomplete: "off", spellcheck: "false" });

export const pager = (page, parameters, next) => (parameters.after || next) && h("div.pager", null,
  parameters.after && link("First page", page, { ...parameters, after: "" }), next && link("Next page →", page, { ...parameters, after: next }));

// go shows an address, afresh if it is the present one.
export function go(hash = location.hash) {
  if (hash === location.hash) dispatchEvent(new Event("hashchange"));
  else location.hash = hash;
}

function toast(text, tone) {
  const note = h("div.toast." + tone, { onclick: () => note.remove() }, text);
  document.querySelector("#toasts").append(note);
  setTimeout(() => note.remove(), tone === "bad" ? 30000 : 6000);
}

function confirmed(label, question, danger) {
  return new Promise((resolve) => {
    const dialog = h("dialog", { onclose: () => { dialog.remove(); resolve(dialog.returnValue === "yes"); } },
      h("h2", null, label), h("p", null, question),
      h("div.actions", null,
        h("button", { onclick: () => dialog.close(), autofocus: true }, "Cancel"),
        h("button." + (danger ? "destroy" : "primary"), { onclick: () => dialog.close("yes") }, label)));
    document.body.append(dialog);
    dialog.showModal();
  });
}

// An action is a button that asks first if it has a question, says what run() returns, and shows the page afresh.
export function action(label, run, { question, danger } = {}) {
  const button = h(danger ? "button.danger" : "button", { type: "button", onclick: async () => {
    if (question && !await confirmed(label, question, danger)) return;
    button.disabled = true;
    const pending = setTimeout(() => toast(label + " is under way…", "info"), 700);
    await run().then((done) => toast(done, "good"), (error) => toast(error.message, "bad"));
    clearTimeout(pending);
    go();
  } }, label);
  return button;
}
