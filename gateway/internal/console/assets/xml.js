// Indents and colours XML for the eye. It only cuts the text into pieces, and parses nothing into the page.
import { h } from "./dom.js";

// Each alternative also matches what is left unfinished, so that the time taken is linear.
const pieces = /<!--.*?(?:-->|$)|<!\[CDATA\[.*?(?:\]\]>|$)|<\?.*?(?:\?>|$)|<(?:"[^"]*"?|'[^']*'?|[^>"'])*>?|[^<]+/gs;

function kindOf(piece = "<!") {
  if (piece[0] !== "<" || piece.startsWith("<![CDATA[")) return "text";
  if (piece[1] === "!" || piece[1] === "?") return "note";
  return piece[1] === "/" ? "end" : piece.endsWith("/>") ? "empty" : "start";
}

function coloured(piece) {
  const kind = kindOf(piece);
  if (kind === "text") return piece;
  if (kind === "note") return h("span.quiet", null, piece);
  const [, name, rest] = piece.match(/^(<\/?[^\s/>]*)(.*)$/s);
  return [h("span.tag", null, name), rest.split(/("[^"]*"|'[^']*'|\/?>$)/).map((part) =>
    part && h(/^["']/.test(part) ? "span.value" : part.endsWith(">") ? "span.tag" : "span.attribute", null, part))];
}

export function formatXML(text) {
  const list = text.match(pieces) ?? [];
  const lines = [];
  for (let i = 0, depth = 0; i < list.length; i++) {
    const kind = kindOf(list[i]);
    if (kind === "text" && list[i].trim() === "") continue;
    // An element that holds only text stays on one line, with its text as it is.
    const length = kind !== "start" ? 1 : kindOf(list[i + 1]) === "end" ? 2 : kindOf(list[i + 1]) === "text" && kindOf(list[i + 2]) === "end" ? 3 : 1;
    if (kind === "end") depth = Math.max(depth - 1, 0);
    lines.push(["  ".repeat(Math.min(depth, 40)), list.slice(i, i + length).map(coloured), "\n"]);
    if (kind === "start" && length === 1) depth++;
    i += length - 1;
  }
  return lines;
}
