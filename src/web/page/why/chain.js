// A chain of causes as a picture: each step a card, and each link a line that is solid, dashed or dotted.

import { page } from "/page/answers.js";
import { detailsOf } from "/page/changes.js";
import { h } from "/page/dom.js";
import { icon } from "/page/icons.js";
import { change, here } from "/page/location.js";
import { objectLink, personName, whyLink } from "/page/names.js";
import { sentence } from "/page/states.js";
import { timeOf } from "/page/time.js";
import { evidence } from "/page/why/evidence.js";

/** @import { Child, Step, Strength } from "/page/types.js" */

const LINK_WORDS = { proven: "because", likely: "probably because", unknown: "possibly because" };

/** @typedef {{ strength: Strength | "prior", words: string }} Link */

/** @param {Parameters<typeof icon>[0]} symbol @param {Link | undefined} link @param {string} key @param {Element} card */
function node(symbol, link, key, card) {
  const label = link && h("p.link", {}, link.words, link.strength !== "prior" && strengthBadge(link.strength));
  const attributes = { "data-key": key, "data-strength": link?.strength };
  return h("li.node", attributes, label, h("div.body", {}, h("span.symbol", {}, icon(symbol)), card));
}

/** @param {Strength} strength */
function strengthBadge(strength) {
  return [" ", h(`span.badge.${strength}`, {}, sentence(strength))];
}

/** @param {Step} first @param {string} key Tells it from the other chains of the screen. */
export function chain(first, key) {
  return h("ol.chain", {}, nodes(first, undefined, key));
}

/** A single cause goes on in a straight line, and several branch off. @param {Step} step @param {Link | undefined} link @param {string} above @returns {Child} */
function nodes(step, link, above) {
  const key = `${above}-${step.event}${step.origin ? "o" : ""}`;
  const symbol = step.traced ? "file" : step.origin ? "clock" : step.prior ? "wait" : "object";
  const [causes, priors] = [step.because ?? [], step.after ?? []];
  const from = (/** @type {Step} */ cause, /** @type {number} */ at) => {
    const strength = cause.strength ?? "proven";
    return nodes(
      cause,
      cause.prior ? { strength: "prior", words: "after" } : { strength, words: LINK_WORDS[strength] },
      // The edits behind one manifest share its event.
      cause.traced ? `${key}-${at}` : key,
    );
  };
  const isTraced = causes.some((cause) => cause.traced);
  // The first of those restarts the pods, and is the one that the chain goes on with.
  const lines = isTraced ? causes.map(from).reverse() : [...causes.map(from), ...ends(step, key)];
  const aside = [...priors.map(from), ...lines.slice(0, -1)];
  const branches = aside.map((line) => h("li.branch", {}, h("ol.chain", {}, line)));
  return [node(symbol, link, key, card(step, key)), branches, lines.at(-1)];
}

/** The file and the person, or else that nobody is known. @param {Step} step @param {string} key @returns {Child[]} */
function ends(step, key) {
  const { file, line, message, person, candidates = [], unexplained, because = [] } = step;
  const end = (/** @type {string} */ kind, /** @type {Child} */ title, /** @type {Child} */ detail) =>
    h(`div.card.end.${kind}`, {}, h("p.lead", {}, title), detail && h("p.detail", {}, detail));
  const found = [];
  if (file && !step.traced) {
    const card = end("file", h("code", {}, line ? `${file}:${line}` : file), null);
    found.push(node("file", { strength: "proven", words: "as written in" }, `${key}-file`, card));
  }
  // Somebody who ran Helm is where that chain ends, and a controller that followed a schedule is not.
  const ranTool = !person?.user.startsWith("system:") && because.every((cause) => cause.origin);
  if (person && !unexplained && (because.length === 0 || ranTool || person.evidence === "command")) {
    const words = `${person.strength === "proven" ? "" : "probably "}${step.traced ? "written " : file ? "applied " : ""}by`;
    const claim = person.claimed && `, who claims to be ${person.claimed}`;
    const detail = [person.tool && `With ${person.tool}`, message && `“${message}”`].filter(Boolean).join(": ");
    const card = end("person", [personName(person), claim], detail);
    found.push(node("person", { strength: person.strength, words }, `${key}-person`, card));
  } else if (unexplained) {
    const names = [
      ...new Set(candidates.map(personName)),
      ...(step.other_candidates ? ["somebody whom the log lacks"] : []),
    ];
    const card =
      names.length > 0
        ? end("nobody", "One of several", names.join(", or "))
        : end("nobody", "No further cause is known", reasons(step));
    found.push(node("question", { strength: "unknown", words: "and then" }, `${key}-unknown`, card));
  }
  return found.length > 0 ? [found] : [];
}

/** @param {Step} step */
function reasons({ notes = [] }) {
  return notes.length > 0
    ? "The notes above say what is known, and why not more."
    : "The history has nothing that explains this.";
}

/** @param {Step} step @param {string} key */
function card(step, key) {
  const { event, time, resource, summary, outside } = step;
  const isOpen = here().parameters.evidence === key;
  const onclick = () => change({ evidence: isOpen ? "" : key });
  const links = [
    timeOf(time),
    outside ? h("span", {}, `Event ${event}, outside this report`) : h("a", { href: whyLink(event) }, `Event ${event}`),
    page.source.isLive && resource?.target && objectLink(resource),
    h("button.quiet", { type: "button", "aria-expanded": isOpen, onclick }, icon("chevron"), "Evidence"),
  ];
  return h(
    "div.card",
    {},
    h("p.lead", {}, summary),
    detailsOf(step),
    h("p.links", {}, links),
    isOpen && evidence(step),
  );
}
