// The one control that sets the time of every screen.

import { page } from "/page/answers.js";
import { h } from "/page/dom.js";
import { zoneChoice } from "/page/header.js";
import { change, here, linkWith } from "/page/location.js";
import { isEventNumber, momentField, writtenMoment, zone } from "/page/time.js";

export function momentControl() {
  const choose = (/** @type {string} */ at) => change({ at, version: "", from: "", to: "" });
  const field = momentField({ id: "moment", value: here().parameters.at, isEnd: true, placeholder: "Now", choose });
  return h("div.moment-control", {}, h("label", { for: "moment" }, "As of"), field, zoneChoice());
}

export function pastNotice() {
  const { at } = here().parameters;
  if (!at) return null;
  const moment = isEventNumber(at) ? `event ${at}` : `${writtenMoment(at)} (${zone()})`;
  return h(
    "p.past",
    {},
    `You are looking at the past, as of ${moment}. `,
    h("a", { href: linkWith({ at: "" }) }, "Back to now"),
  );
}

/** A history from audit logs takes no change. */
export function takesChanges() {
  return page.head !== undefined && !page.head.ingested;
}
