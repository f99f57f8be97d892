// What an object uses, and what uses it.

import { answer } from "/page/answers.js";
import { h } from "/page/dom.js";
import { here } from "/page/location.js";
import { keyOf, namedHere, nameOf, objectLink, selectionOf } from "/page/names.js";
import { whenAnswered } from "/page/states.js";

/** @import { FirstOf, Neighbour } from "/page/types.js" */

export function neighboursTab() {
  const neighbours = answer("neighbours", { ...selectionOf(namedHere()), at: here().parameters.at }, { pause: 2000 });
  return whenAnswered(
    neighbours,
    "its neighbours",
    (/** @type {Record<string, FirstOf<Neighbour>>} */ { uses, used_by }) =>
      h(
        "div.columns",
        {},
        list("It uses", uses, "It names no other object."),
        list(
          "It is used by",
          used_by,
          "No recorded object names it. One that is neither managed nor observed still may.",
        ),
      ),
  );
}

/** @param {string} title @param {FirstOf<Neighbour>} neighbours @param {string} ifNone */
function list(title, { total, items }, ifNone) {
  const item = (/** @type {Neighbour} */ { id, through, recorded }) => {
    const name = recorded
      ? objectLink(id)
      : [h("span.name", {}, nameOf(id)), h("span.aside", {}, "absent, or not observed")];
    return h("li.item", { "data-key": keyOf(id) }, h("div", {}, h("p.title", {}, name), h("p.aside", {}, through)));
  };
  const rest =
    total > items.length && h("p.note", {}, `And ${total - items.length} more. Search for its name to find them.`);
  return h(
    "section",
    {},
    h("h2", {}, title),
    total > 0 ? h("ul.items.panel", {}, items.map(item)) : h("p", {}, ifNone),
    rest,
  );
}
