// Makes the page like a new drawing of it, and touches only what differs. So the focus, a selection and what is
// being typed all stay.

import { handlers } from "/page/dom.js";

/** @type {WeakMap<Node, { content: string, fill: () => Element }>} */
const unfilled = new WeakMap();
/** What each element that was filled in shows. @type {WeakMap<Node, string>} */
const contents = new WeakMap();

/**
 * Stands for what `fill` draws, which is not called while `content` is what the page shows already.
 * @param {Element} empty with the key of the whole @param {string} content @param {() => Element} fill
 */
export function unlessUnchanged(empty, content, fill) {
  empty.setAttribute("data-unfilled", "");
  unfilled.set(empty, { content, fill });
  return empty;
}

/** @param {Node} node */
function filled(node) {
  const within = node instanceof Element ? node.querySelectorAll("[data-unfilled]") : [];
  for (const empty of [node, ...within]) if (unfilled.has(empty)) patch(empty, empty);
  return node;
}

/** @param {Node} node */
function keyOf(node) {
  const key = node instanceof Element ? (node.getAttribute("data-key") ?? node.id) : "";
  return `${node.nodeName} ${key || (node instanceof Element ? (node.classList[0] ?? "") : "")}`;
}

/** @param {Element} shown @param {Element} wanted */
export function patchChildren(shown, wanted) {
  const spare = Map.groupBy([...shown.childNodes].reverse(), keyOf);
  const pairs = [...wanted.childNodes].map((node) => ({ node, old: spare.get(keyOf(node))?.pop() }));
  for (const unused of [...spare.values()].flat()) unused.remove();
  const focused = document.activeElement;
  let next = shown.firstChild;
  for (const { node, old } of pairs) {
    if (old) patch(old, node);
    if (old && old === next) next = old.nextSibling;
    else shown.insertBefore(old ?? filled(node), next);
  }
  // An element that is moved loses the focus.
  if (focused !== document.activeElement && focused instanceof HTMLElement && focused.isConnected) {
    focused.focus({ preventScroll: true });
  }
}

/** @param {Node} shown @param {Node} wanted */
function patch(shown, wanted) {
  const promised = unfilled.get(wanted);
  if (promised && contents.get(shown) === promised.content) return;
  contents.delete(shown);
  if (promised) {
    patch(shown, promised.fill());
    contents.set(shown, promised.content);
  } else if (shown instanceof Element && wanted instanceof Element) {
    const hasNewValue = shown.getAttribute("value") !== wanted.getAttribute("value");
    patchAttributes(shown, wanted);
    patchChildren(shown, wanted);
    patchValue(shown, wanted, hasNewValue);
  } else if (shown.nodeValue !== wanted.nodeValue) {
    shown.nodeValue = wanted.nodeValue;
  }
}

/** @param {Element} shown @param {Element} wanted */
function patchAttributes(shown, wanted) {
  // A fold stays as the reader has left it.
  const isKept = (/** @type {string} */ name) => wanted.hasAttribute(name) || name === "open";
  for (const name of shown.getAttributeNames()) if (!isKept(name)) shown.removeAttribute(name);
  for (const { name, value } of wanted.attributes) {
    if (name === "open" || shown.getAttribute(name) === value) continue;
    // The content security policy allows styles only through the object model.
    if (name === "style" && shown instanceof HTMLElement) shown.style.cssText = value;
    else shown.setAttribute(name, value);
  }
  const names = handlers.get(wanted) ?? [];
  for (const name of new Set([...names, ...(handlers.get(shown) ?? [])])) {
    Reflect.set(shown, name, Reflect.get(wanted, name));
  }
  if (names.length > 0) handlers.set(shown, names);
}

/** @param {Element} shown @param {Element} wanted @param {boolean} hasNewValue */
function patchValue(shown, wanted, hasNewValue) {
  const value = wanted.getAttribute("value") ?? "";
  if (shown instanceof HTMLInputElement && shown.type === "checkbox") {
    shown.checked = wanted.hasAttribute("checked");
  } else if (shown instanceof HTMLSelectElement) {
    const chosen = shown.querySelector("option[selected]")?.getAttribute("value") ?? "";
    if (shown.value !== chosen) shown.value = chosen;
  } else if (shown instanceof HTMLInputElement && (hasNewValue || shown.type === "range")) {
    if (shown.value.trim() !== value) shown.value = value;
  }
}
