// Keeps what somebody is reading where it is, while the page changes around it.

import { h } from "/page/dom.js";

/** The smallest things on a screen that have a key. */
const ITEMS = "main [data-key]:not(:has([data-key]))";

/** What has come above the part that is in view. @type {Element[]} */
let unseen = [];
/** Whether the open row of a URL is still to be brought into view. */
let isArriving = true;

function headerBottom() {
  return Math.max(0, document.querySelector(".masthead")?.getBoundingClientRect().bottom ?? 0);
}

/** @param {Element} element */
function isInView(element) {
  const { top, bottom } = element.getBoundingClientRect();
  return bottom > headerBottom() && top < innerHeight;
}

/** The likeliest first. At the top of the page, with nothing chosen, one is waiting for news. @param {Element[]} items */
function beingRead(items) {
  const selection = getSelection();
  const selected = selection?.isCollapsed ? null : selection?.anchorNode?.parentElement;
  const chosen = [
    selected?.closest("main [data-key]"),
    document.querySelector(`${ITEMS}:hover`),
    document.activeElement?.closest("main [data-key]"),
    ...document.querySelectorAll("main [data-open]"),
  ];
  const all = [...chosen, ...(scrollY > 0 ? items : [])];
  return all.filter((element) => element instanceof Element && isInView(element)).slice(0, 8);
}

/** @param {() => void} draw */
export function keepingPlace(draw) {
  const before = new Set(document.querySelectorAll("main [data-key]"));
  const places = beingRead([...document.querySelectorAll(ITEMS)]).map((element) => ({
    element,
    top: element?.getBoundingClientRect().top ?? 0,
  }));
  draw();
  const place = places.find(({ element }) => element?.isConnected);
  const moved = place?.element ? place.element.getBoundingClientRect().top - place.top : 0;
  if (Math.abs(moved) >= 1) scrollAnywhere(scrollY + moved);
  const come = moved >= 1 ? [...document.querySelectorAll(ITEMS)].filter((item) => !before.has(item)) : [];
  if (noteUnseen(come)) draw();
  showOpenRow();
}

/** Returns whether their number has changed. @param {Element[]} [come] */
export function noteUnseen(come = []) {
  const known = unseen.length;
  const isAbove = (/** @type {Element} */ item) => item.getBoundingClientRect().top < headerBottom();
  unseen = [...unseen, ...come].filter((item) => item.isConnected && scrollY > 0 && isAbove(item));
  return unseen.length !== known;
}

export function unseenNotice() {
  const onclick = () => {
    scrollAnywhere(0);
    document.querySelector("main")?.focus({ preventScroll: true });
  };
  const button = unseen.length > 0 && h("button.primary", { type: "button", onclick }, `${unseen.length} new above`);
  return h("div.news", { role: "status" }, button);
}

/** On a screen that has just been opened. @param {number | undefined} top where it was left, if it was */
export function arrive(top) {
  scrollAnywhere(top ?? 0);
  isArriving = !top;
  showOpenRow();
}

/** Once somebody has done anything on a screen, it no longer scrolls by itself. */
export function hasArrived() {
  isArriving = false;
}

function showOpenRow() {
  const row = isArriving && document.querySelector("main [data-open]");
  if (!row) return;
  hasArrived();
  const { top } = row.getBoundingClientRect();
  if (top > 0.7 * innerHeight) scrollAnywhere(scrollY + top - innerHeight / 4);
}

/** A short page is made long enough for it. @param {number} top */
export function scrollAnywhere(top) {
  document.body.style.minHeight = top > 0 ? `${Math.ceil(top) + innerHeight}px` : "";
  scrollTo(0, top);
}
