// A source, with its commit, its age and what is wrong.

import { badge } from "/page/badges.js";
import { h } from "/page/dom.js";
import { link } from "/page/location.js";
import { timeOf } from "/page/time.js";

/** @import { SourceStatus } from "/page/types.js" */

/** @param {SourceStatus} source */
export function hasProblem({ state }) {
  return state === "failed" || state === "held";
}

/** @param {SourceStatus} source */
export function sourceItem({ name, state, follows, commit, tag, committed, checked, error, paused, settings }) {
  const at = commit
    ? [
        "At ",
        tag && `tag ${tag}, `,
        "commit ",
        h("code", {}, commit.slice(0, 7)),
        committed && [", of ", timeOf(committed)],
      ]
    : "Nothing is synced yet";
  const words = [
    h("p.title", {}, h("a.name", { href: link("resources", { set: name }) }, name), h("span.badges", {}, badge(state))),
    h("p", {}, at, checked && ["; checked ", timeOf(checked)]),
    h("p.aside", {}, `It follows ${follows}${settings.path && `, in ${settings.path}`}`),
    paused && h("p", {}, `Paused ${paused}`),
    error && [error.message, ...(error.details ?? [])].map((line) => h("p", {}, line)),
    error?.hints?.map((hint) => h("p.hint", {}, hint)),
  ];
  const history = h("a.button", { href: link("history", { set: name }) }, "History");
  return h("li.item", { "data-key": name }, h("div", {}, words), h("p.actions", {}, history));
}
