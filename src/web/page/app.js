// Draws the screen that the URL names, and again whenever the URL or an answer changes.

import { dropUnused, page } from "/page/answers.js";
import { h, printable } from "/page/dom.js";
import { followMoves, here, link } from "/page/location.js";
import { patchChildren } from "/page/patch.js";
import { arrive, hasArrived, keepingPlace, noteUnseen, unseenNotice } from "/page/reading.js";
import { empty } from "/page/states.js";

/** @import { Child, Screen, Source } from "/page/types.js" */

/**
 * @param {{ source: Source, screens: Record<string, () => Screen>, header: () => Child }} app The first of the
 *   screens is the one to start on.
 */
export function start({ source, screens, header }) {
  const root = document.body.appendChild(h("div.app"));
  const draw = () => {
    const name = here().screen || Object.keys(screens)[0];
    const { title, body } = Object.hasOwn(screens, name) ? screens[name]() : unknownScreen();
    document.title = printable(`${title} · wherefore`);
    const skip = h("button.skip", { type: "button", onclick: focusScreen }, "Skip to the content");
    const main = h("main", { tabindex: -1 }, h("div.screen", { id: `screen-${name}` }, body), unseenNotice());
    patchChildren(root, h("div", {}, h("header.masthead", {}, skip, header()), main));
    dropUnused();
  };
  let isDue = false;
  page.source = source;
  page.redraw = () => {
    if (isDue) return;
    isDue = true;
    queueMicrotask(() => {
      isDue = false;
      keepingPlace(draw);
    });
  };
  followMoves(({ isNewScreen, scrollY }) => {
    draw();
    if (!isNewScreen) return hasArrived();
    arrive(scrollY);
    if (!document.activeElement?.matches("input, select, [aria-expanded]")) focusScreen();
  });
  addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.ctrlKey || event.metaKey || document.activeElement?.matches("input, select")) return;
    event.preventDefault();
    /** @type {HTMLElement | null} */ (document.querySelector("input[type=search]"))?.focus();
  });
  addEventListener("scrollend", () => noteUnseen() && page.redraw());
  draw();
  arrive(history.state?.scrollY);
}

function focusScreen() {
  document.querySelector("main")?.focus({ preventScroll: true });
}

function unknownScreen() {
  const advice = ["Check the address, or go to the ", h("a", { href: link("history") }, "history"), "."];
  return { title: "Not found", body: [h("h1", {}, "Not found"), empty("There is no such screen here.", advice)] };
}
