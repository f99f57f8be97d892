// One root cause, which opens into all that followed from it.

import { answer, page } from "/page/answers.js";
import { detailsOf, marked, matchedField } from "/page/changes.js";
import { h } from "/page/dom.js";
import { icon } from "/page/icons.js";
import { change, here, link, linkWith } from "/page/location.js";
import { counted, namedHere, nameOf, objectLink, selectionOf, whyLink } from "/page/names.js";
import { unlessUnchanged } from "/page/patch.js";
import { empty, whenAnswered } from "/page/states.js";
import { timeOf, written, zone } from "/page/time.js";

/** @import { Child, Effects, Row, Step, Strength } from "/page/types.js" */

/** The URL may name a row by any of its events. @param {Row} row */
export function isOpen(row) {
  const open = here().parameters.open;
  return open === row.key || [row.event, ...(row.events ?? row.fight?.roots ?? [])].includes(Number(open));
}

/** @param {Strength | null | undefined} strength */
export function adverb(strength) {
  return { proven: "", likely: "probably ", unknown: "possibly " }[strength ?? "proven"];
}

/** @param {Row} row */
export function historyRow(row) {
  if (isOpen(row)) return wholeRow(row);
  const content = JSON.stringify([row, here().parameters.text, zone()]);
  return unlessUnchanged(h("li.row", { "data-key": row.key }), content, () => wholeRow(row));
}

/** @param {Row} row */
function wholeRow(row) {
  const [opened, search] = [isOpen(row), here().parameters.text];
  const [date, clock] = written(row.time).split(" ");
  const what = [
    row.fight && [h("span.badge.warn", {}, "Fight"), " "],
    marked(row.what, search),
    row.fight && h("span.aside", {}, ` Since ${written(row.fight.since)}.`),
    row.partial && h("span.aside", {}, " It began before the time that was read, so the counts may be too low."),
    row.matched && h("span.aside", {}, ` ${nameOf(row.matched.resource)} `, matchedField(row.matched, search)),
  ];
  const cells = [
    icon("chevron"),
    h("time.when", { datetime: row.time }, h("span.date", {}, marked(date, search)), " ", marked(clock, search)),
    h(row.person || !row.who.startsWith("unknown") ? "span.who" : "span.who.nobody", {}, marked(row.who, search)),
    h("span.what", {}, what),
    h("span.impact", {}, row.impact && marked(adverb(row.strength) + row.impact, search)),
  ];
  const onclick = () =>
    getSelection()?.isCollapsed !== false && change({ open: opened ? "" : row.key, pages: "", all: "" });
  return h(
    "li.row",
    { "data-key": row.key, "data-open": opened },
    h("button.cells", { type: "button", "aria-expanded": opened, onclick }, cells),
    opened && h("div.opened", {}, opponents(row), actions(row), effects(row)),
  );
}

/** @param {Row} row */
function opponents({ fight }) {
  if (!fight) return null;
  const against = fight.against.map(({ who, edits }) => `${who}, ${counted(edits, "edit")}`).join("; ");
  const listed = fight.roots.length < fight.edits ? ` The last ${fight.roots.length} are listed.` : "";
  return h(
    "p",
    {},
    `Against ${against}. To end it, stop that writer, or leave the field out of the manifest.${listed}`,
  );
}

/** @param {Row} row */
function actions(row) {
  const { all } = here().parameters;
  return h(
    "p.actions",
    {},
    h("a.button", { href: whyLink(row.event) }, "Why"),
    row.fight &&
      h(
        "a.button",
        { href: linkWith({ all: !all, pages: "" }) },
        all ? "Only the edits and repairs" : "All that followed",
      ),
    page.source.isLive && [
      h("a.button", { href: link("now", { at: Math.max(1, row.span[0] - 1) }) }, "See everything just before"),
      row.resource?.target && h("a.button", { href: link("object", { ...row.resource }) }, "Open the object"),
    ],
  );
}

/** @param {Row} row */
function effects(row) {
  const { namespace, name, pages, all } = here().parameters;
  const [since, until] = row.span;
  const question = {
    ...(name ? selectionOf(namedHere()) : { namespace }),
    roots: String(row.fight?.roots ?? row.event),
    own: Boolean(row.fight && !all),
  };
  const wanted = Number(pages) || 1;
  /** @param {number} number @param {number} [after] @returns {Child} */
  const fromPage = (number, after) => {
    const slot = `effects ${JSON.stringify([row.key, namespace, name, all, number])}`;
    const one = answer("effects", { ...question, since, until, after }, { slot, pause: 1000 });
    return whenAnswered(one, "what followed", (/** @type {Effects} */ { effects, next }) => {
      if (effects.length === 0) return empty("Nothing is known to have followed.", "Ask why, for the event itself.");
      const more = h("button", { type: "button", onclick: () => change({ pages: number + 1 }, "pages") }, "Show more");
      const rest = next && (number < wanted ? fromPage(number + 1, next) : h("p.older", {}, more));
      return [h("ol.effects", {}, effects.map(effect)), rest];
    });
  };
  return fromPage(1);
}

/** @param {Step} step */
export function effect(step) {
  const { event, time, resource, summary, strength } = step;
  const doubt = adverb(strength) && [" ", h("span.badge.likely", {}, `${adverb(strength)}followed`)];
  const links = [
    h("a", { href: whyLink(event), "aria-label": `Why event ${event}` }, "Why"),
    page.source.isLive && resource?.target && objectLink(resource),
  ];
  return h(
    "li.effect",
    { "data-key": event, "data-strength": strength ?? "proven" },
    timeOf(time),
    h("div", {}, h("p", {}, summary, doubt), detailsOf(step), h("p.links", {}, links)),
  );
}
