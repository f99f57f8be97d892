// What stands in the place of an answer that is on its way, is empty or has failed. Each says what to do.

import { outdateAnswers, page } from "/page/answers.js";
import { h } from "/page/dom.js";
import { here, linkWith } from "/page/location.js";
import { written } from "/page/time.js";

/** @import { Answer } from "/page/answers.js" */
/** @import { Child, Compacted, Refusal } from "/page/types.js" */

/** @param {string} what */
export function loading(what) {
  const advice = " If this takes long, the log of wherefore may say why.";
  return h("p.loading", { role: "status" }, `Loading ${what}…`, h("span.late", {}, advice));
}

/** @param {string} title @param {Child} advice */
export function empty(title, advice) {
  return h("div.empty", {}, h("p.lead", {}, title), h("p", {}, advice));
}

/** A name or a command keeps its spelling. @param {string} text */
export function sentence(text) {
  return text.replace(/^(?!wherefore|kubectl)[a-z](?=[a-z]*( |$))/, (first) => first.toUpperCase());
}

function askAgain() {
  outdateAnswers();
  page.redraw();
}

/** @param {Refusal} error @param {() => void} [again] */
export function failed({ message, hints, reason }, again = askAgain) {
  const isTooEarly = reason === "not-found" && here().parameters.at;
  if (isTooEarly)
    [message, hints] = ["That is not in the history as of the chosen moment.", ["It may have come later."]];
  const hint = (/** @type {string} */ text) => h("p", {}, sentence(text));
  const actions = [
    page.source.isLive && h("button", { type: "button", onclick: again }, "Try again"),
    here().parameters.at && h("a.button", { href: linkWith({ at: "" }) }, "Go to now"),
    h("button", { type: "button", onclick: () => history.back() }, "Go back"),
  ];
  return h(
    "div.failed",
    { role: "alert" },
    h("p.lead", {}, sentence(message)),
    hints.map(hint),
    h("p.actions", {}, actions),
  );
}

/**
 * @template T
 * @param {Answer<unknown>} answer @param {string} what @param {(value: T) => Child} draw
 */
export function whenAnswered({ value, error, isOld }, what, draw) {
  if (error) return failed(error);
  if (value === undefined) return loading(what);
  return h("div.answer", { "aria-busy": Boolean(isOld) }, draw(/** @type {T} */ (value)));
}

/** @param {Compacted | undefined} compacted */
export function compactedNote(compacted) {
  if (!compacted) return null;
  const text = `The history up to event ${compacted.through} (${written(compacted.time)}) was compacted. `;
  return h("p.note", {}, text, h("code", {}, "wherefore export --archived"), " has it, if the archive is whole.");
}
