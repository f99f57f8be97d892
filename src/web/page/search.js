// The search that is on every screen, and its results.

import { answer } from "/page/answers.js";
import { badge } from "/page/badges.js";
import { marked, matchedField } from "/page/changes.js";
import { h, instead, typedIn } from "/page/dom.js";
import { icon } from "/page/icons.js";
import { go, here, link } from "/page/location.js";
import { keyOf, nameOf, whyButton } from "/page/names.js";
import { empty, whenAnswered } from "/page/states.js";

/** @import { Field, Id } from "/page/types.js" */
/** @typedef {{ id: Id, exists: boolean, fields?: Field[] }} Match */

/** Between the last key and the search, in milliseconds. */
const TYPING = 200;

let typing = 0;

function searched() {
  return here().screen === "search" ? (here().parameters.q ?? "") : "";
}

function search() {
  clearTimeout(typing);
  const q = /** @type {HTMLInputElement} */ (document.getElementById("search")).value.trim();
  if (q || here().screen === "search") go(link("search", { q }), "search");
}

/** The arrow keys go from the field through the results. @param {KeyboardEvent} event */
function moveFocus(event) {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!step) return;
  const stops = /** @type {HTMLElement[]} */ ([...document.querySelectorAll("#search, .result a.name")]);
  event.preventDefault();
  stops[stops.indexOf(/** @type {HTMLElement} */ (event.target)) + step]?.focus();
}

export function searchField() {
  const oninput = (/** @type {Event} */ event) => {
    clearTimeout(typing);
    if (typedIn(event) || searched()) typing = setTimeout(search, TYPING);
  };
  const attributes = {
    id: "search",
    type: "search",
    "aria-label": "Search objects",
    autocomplete: "off",
    value: searched(),
  };
  const field = h("input", { ...attributes, placeholder: "Search names and fields", oninput, onkeydown: moveFocus });
  return h(
    "form.search",
    { role: "search", onsubmit: instead(search) },
    icon("search"),
    field,
    h("kbd", { "aria-hidden": true }, "/"),
  );
}

export function searchScreen() {
  const { q, at } = here().parameters;
  const advice = "Type a part of a name, such as deploy/web, or of a field, such as an image or a label.";
  const body = q
    ? whenAnswered(answer("search", { text: q, at }, { slot: "search", pause: 3000 }), "the matches", results)
    : empty("Search every object.", advice);
  return { title: q ? `Search for ${q}` : "Search", body: [h("h1", {}, "Search"), body] };
}

/** @param {{ matches: Match[], more: boolean }} answer */
function results({ matches, more }) {
  const inHistory = h("a", { href: link("history", { text: searched() }) }, "Search the history");
  if (matches.length === 0)
    return empty("No object matches.", [
      "Try fewer words. ",
      inHistory,
      " for a value that is gone, a person or a time.",
    ]);
  const count = more ? `The first ${matches.length}. Add a word to narrow them.` : `${matches.length} found.`;
  return [
    h("p.note", { role: "status" }, count, " ", inHistory),
    h("ul.items.panel", { onkeydown: moveFocus }, matches.map(result)),
  ];
}

/** @param {Match} match */
function result({ id, exists, fields = [] }) {
  const title = [
    h("a.name", { href: link("object", { ...id }) }, marked(nameOf(id), searched().replaceAll("/", " "))),
    !exists && badge("gone", "not there now"),
    h("span.aside", {}, id.target),
  ];
  const found = fields.map((field) => h("p", {}, matchedField(field, searched())));
  return h(
    "li.item.result",
    { "data-key": keyOf(id) },
    h("div", {}, h("p.title", {}, title), found),
    h("p.actions", {}, whyButton(id)),
  );
}
