// An object: how it stands, and a tab for each way to look at it.

import { answer } from "/page/answers.js";
import { badge, statusBadges, statusWords } from "/page/badges.js";
import { changedFields, styledLines } from "/page/changes.js";
import { h } from "/page/dom.js";
import { here, link, linkWith } from "/page/location.js";
import { takesChanges } from "/page/moment.js";
import { namedHere, nameOf, selectionOf } from "/page/names.js";
import { neighboursTab } from "/page/object/neighbours.js";
import { compareTab, versionSlider } from "/page/object/versions.js";
import { blamedYaml } from "/page/object/yaml.js";
import { empty, whenAnswered } from "/page/states.js";

/** @import { Child, ObjectDetails, Parameters } from "/page/types.js" */

/** @type {Record<string, [string, (details: ObjectDetails) => Child]>} */
const TABS = {
  yaml: ["YAML", () => [versionSlider(), blamedYaml()]],
  compare: ["Compare versions", compareTab],
  declared: ["Declared and live", declaredTab],
  uses: ["Uses and users", neighboursTab],
};

export function objectScreen() {
  const id = namedHere();
  const details = answer("object", { ...selectionOf(id), at: here().parameters.at });
  return { title: nameOf(id), body: [h("h1", {}, nameOf(id)), whenAnswered(details, "the object", object)] };
}

/** @param {ObjectDetails} details */
function object(details) {
  const { tab = "" } = here().parameters;
  const current = Object.hasOwn(TABS, tab) ? tab : "yaml";
  const tabs = Object.entries(TABS).map(([name, [title]]) =>
    h("a", { href: linkWith({ tab: name }), "aria-current": name === current ? "page" : undefined }, title),
  );
  return [
    standing(details),
    h("nav.tabs", { "aria-label": "Views of the object" }, tabs),
    h("div.tab", { id: `tab-${current}` }, TABS[current][1](details)),
  ];
}

/** @param {ObjectDetails} details */
function standing({ status, exists }) {
  const { id, name, set, source, pause } = status;
  const facts = [
    statusBadges(status),
    !exists && status.health.state !== "missing" && badge("missing", "not there"),
    h("span.aside", {}, id.target),
    name !== id.name && h("span.aside", {}, `now named ${name}`),
    set && h("a", { href: link("resources", { set }) }, `set ${set}`),
    source && h("code", {}, `${source.file}:${source.line}`),
  ];
  const { at, version } = here().parameters;
  /** @type {Record<string, [string, Parameters]>} */
  const byPause = {
    resource: ["Resume…", { action: "resume", ...id }],
    set: ["Resume its set…", { action: "resume", set }],
    all: ["Resume every set…", { action: "resume", all: true }],
  };
  const [label, plan] = byPause[pause?.scope ?? ""] ?? ["Pause…", { action: "pause", ...id }];
  const actions = [
    h("a.button.primary", { href: link("why", { ...id, at: version ?? at }) }, "Why"),
    h("a.button", { href: link("history", { ...id }) }, "History"),
    set && takesChanges() && !at && h("a.button", { href: link("plan", plan) }, label),
  ];
  return h(
    "div.item.standing",
    {},
    h("div", {}, h("p.title", {}, facts), statusWords(status)),
    h("p.actions", {}, actions),
  );
}

/** @param {ObjectDetails} details */
function declaredTab({ status, declared, exists, difference }) {
  if (!declared) return empty("No manifest of ours declares it.", "The YAML tab says who wrote each field.");
  const section = (/** @type {string} */ title, /** @type {Child} */ body) =>
    body && h("section", { "data-key": title }, h("h2", {}, title), body);
  const legend =
    "Lines with − are only in the manifest, and lines with + only in the live object. A server adds defaults, and may spell a value otherwise; neither is drift.";
  return [
    section(
      "Drift",
      changedFields(status.drift) ??
        h("p", {}, exists ? "Every field that we wrote still has its value." : "The object does not exist."),
    ),
    section("Added by others", changedFields(status.added_by_others)),
    section(
      "The manifest against the live object",
      difference
        ? [h("p.note", {}, legend), h("div.changes", {}, styledLines(difference))]
        : h("p", {}, "They are the same."),
    ),
  ];
}
