// An object's YAML, with who gave each field its value in the margin.

import { answer } from "/page/answers.js";
import { h } from "/page/dom.js";
import { here, link } from "/page/location.js";
import { keyOf, namedHere, selectionOf, whyLink } from "/page/names.js";
import { whenAnswered } from "/page/states.js";
import { timeOf, written } from "/page/time.js";

/** @import { Blame } from "/page/types.js" */

export function blamedYaml() {
  const { at, version } = here().parameters;
  const slot = `blame ${keyOf(namedHere())}`;
  return whenAnswered(answer("blame", { ...selectionOf(namedHere()), at: version ?? at }, { slot }), "the YAML", yaml);
}

/** @typedef {Blame["lines"]} Lines */

/** Lines in a row that came from one change are credited once. @param {Lines} lines */
function blocksOf(lines) {
  /** @type {{ credited?: Lines[number], lines: Lines }[]} */
  const blocks = [{ lines: [] }];
  for (const line of lines) {
    const { credited } = blocks[blocks.length - 1];
    if (line.field && credited && (credited.by !== line.by || credited.field?.event !== line.field.event))
      blocks.push({ lines: [] });
    const block = blocks[blocks.length - 1];
    block.lines.push(line);
    if (line.field) block.credited ??= line;
  }
  return blocks;
}

/** @param {Lines[number]} line */
function credit({ by, field }) {
  if (!field) return null;
  const unwatched = field.unwatched_since && `, or at any time since ${written(field.unwatched_since)}`;
  return h(
    "a",
    { href: whyLink(field.event) },
    h("span.by", {}, by),
    " ",
    h("span.aside", {}, timeOf(field.time), unwatched),
  );
}

/** @param {Blame} blame */
function yaml({ lines, deleted, managed_by, redacted }) {
  const newest = lines.reduce((most, { field }) => Math.max(most, field?.event ?? 0), 0);
  const hasOlder = lines.some(({ field }) => field && field.event < newest);
  const at = here().parameters.version ?? here().parameters.at;
  const why = link("why", { ...namedHere(), at });
  const line = (/** @type {Lines[number]} */ { text, field }) =>
    field
      ? h(
          "a",
          {
            "data-key": field.path,
            href: `${why}&field=${encodeURIComponent(field.path)}`,
            title: `Why ${field.path}`,
          },
          text,
        )
      : h("span", {}, text);
  const blocks = blocksOf(lines).map(({ credited, lines }) =>
    h(
      "div.block",
      { "data-key": credited?.field?.path, "data-newest": hasOlder && credited?.field?.event === newest },
      h("span.margin", {}, credited && credit(credited)),
      h("code", {}, lines.map(line)),
    ),
  );
  return [
    deleted &&
      h(
        "p.note",
        {},
        "It was ",
        h("a", { href: whyLink(deleted) }, `deleted in event ${deleted}`),
        ". This is its last form.",
      ),
    managed_by && h("p.note", {}, `Managed by ${managed_by}.`),
    redacted && h("p.note", {}, "The documents behind this are partly redacted."),
    h("div.yaml.panel", {}, blocks),
    h("p.note", {}, "Choose a line to see why it has its value. The lines of the last change are marked."),
  ];
}
