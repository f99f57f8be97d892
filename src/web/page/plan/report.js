// A plan or an outcome: the summary first, and then the resources, folded as in the terminal.

import { pieces, styledLines } from "/page/changes.js";
import { h } from "/page/dom.js";
import { link } from "/page/location.js";
import { objectLink, whyLink } from "/page/names.js";
import { written } from "/page/time.js";

/** @import { Report } from "/page/types.js" */

/** For this long, in milliseconds, a plan that has replaced another cannot be confirmed: the click was for that one. */
export const FIRST_LOOK = 1000;

/** @param {Report} report */
export function summary({ target, restores, ending, summary, outages }) {
  const section = (/** @type {Report["summary"][number]} */ { title, lines }) =>
    h(
      "details.summary-part",
      { "data-key": title, open: true },
      h("summary", {}, title, " ", h("span.count", {}, lines.flatMap(([resources]) => resources).length)),
      h(
        "ul",
        {},
        lines.map(([resources, detail]) =>
          h("li", {}, h("span.name", {}, resources.join(", ")), detail && `: ${detail}`),
        ),
      ),
    );
  return [
    ending.map((line) => h("p.lead", {}, pieces(line))),
    restores && h("p", {}, `Back to what was declared at ${written(restores.time)}, as of event ${restores.event}.`),
    target && h("p.aside", {}, `In ${target}`),
    styledLines(outages),
    summary.map(section),
  ];
}

/** @param {Report} report */
export function details({ resources, remarks }) {
  const item = (/** @type {Report["resources"][number]} */ { id, row: [[tone, word], , [, message]], lines }) => {
    const title = [
      h(`span.badge.${tone === "faint" ? "plain" : tone}`, {}, word),
      objectLink(id),
      h("span.aside", {}, message),
    ];
    return h(
      "li.item",
      {},
      h("div", {}, h("p.title", {}, title), lines.length > 0 && h("div.changes", {}, styledLines(lines))),
    );
  };
  return [
    resources.length > 0 && h("section", {}, h("h2", {}, "Resources"), h("ul.items.panel", {}, resources.map(item))),
    remarks.length > 0 && h("div.changes", {}, styledLines(remarks)),
  ];
}

/** @param {Report} report */
export function outcome(report) {
  const [tone, word] = report.done
    ? ["good", "Done"]
    : report.proposal
      ? ["warn", "Proposed"]
      : ["bad", "Not all done"];
  const links = [
    h("a.button.primary", { href: link("now") }, "Back to Now"),
    report.change && h("a.button", { href: whyLink(report.change) }, "See what followed"),
    report.proposal && h("a.button", { href: link("proposal", { id: report.proposal }) }, "See the proposal"),
  ];
  const verdict = h("p", {}, h(`span.badge.${tone}`, {}, word));
  return [
    h("section.review.panel", { role: "status" }, verdict, summary(report), h("p.actions", {}, links)),
    details(report),
  ];
}
