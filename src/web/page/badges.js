// How a resource stands, in a word and a colour.

import { h } from "/page/dom.js";
import { sentence } from "/page/states.js";
import { written } from "/page/time.js";

/** @import { Pause, Status } from "/page/types.js" */

const TONES = {
  good: ["in-sync", "synced", "healthy", "complete", "completed"],
  bad: ["failed", "contested", "unreadable", "missing", "name-taken"],
  warn: ["held", "retrying", "paused", "drift-reported", "other-history", "terminating"],
  info: ["progressing", "rolling-out", "applying", "pending", "waiting", "being-deleted"],
};

/** @param {string} word of sync, health or a rollout @param {string} [label] */
export function badge(word, label = word.replaceAll("-", " ")) {
  const [tone] = Object.entries(TONES).find(([, words]) => words.includes(word)) ?? ["plain"];
  return h(`span.badge.${tone}`, {}, sentence(label));
}

/** @param {Status} status */
export function statusBadges({ sync, health }) {
  return h(
    "span.badges",
    {},
    badge(sync, sync === "unmanaged" ? "not managed" : undefined),
    health.state !== "unknown" && badge(health.state),
  );
}

/** @param {Pause} pause */
export function pauseWords({ who, since, until, message }) {
  return `Paused by ${who} at ${written(since)}${until ? `, until ${written(until)}` : ""}${message && `: “${message}”`}`;
}

/** All that its badges do not say. @param {Status} status */
export function statusWords({ sync, message, health, problem, notes = [], hint, pause }) {
  const isPlain = ["in-sync", "unmanaged"].includes(sync) || message === "paused";
  const lines = [!isPlain && message, pause && pauseWords(pause), health.detail, problem, ...notes];
  return [lines.map((line) => line && h("p", {}, line)), hint && h("p.hint", {}, hint)];
}
