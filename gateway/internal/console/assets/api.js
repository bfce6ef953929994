// Calls the gateway's JSON API.
import { query } from "./dom.js";

// A long property can have more digits than a JavaScript number keeps.
const exact = (key, value, context) =>
  key === "value" && Number.isInteger(value) && !Number.isSafeInteger(value) ? context?.source ?? value : value;

async function call(path, options) {
  // An address made from the origin, since fetch refuses the credentials that a page's own may hold.
  const url = new URL("../api/v1/" + path, location.origin + location.pathname);
  const response = await fetch(url, { cache: "no-store", ...options }).catch(() => {
    throw new Error("The gateway does not answer.");
  });
  const isJSON = response.headers.get("Content-Type")?.includes("json");
  const body = isJSON ? JSON.parse(await response.text(), exact) : {};
  if (response.ok && isJSON) return body;
  throw Object.assign(new Error(body.error ?? `The answer was HTTP ${response.status}.`), { status: response.status });
}

export const get = (path, parameters) => call(path + "?" + query(parameters));
export const post = (path, body = {}) => call(path, { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) });
export const queuePath = (name) => "queues/" + encodeURIComponent(name);

// unless(403, fallback) lets a page do without a part that its user has no right to, or that is gone.
export const unless = (status, fallback) => (error) => error.status === status ? fallback : Promise.reject(error);
