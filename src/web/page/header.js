// The parts of the header that the live view and the report share.

import { h, typedIn } from "/page/dom.js";
import { icon } from "/page/icons.js";
import { change, here, link } from "/page/location.js";
import { LOCAL_ZONE, zone } from "/page/time.js";

/** The first is the one to start on. @param {Record<string, string>} titles by screen */
export function navigation(titles) {
  const current = here().screen || Object.keys(titles)[0];
  const item = (/** @type {[string, string]} */ [screen, title]) =>
    h("a", { href: link(screen), "aria-current": screen === current ? "page" : undefined }, title);
  return [
    h("span.brand", {}, h("span.mark", { "aria-hidden": true }, icon("because")), "wherefore"),
    h("nav", { "aria-label": "Screens" }, Object.entries(titles).map(item)),
  ];
}

export function zoneChoice() {
  const option = (/** @type {string} */ name) => h("option", { value: name, selected: name === zone() }, name);
  const onchange = (/** @type {Event} */ event) => change({ zone: typedIn(event) });
  return h(
    "select.zone",
    { "aria-label": "Time zone", onchange },
    [...new Set([LOCAL_ZONE, "UTC", zone()])].map(option),
  );
}
