// An object's versions: a slider through them, and the diff of any two.

import { answer } from "/page/answers.js";
import { changedFields } from "/page/changes.js";
import { h, typedIn } from "/page/dom.js";
import { change, here } from "/page/location.js";
import { namedHere, selectionOf, whyLink } from "/page/names.js";
import { empty, failed, loading, whenAnswered } from "/page/states.js";
import { timeOf, written } from "/page/time.js";

/** @import { Child, Diff, Version } from "/page/types.js" */
/** @typedef {{ versions: Version[], next?: number }} VersionList */

/** @type {Record<string, string>} */
const DIFFERENCES = {
  created: "It was created in between.",
  found: "It was first seen in between, and may have existed before.",
  replaced: "It was deleted in between, and another object took its name.",
  terminating: "It was marked for deletion in between.",
  deleted: "It was deleted in between.",
  redacted: "The two differ, and what differs may have been redacted.",
};

/** Oldest first. Earlier pages are read until they have those that the URL names. @param {(versions: Version[], earlier: Child) => Child} draw */
function withVersions(draw) {
  const { at, version, from, to, back } = here().parameters;
  const oldestNamed = Math.min(...[version, from, to, back].filter(Boolean).map(Number));
  /** @type {VersionList} */
  let list = { versions: [] };
  do {
    const slot = `versions ${JSON.stringify([namedHere(), at, list.versions.length])}`;
    const { value, error } = answer(
      "versions",
      { ...selectionOf(namedHere()), at, before: list.next },
      { slot, pause: 500 },
    );
    if (!value) return error ? failed(error) : loading("the versions");
    const { versions, next } = /** @type {VersionList} */ (value);
    if (list.next && next && next >= list.next) break;
    list = { versions: [...list.versions, ...versions], next };
  } while (list.next && oldestNamed < list.next);
  const onclick = () => change({ back: (list.next ?? 1) - 1 }, "back");
  const earlier = list.next && h("button", { type: "button", onclick }, "Load earlier versions");
  return draw(list.versions.toReversed(), earlier);
}

/** The position of the version that was current at an event. @param {Version[]} versions @param {string} event */
function positionOf(versions, event) {
  return Math.max(
    0,
    versions.findLastIndex((version) => version.at <= Number(event)),
  );
}

export function versionSlider() {
  const slider = withVersions((versions, earlier) => {
    if (versions.length === 0) return earlier;
    const [last, named] = [versions.length - 1, here().parameters.version];
    const position = named ? positionOf(versions, named) : last;
    const { event, time, summary } = versions[position];
    const label = `Version ${position + 1} of ${versions.length}${earlier ? " loaded" : ""}`;
    const oninput = (/** @type {Event} */ input) => {
      const chosen = Number(typedIn(input));
      change({ version: chosen === last ? "" : versions[chosen].at }, "version");
    };
    const range = { id: "version", type: "range", min: 0, max: last, value: position, disabled: last === 0, oninput };
    return [
      h(
        "div.slider",
        {},
        h("label", { for: "version" }, label),
        h("input", { ...range, "aria-valuetext": `${label}, ${written(time)}` }),
        earlier,
      ),
      h("p", {}, h("span.aside", {}, timeOf(time)), " ", h("a", { href: whyLink(event) }, summary)),
    ];
  });
  return h("div.versions", {}, slider);
}

export function compareTab() {
  return withVersions((versions, earlier) => {
    if (versions.length < 2)
      return [empty("There is only one version.", "Come back when it has changed, or choose a later moment."), earlier];
    const { from, to } = here().parameters;
    const positions = [
      from ? positionOf(versions, from) : versions.length - 2,
      to ? positionOf(versions, to) : versions.length - 1,
    ];
    const [one, other] = positions.map((position) => versions[position].at);
    /** @param {string} name @param {string} label @param {number} chosen */
    const choice = (name, label, chosen) => {
      const option = (/** @type {Version} */ { at, event, time, summary }) =>
        h("option", { value: at, selected: at === chosen }, `${written(time)}, event ${event}: ${summary}`);
      const onchange = (/** @type {Event} */ event) => change({ from: one, to: other, [name]: typedIn(event) });
      return h(
        "div.field",
        {},
        h("label", { for: name }, label),
        h("select", { id: name, onchange }, versions.toReversed().map(option)),
      );
    };
    const question = { ...selectionOf(namedHere()), from: Math.min(one, other), to: Math.max(one, other) };
    return [
      h("div.actions.choices", {}, choice("from", "From", one), choice("to", "To", other), earlier),
      one > other && h("p.note", {}, "Shown from the older version to the newer."),
      whenAnswered(answer("diff", question, { pause: 60_000 }), "the diff", difference),
    ];
  });
}

/** @param {{ resources: { change: string, event: number, changes?: Diff[], redacted?: boolean }[] }} diff */
function difference({ resources: [found] }) {
  if (!found)
    return empty("These two do not differ.", "Choose other versions. A change of status alone is no difference.");
  return [
    DIFFERENCES[found.change] && h("p", {}, DIFFERENCES[found.change]),
    found.redacted && h("p.note", {}, "One of the two is partly redacted."),
    changedFields(found.changes),
    h("p", {}, h("a", { href: whyLink(found.event) }, `Why it last changed, in event ${found.event}`)),
  ];
}
