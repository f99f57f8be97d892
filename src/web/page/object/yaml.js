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

/** @param {Blame} blame */
function yaml({ lines, deleted, managed_by, redacted }) {
  const newest = lines.reduce((most, { field }) => Math.max(most, field?.event ?? 0), 0);
  const hasOlder = lines.some(({ field }) => field && field.event < newest);
  const at = here().parameters.version ?? here().parameters.at;
  let author = "";
  const line = (/** @type {Blame["lines"][number]} */ { text, by, field }) => {
    if (!field) return h("div.line", {}, h("span.margin"), h("code", {}, text));
    // Lines in a row that came from one change are credited once.
    const isFirst = author !== `${field.event} ${by}`;
    author = `${field.event} ${by}`;
    const unwatched = field.unwatched_since && `, or at any time since ${written(field.unwatched_since)}`;
    const credit =
      isFirst &&
      h(
        "a",
        { href: whyLink(field.event) },
        h("span.by", {}, by),
        " ",
        h("span.aside", {}, timeOf(field.time), unwatched),
      );
    const why = { href: link("why", { ...namedHere(), field: field.path, at }), title: `Why ${field.path}` };
    const attributes = {
      "data-key": field.path,
      "data-first": isFirst,
      "data-newest": hasOlder && field.event === newest,
    };
    return h("div.line", attributes, h("span.margin", {}, credit), h("code", {}, h("a", why, text)));
  };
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
    h("div.yaml.panel", {}, lines.map(line)),
    h("p.note", {}, "Choose a line to see why it has its value. The lines of the last change are marked."),
  ];
}
