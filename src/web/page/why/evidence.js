// What a step of a chain rests on.

import { answer, page } from "/page/answers.js";
import { h } from "/page/dom.js";
import { personName } from "/page/names.js";
import { whenAnswered } from "/page/states.js";
import { written } from "/page/time.js";

/** @import { Child, NamedPerson, Step } from "/page/types.js" */

const LINKS = {
  proven: "Proven: identifiers agree, or wherefore recorded the cause as it acted.",
  likely: "Likely: this is the one change that explains the step above, but no identifier ties the two together.",
  unknown: "Unknown: this is one of several changes that would explain the step above.",
};

/** @type {Record<string, string>} */
const MATCHES = {
  command: "They ran the command, and wherefore recorded it.",
  commit: "The commit that wrote the line names them as its author. Git does not check that.",
  version: "The answer to their request has this object's uid and resource version.",
  "replaced-version": "Their request replaced the version before, and no other could have.",
  uid: "Their request deleted the object with this uid.",
  token: "The stack's events carry the token of their request.",
  time: "Their request named the object at that time.",
  gap: "Their request named the object while nothing was watching.",
  entry: "The change is read from the audit log's entry for their request.",
  "entry-without-options": "The change is read from an entry that does not show whether it was a dry run.",
};

/** @param {[string, Child][]} facts Those with no value are left out. */
function listOf(facts) {
  return facts.filter(([, value]) => value).map(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]);
}

/** @param {NamedPerson} person */
function ofPerson(person) {
  const sure = person.strength === "proven" ? "Proven" : "Likely";
  return listOf([
    ["Person", `${personName(person)}. ${sure}: ${MATCHES[person.evidence] ?? person.evidence}`],
    [person.evidence === "commit" ? "Committed at" : "Asked at", written(person.time)],
    ["Audit entry", person.entry && h("code", {}, person.entry)],
    ["From the pod", person.pod],
    ["Tool", person.tool && `${person.tool}, as the client called itself`],
    ["Claims to be", person.claimed && `${person.claimed}, which nothing has checked`],
  ]);
}

/** @param {number} event */
function ofRecord(event) {
  const record = answer("log", { since: event, until: event }, { pause: 60_000 });
  return whenAnswered(
    record,
    "the event",
    (/** @type {{ events: { summary: string, hash: string }[] }} */ { events }) =>
      events.length > 0
        ? [events[0].summary, h("code.hash", {}, events[0].hash)]
        : "It was compacted, and its hash is not kept.",
  );
}

/** @param {Step} step */
export function evidence({ event, strength, prior, origin, person, commit }) {
  return h(
    "dl.evidence",
    {},
    listOf([["Link", prior ? "No cause: it only had to come first." : strength && LINKS[strength]]]),
    person && ofPerson(person),
    listOf([
      ["Commit", commit && h("code", {}, commit)],
      [origin ? `Read from event ${event}` : `Event ${event}`, page.source.isLive && ofRecord(event)],
      ["In a terminal", h("code", {}, `wherefore why --event ${event}`)],
    ]),
  );
}
