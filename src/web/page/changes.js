// Shows the diffs that the server has made. What is long is folded, and nothing is cut.

import { h } from "/page/dom.js";
import { counted } from "/page/names.js";

/** @import { Diff, Field, Line, Step } from "/page/types.js" */

const SHOWN_FIELDS = 6;
const LONGEST_OPEN = { lines: 14, characters: 1500 };

/** @param {Line} line */
export function pieces(line) {
  return line.map(([tone, text]) => (tone ? h(`span.${tone}`, {}, text) : text));
}

/** @param {Line[] | undefined} lines */
export function styledLines(lines) {
  if (!lines?.length) return null;
  return h(
    "div.lines",
    {},
    lines.map((line) => h("div", {}, pieces(line))),
  );
}

/** @param {Diff} diff */
function oneDiff({ path, lines }) {
  const characters = lines.flat().reduce((sum, [, text]) => sum + text.length, 0);
  if (lines.length <= LONGEST_OPEN.lines && characters <= LONGEST_OPEN.characters) return styledLines(lines);
  const size = lines.length > 1 ? counted(lines.length - 1, "line") : counted(characters, "character");
  return h("details.fold", {}, h("summary", {}, h("code", {}, path), `: ${size}`), styledLines(lines));
}

/** @param {Diff[] | undefined} diffs */
export function changedFields(diffs) {
  if (!diffs?.length) return null;
  const all = diffs.map(oneDiff);
  const rest = all.length > SHOWN_FIELDS + 1 ? all.splice(SHOWN_FIELDS) : [];
  const fold = rest.length > 0 && h("details.fold", {}, h("summary", {}, counted(rest.length, "more field")), rest);
  return h("div.changes", {}, all, fold);
}

/** What it changed, its impact and its notes. @param {Step} step */
export function detailsOf({ event, changes, left_out, stack_resources, impact, notes = [] }) {
  const where = [h("code", {}, `wherefore why --event ${event}`), " shows all, and so does a report made with --full."];
  const lack = left_out && h("p.note", {}, `Left out of this report: ${counted(left_out, "changed field")}. `, where);
  return [
    changedFields(changes),
    lack,
    styledLines(stack_resources),
    impact && h("p.impact", {}, impact),
    notes.map((note) => h("p.detail", {}, note)),
  ];
}

/** @param {string} text @param {string | undefined} search */
export function marked(text, search) {
  const words = search?.split(/\s+/).filter(Boolean) ?? [];
  if (words.length === 0) return text;
  const pattern = new RegExp(`(${words.map((word) => word.replace(/[^\w\s]/g, "\\$&")).join("|")})`, "i");
  return text.split(pattern).map((part, at) => (at % 2 ? h("mark", {}, part) : part));
}

/** @param {Field} field @param {string | undefined} search */
export function matchedField({ path, value }, search) {
  return h("code.matched", {}, marked(`${path}: ${value}`, search));
}
