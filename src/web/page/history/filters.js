// The filters of the history. Each is a parameter of the URL.

import { answer } from "/page/answers.js";
import { h, instead, typedIn } from "/page/dom.js";
import { change, here } from "/page/location.js";
import { momentField, zone } from "/page/time.js";

/** @import { Child, Names, Row } from "/page/types.js" */

export const FILTERS = ["text", "namespace", "set", "kind", "person", "since", "until", "name", "group", "target"];
/** Between the last key and the search, in milliseconds. */
const TYPING = 250;

let typing = 0;

/** @param {string} name @param {string} label @param {Child} control */
function labelled(name, label, control) {
  return h("div.field", { id: `field-${name}` }, h("label", { for: `filter-${name}` }, label), control);
}

/** Anything can be typed, since there may be more than are offered. @param {string} name @param {string} label @param {string[]} offered */
function choice(name, label, offered) {
  const onchange = (/** @type {Event} */ event) => change({ [name]: typedIn(event).trim(), open: "" });
  const value = here().parameters[name] ?? "";
  const options = offered.map((one) => h("option", { value: one }));
  return labelled(name, label, [
    h("input", {
      id: `filter-${name}`,
      list: `offered-${name}`,
      value,
      placeholder: "Any",
      autocomplete: "off",
      onchange,
    }),
    h("datalist", { id: `offered-${name}` }, options),
  ]);
}

/** @param {"since" | "until"} name @param {string} label @param {string} placeholder */
function moment(name, label, placeholder) {
  const choose = (/** @type {string} */ chosen) => change({ [name]: chosen });
  const value = here().parameters[name];
  return labelled(
    name,
    label,
    momentField({ id: `filter-${name}`, value, isEnd: name === "until", mayBeFuture: true, placeholder, choose }),
  );
}

function text() {
  const oninput = (/** @type {Event} */ event) => {
    clearTimeout(typing);
    const screen = here().screen;
    // The words may be a time, so the link must say in which zone.
    const search = () => here().screen === screen && change({ text: typedIn(event).trim(), zone: zone() }, "text");
    typing = setTimeout(search, TYPING);
  };
  const placeholder = "A name, value or time";
  const value = here().parameters.text ?? "";
  return labelled("text", "Text", h("input", { id: "filter-text", type: "search", value, placeholder, oninput }));
}

/** @param {Row[]} rows whose people are offered */
export function filters(rows) {
  const names = /** @type {Names | undefined} */ (
    rows.length > 0 ? answer("names", {}, { pause: 30_000 }).value : undefined
  );
  const people = new Set(rows.flatMap((row) => row.person?.user ?? []));
  const isOfOneObject = here().parameters.name;
  const which = !isOfOneObject && [
    choice("namespace", "Namespace", names?.namespaces ?? []),
    choice("set", "Set", names?.sets ?? []),
    choice("kind", "Kind", names?.kinds ?? []),
  ];
  return h(
    "form.filters",
    { "aria-label": "Filters", onsubmit: instead(() => {}) },
    [text(), which, choice("person", "Person", [...people].sort())],
    [moment("since", "From", "The start"), moment("until", "To", "The end")],
  );
}
