// Numbers and times, for people.

export const count = (n) => (n ?? 0).toLocaleString("en");
export const counted = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;
export const compact = (n) => n.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 3 });
export const rate = (n) => n >= 10 ? count(Math.round(n)) : count(Math.round(n * 10) / 10);
export const size = (n = 0) => n < 1000 ? `${n} B` : n < 1e6 ? `${(n / 1e3).toFixed(1)} kB` : `${(n / 1e6).toFixed(1)} MB`;

export function duration(seconds) {
  const s = Math.max(0, Math.round(seconds));
  for (const [large, largeUnit, small, smallUnit] of [[86400, "d", 3600, "h"], [3600, "h", 60, "m"], [60, "m", 1, "s"]]) {
    const rest = Math.floor(s % large / small);
    if (s >= large) return Math.floor(s / large) + largeUnit + (rest ? ` ${rest}${smallUnit}` : "");
  }
  return s + "s";
}

export const age = (millis) => millis ? duration((Date.now() - millis) / 1000) : "";

// Times are the browser's local ones, in the order of ISO 8601.
export const moment = (millis) => millis ? new Date(millis).toLocaleString("sv") : "";
export const clock = (millis) => moment(millis).slice(11);
export const instant = (millis) => millis ? `${moment(millis)}.${String(millis % 1000).padStart(3, "0")}` : "";

export const quote = (text) => `'${text.replaceAll("'", "''")}'`;
