// Icons, each one stroke on a square of 16. They stand beside words, and never in their place.

import { h } from "/page/dom.js";

const PATHS = {
  because: "M4 3v8h8.5M9.5 8l3 3-3 3",
  person: "M8 7.5a2.5 2.5 0 1 0 0-5 2.5 2.5 0 0 0 0 5zM3 13.5c.4-2.5 2.3-3.7 5-3.7s4.6 1.2 5 3.7",
  file: "M4 2h5l3.5 3.5V14H4zM9 2v3.5h3.5M6 9h4.5M6 11.5h3",
  clock: "M8 14A6 6 0 1 0 8 2a6 6 0 0 0 0 12zM8 4.8V8l2.2 1.5",
  object: "M8 1.8 13.5 5v6L8 14.2 2.5 11V5zM2.5 5 8 8.2 13.5 5M8 8.2v6",
  question: "M5.5 6a2.5 2.5 0 1 1 3.8 2.1C8.5 8.6 8 9 8 10M8 12.8v.1",
  chevron: "m6 3.5 4.5 4.5L6 12.5",
  search: "M7 11.5a4.5 4.5 0 1 0 0-9 4.5 4.5 0 0 0 0 9zM10.3 10.3 14 14",
  check: "m3 8.5 3.2 3.2L13 4.8",
  wait: "M6 3.5v9M10 3.5v9",
};

/** @param {keyof typeof PATHS} name */
export function icon(name) {
  return h("svg.icon", { viewBox: "0 0 16 16", "aria-hidden": true }, h("path", { d: PATHS[name] }));
}
