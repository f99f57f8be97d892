// Objects and people by name, and the links that lead to them.

import { page } from "/page/answers.js";
import { h } from "/page/dom.js";
import { here, link } from "/page/location.js";

/** @import { Id, Parameters, Person } from "/page/types.js" */

/** @param {number} count @param {string} noun */
export function counted(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

/** @param {Id} id */
export function nameOf({ kind, namespace, name }) {
  return `${kind} ${namespace && `${namespace}/`}${name}`;
}

/** @param {Id} id */
export function keyOf({ target, group, kind, namespace, name }) {
  return JSON.stringify([target, group, kind, namespace, name]);
}

/** The object that the URL names. @returns {Id} */
export function namedHere() {
  const { target = "", group = "", kind = "", namespace = "", name = "" } = here().parameters;
  return { target, group, kind, namespace, name };
}

/** As the routes take it. Only with a version can the core group be told from every other. @param {Id} id */
export function selectionOf({ target, group, kind, namespace, name }) {
  return { resource: [`${kind}.v1.${group}`, namespace, name].filter(Boolean).join("/"), target };
}

/** A report has no screen for objects. @param {Id} id @param {Parameters} [more] */
export function objectLink(id, more) {
  const isSet = !id.target;
  const isWholeKind = !id.name || id.name === "*";
  if (!page.source.isLive || isWholeKind) return h("span.name", {}, nameOf(id));
  return h(
    "a.name",
    { href: isSet ? link("history", { set: id.name }) : link("object", { ...id, ...more }) },
    nameOf(id),
  );
}

/** @param {number} event */
export function whyLink(event) {
  return link("why", { event });
}

/** @param {Id} id */
export function whyButton(id) {
  return h("a.button", { href: link("why", { ...id }) }, "Why");
}

/** @param {Person} person */
export function personName({ user, role, acted_as }) {
  return `${role ? `session ${user} of role ${role}` : user}${acted_as ? `, as ${acted_as}` : ""}`;
}
