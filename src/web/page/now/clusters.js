// Where things run: the Clusters of Cluster API, and the targets.

import { badge } from "/page/badges.js";
import { h } from "/page/dom.js";
import { link } from "/page/location.js";
import { counted, keyOf, objectLink, whyButton } from "/page/names.js";
import { written } from "/page/time.js";

/** @import { Cluster, Machines, Overview, Target } from "/page/types.js" */

const MOST_PARTS = 3;

/** @param {string} name @param {Machines} machines */
function machines(name, { desired, ready, up_to_date }) {
  if (desired === null) return `${name}: not reported`;
  return `${name}: ${ready ?? "?"} of ${desired} ready${up_to_date === null ? "" : `, ${up_to_date} up to date`}`;
}

/** @param {Cluster} cluster */
export function clusterItem({
  id,
  version,
  wanted_version,
  control_plane,
  workers,
  rollout,
  rollout_detail,
  out_of_sync,
  updates,
}) {
  const versions = [version, wanted_version].filter(Boolean).join(" → ");
  const words = [
    h("p.title", {}, objectLink(id), h("span.badges", {}, badge(rollout)), h("span.aside", {}, versions)),
    h("p", {}, `${machines("Control plane", control_plane)}. ${machines("Workers", workers)}.`),
    rollout_detail && h("p", {}, rollout_detail),
    out_of_sync.slice(0, MOST_PARTS).map((part) => h("p", {}, objectLink(part.id), `: ${part.message}`)),
    out_of_sync.length > MOST_PARTS &&
      h("p.aside", {}, `And ${counted(out_of_sync.length - MOST_PARTS, "more part")} out of sync.`),
    updates?.length ? h("p.aside", {}, `It can move to ${updates.join(", ")}.`) : null,
  ];
  return h("li.item", { "data-key": keyOf(id) }, h("div", {}, words), h("p.actions", {}, whyButton(id)));
}

/** @param {Target} target @param {Overview["audit_logs"]} logs */
export function targetItem({ name, managed, problems, unreadable, observed }, logs) {
  const blind = observed.filter((kind) => kind.unreadable);
  const badges = [
    problems > 0 && badge("failed", counted(problems, "problem")),
    blind.length > 0 && badge("unreadable", `${counted(blind.length, "kind")} unreadable`),
  ];
  const objects = observed.reduce((sum, kind) => sum + (kind.objects ?? 0), 0);
  const seen =
    observed.length > 0 ? `; ${counted(objects, "object")} of ${counted(observed.length, "kind")} observed` : "";
  const ofLog = (/** @type {(typeof logs)[number]} */ { source, until, problem }) =>
    h("p", {}, `Audit log ${source}: ${problem ?? (until ? `read up to ${written(until)}` : "nothing read yet")}`);
  const words = [
    h("p.title", {}, h("span.name", {}, name), h("span.badges", {}, badges)),
    h("p", {}, `${counted(managed, "resource")} managed${seen}`),
    unreadable && h("p", {}, `Some cannot be read: ${unreadable}`),
    [...Map.groupBy(blind, (kind) => kind.unreadable)].map(([reason, kinds]) =>
      h("p", {}, `Changes to ${kinds.map(({ kind }) => kind).join(", ")} are not being recorded: ${reason}`),
    ),
    logs.filter((log) => log.target === name).map(ofLog),
  ];
  const list = managed > 0 && h("a.button", { href: link("resources", { target: name }) }, "Resources");
  return h("li.item", { "data-key": name }, h("div", {}, words), h("p.actions", {}, list));
}
