// A resource in a list, with what can be done about it.

import { statusBadges, statusWords } from "/page/badges.js";
import { h } from "/page/dom.js";
import { link } from "/page/location.js";
import { takesChanges } from "/page/moment.js";
import { keyOf, objectLink, whyButton } from "/page/names.js";

/** @import { Status } from "/page/types.js" */

/** @param {Status} status */
export function statusItem(status) {
  const { id, set, pause } = status;
  const resume =
    takesChanges() &&
    pause?.scope === "resource" &&
    h("a.button", { href: link("plan", { action: "resume", ...id, at: "" }) }, "Resume…");
  const title = h(
    "p.title",
    {},
    objectLink(id),
    statusBadges(status),
    h("span.aside", {}, set ? `set ${set}` : id.target),
  );
  const actions = h("p.actions", {}, resume, whyButton(id));
  return h("li.item", { "data-key": keyOf(id) }, h("div", {}, title, statusWords(status)), actions);
}
