// The managed resources of a set or a target, a page at a time.

import { answer } from "/page/answers.js";
import { h } from "/page/dom.js";
import { change, here, link, linkWith } from "/page/location.js";
import { statusItem } from "/page/now/item.js";
import { scrollAnywhere } from "/page/reading.js";
import { empty, whenAnswered } from "/page/states.js";

/** @import { Status } from "/page/types.js" */

const PER_PAGE = 100;

export function resourcesScreen() {
  const { set, target, problems, at, page } = here().parameters;
  const title = set ? `Set ${set}` : target ? `Resources in ${target}` : "Resources";
  const onchange = () => change({ problems: !problems, page: "" });
  const only = h(
    "label.check",
    {},
    h("input", { type: "checkbox", checked: Boolean(problems), onchange }),
    "Only problems",
  );
  const history = set && h("a.button", { href: link("history", { set }) }, "History");
  const status = answer("status", { set, target, problems, at, limit: PER_PAGE, continue: page });
  return {
    title,
    body: [h("h1", {}, title), h("p.actions", {}, only, history), whenAnswered(status, "the resources", list)],
  };
}

/** @param {{ resources: Status[], continue?: string }} status */
function list({ resources, continue: next }) {
  if (resources.length === 0) {
    const all = h("a", { href: linkWith({ problems: "", page: "" }) }, "List all resources");
    return here().parameters.problems
      ? empty("Nothing here has a problem.", all)
      : empty("Nothing is managed here.", "Choose another moment, or apply something.");
  }
  const onclick = () => {
    change({ page: next });
    scrollAnywhere(0);
  };
  return [
    h("ul.items.panel", {}, resources.map(statusItem)),
    next && h("p.older", {}, h("button", { type: "button", onclick }, "Next page")),
  ];
}
