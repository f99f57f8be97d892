// Makes elements. Text only ever becomes a text node or an attribute's value, so it cannot become markup.

/** @import { Child } from "/page/types.js" */

const SVG = "http://www.w3.org/2000/svg";
const SVG_TAGS = new Set(["svg", "path"]);
/** Control characters, and those that reorder the text around them. */
const INVISIBLE = /[^\P{Cc}\n\t]|[\u202a-\u202e\u2066-\u2069]/gu;

/** @typedef {Record<string, string | number | boolean | null | undefined | ((event: never) => unknown)>} Attributes */

/** The handlers that each element was given, for `patch`. @type {WeakMap<Element, string[]>} */
export const handlers = new WeakMap();

/**
 * `tag` may have classes after it, as in `p.note.small`. An attribute named `--x` is a variable for the styles.
 * @param {string} tag
 * @param {Attributes} [attributes]
 * @param {Child[]} children
 */
export function h(tag, attributes = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  const element = SVG_TAGS.has(name) ? document.createElementNS(SVG, name) : document.createElement(name);
  const given = Object.entries(attributes).filter(([, value]) => value !== undefined && value !== null);
  for (const [key, value] of given) {
    if (typeof value === "function") Object.assign(element, { [key]: value });
    else if (key.startsWith("--")) element.style.setProperty(key, String(value));
    else if (value !== false || key.startsWith("aria-")) element.setAttribute(key, attributeText(key, value));
  }
  const handled = given.filter(([, value]) => typeof value === "function").map(([key]) => key);
  if (handled.length > 0) handlers.set(element, handled);
  element.classList.add(...classes);
  append(element, children);
  return element;
}

/** @param {string} key @param {unknown} value */
function attributeText(key, value) {
  return value === true && !key.startsWith("aria-") ? "" : String(value);
}

/** @param {Element} parent @param {Child} child */
function append(parent, child) {
  if (Array.isArray(child)) for (const one of child) append(parent, one);
  else if (child instanceof Node) parent.append(child);
  else if (child || child === 0) appendText(parent, printable(String(child)));
}

/** A long path may break after its dots, sooner than inside a word. @param {Element} parent @param {string} text */
function appendText(parent, text) {
  const mayBreak = text.length < 1000 && parent.localName !== "option" && /\S{45}/.test(text);
  for (const [at, part] of (mayBreak ? text.split(/(?<=[a-z\]][./])(?=[a-z])/i) : [text]).entries()) {
    parent.append(...(at > 0 ? [document.createElement("wbr"), part] : [part]));
  }
}

/** @param {string} text */
export function printable(text) {
  return text.replace(INVISIBLE, (character) => `\\u{${character.charCodeAt(0).toString(16)}}`);
}

/** @param {Event} event */
export function typedIn(event) {
  return /** @type {HTMLInputElement} */ (event.target).value;
}

/** For a handler of a form, which must not be sent anywhere. @param {() => unknown} act */
export function instead(act) {
  return (/** @type {Event} */ event) => {
    event.preventDefault();
    act();
  };
}
