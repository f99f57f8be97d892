// Why: the chains behind an object, one of its fields, or an event.

import { answer, epoch, page } from "/page/answers.js";
import { statusBadges, statusWords } from "/page/badges.js";
import { h } from "/page/dom.js";
import { effect } from "/page/history/row.js";
import { here, link } from "/page/location.js";
import { namedHere, nameOf, objectLink, selectionOf } from "/page/names.js";
import { compactedNote, empty, whenAnswered } from "/page/states.js";
import { chain } from "/page/why/chain.js";

/** @import { ObjectDetails, Step, Why, WhyEvent } from "/page/types.js" */

const MOST_REMEMBERED = 10;

/** The last changes that were shown for this question, newest first. A newer one must not take their place. */
const seen = { question: "", changes: /** @type {Step[]} */ ([]) };

export function whyScreen() {
  const { event, field, at, name } = here().parameters;
  if (event) {
    const why = answer("why-event", { event, at }, { pause: 2000 });
    return {
      title: `Why event ${event}`,
      body: [h("h1", {}, `Why event ${event}`), whenAnswered(why, "the chain", ofEvent)],
    };
  }
  if (!name || !page.source.isLive) {
    const advice = ["Open a row of the ", h("a", { href: link("history") }, "history"), ", and choose Why."];
    return { title: "Why", body: [h("h1", {}, "Why"), empty("Nothing is chosen.", advice)] };
  }
  const id = namedHere();
  const question = { ...selectionOf(id), field, at };
  if (seen.question !== JSON.stringify([epoch, question]))
    Object.assign(seen, { question: JSON.stringify([epoch, question]), changes: [] });
  const heading = h("h1", {}, "Why ", field && [h("code", {}, field), " of "], objectLink(id));
  return {
    title: `Why ${nameOf(id)}`,
    body: [heading, standing(), whenAnswered(answer("why", question), "the chain", ofObject)],
  };
}

/** A chain tells of the last change, which need not be what is wrong. */
function standing() {
  const { value } = answer("object", { ...selectionOf(namedHere()), at: here().parameters.at });
  const status = /** @type {ObjectDetails | undefined} */ (value)?.status;
  const isUnwell = status && !["healthy", "unknown"].includes(status.health.state);
  return isUnwell && h("div.card.why", {}, statusBadges(status), statusWords(status));
}

/** @param {string} title @param {Step | null | undefined} step @param {string} [key] */
function section(title, step, key = "c") {
  return step && h("section.why", { "data-key": `${key}${step.event}` }, h("h2", {}, title), chain(step, key));
}

/** @param {Why} why */
function ofObject({ holding, condition, last_change, creation, last_write, declared, nodegroup, compacted }) {
  const others = [last_change, creation, last_write].map((step) => step?.event);
  const earlier = seen.changes.filter((step) => !others.includes(step.event) && step.event < (last_change?.event ?? 0));
  seen.changes = [...(last_change ? [last_change] : []), ...earlier].slice(0, MOST_REMEMBERED);
  return [
    section("What holds it", holding, "h"),
    section("Its condition", condition),
    section("Its last change", last_change),
    !last_change &&
      !condition &&
      empty("No change to it is recorded.", "Choose a later moment, or wait: one appears here."),
    earlier.map((step) => section("Before that", step)),
    section("How it came to be", creation),
    section("Our last write to it", last_write),
    section("Its declared value", declared, "d"),
    nodegroup && h("p.note", {}, `As last seen, ${nodegroup}.`),
    compactedNote(compacted),
  ];
}

/** @param {WhyEvent} why */
function ofEvent({ explanation, effects, more, compacted }) {
  const later = [
    h("h2", {}, "What it went on to cause"),
    h("ol.effects.panel", {}, effects.map(effect)),
    more && h("p.note", {}, "There are more. Ask why of one of these to see further."),
  ];
  return [
    h("section.why", {}, chain(explanation, "c")),
    effects.length > 0 && h("section.why", {}, later),
    compactedNote(compacted),
  ];
}
