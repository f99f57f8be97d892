// A set, with its health, its last change and what can be done to it.

import { badge } from "/page/badges.js";
import { h } from "/page/dom.js";
import { here, link } from "/page/location.js";
import { takesChanges } from "/page/moment.js";
import { counted, personName, whyLink } from "/page/names.js";
import { timeOf } from "/page/time.js";

/** @import { SetSummary } from "/page/types.js" */

/** @param {SetSummary} set */
export function setCard(set) {
  const { name, targets, size, health, problems, paused, pause } = set;
  const states = Object.entries(health);
  const badges = [
    problems > 0 && badge("failed", counted(problems, "problem")),
    paused > 0 && badge("paused", pause ? "paused" : `${paused} paused`),
  ];
  const meter = states.map(([state, count]) => h("span", { "data-health": state, "--share": count }));
  const counts = states.map(([state, count]) => `${count.toLocaleString("en")} ${state}`).join(", ");
  return h(
    "li.card.set",
    { "data-key": name },
    h("h3.title", {}, h("a.name", { href: link("resources", { set: name }) }, name), h("span.badges", {}, badges)),
    h("p.aside", {}, `${counted(size, "resource")}${targets.length > 0 ? ` in ${targets.join(", ")}` : ""}`),
    h("div.meter", { "aria-hidden": true }, meter),
    h("p.aside", {}, counts),
    lastChange(set),
    h(
      "p.actions",
      {},
      h("a.button", { href: link("history", { set: name }) }, "History"),
      takesChanges() && actions(set),
    ),
  );
}

/** @param {SetSummary} set */
function lastChange({ last_change }) {
  if (!last_change) return null;
  const { event, time, command, message, person } = last_change;
  const words = `${message ? `“${message}”` : command}${person ? ` by ${personName(person)}` : ""}`;
  return h("p", {}, h("a", { href: whyLink(event) }, words), " ", h("span.aside", {}, timeOf(time)));
}

/** A change is always made now, whatever moment is shown. @param {SetSummary} set */
function actions({ name, pause, last_change }) {
  // The change that the card names, since the moment itself may lie inside a later one.
  const to = here().parameters.at && (last_change?.event ?? here().parameters.at);
  const action = (/** @type {string} */ action, /** @type {string} */ label, more = {}) =>
    h("a.button", { href: link("plan", { action, set: name, at: "", ...more }) }, label);
  if (to) return action("rollback", "Roll back to this moment…", { to });
  return [
    pause?.scope === "set" ? action("resume", "Resume…") : action("pause", "Pause…"),
    action("rollback", "Roll back…"),
  ];
}
