// The chart of activity. Dragging over it, or the arrow keys and Enter, choose a range of time.

import { answer, page } from "/page/answers.js";
import { h } from "/page/dom.js";
import { change, here, linkWith } from "/page/location.js";
import { counted } from "/page/names.js";
import { written } from "/page/time.js";

/** @import { Activity } from "/page/types.js" */

/** The times of the bars at which a choice began and now ends. @type {[number, number] | undefined} */
let chosen;
let isDragging = false;

/** @param {[number, number] | undefined} range */
function mark(range) {
  if (String(range) === String(chosen)) return;
  chosen = range;
  page.redraw();
}

export function chart() {
  const { at, since, until } = here().parameters;
  const activity = /** @type {Activity | undefined} */ (
    answer("activity", { at, since, until }, { slot: "activity", pause: 2000 }).value
  );
  const reset = (since || until) && h("a", { href: linkWith({ since: "", until: "" }) }, "Show all time");
  const hasEvents = activity && activity.events.length > 0;
  const caption = h("div.caption", {}, h("span", {}, hasEvents ? describe(activity) : "Activity"), reset);
  return h("section.chart.panel", { "aria-label": "Activity" }, caption, hasEvents ? bars(activity) : h("div.blank"));
}

/** The positions of the first and the last bar that are chosen. @param {Activity} activity */
function chosenBars(activity) {
  const last = activity.events.length - 1;
  const bar = (/** @type {number} */ time) => Math.floor((time - Date.parse(activity.start)) / stepOf(activity));
  return chosen?.map((time) => Math.min(Math.max(bar(time), 0), last));
}

/** @param {Activity} activity */
function stepOf(activity) {
  return activity.step_seconds * 1000;
}

/** @param {Activity} activity @param {number} bar */
function startOf(activity, bar) {
  return Date.parse(activity.start) + bar * stepOf(activity);
}

/** @param {Activity} activity */
function describe(activity) {
  const [first, last] = chosenBars(activity)?.toSorted((one, other) => one - other) ?? [0, activity.events.length - 1];
  const events = counted(
    activity.events.slice(first, last + 1).reduce((sum, count) => sum + count, 0),
    "event",
  );
  if (!chosen) return `${events} of every kind. Drag, or use the arrow keys with Shift and Enter, to choose a time.`;
  return `${events} from ${written(startOf(activity, first))} to ${written(startOf(activity, last + 1) - 1)}`;
}

/** @param {Activity} activity */
function confirm(activity) {
  if (!chosen) return;
  const [since, until] = [Math.min(...chosen), Math.max(...chosen) + stepOf(activity) - 1];
  chosen = undefined;
  const [from, to] = [since, until].map((time) => new Date(time).toISOString());
  change({ since: from.replace(".000", ""), until: to.replace("Z", "999999Z"), open: "" });
  page.redraw();
}

/** @param {Activity} activity */
function pointerHandlers(activity) {
  const timeAt = (/** @type {PointerEvent} */ event) => {
    const { left, width } = /** @type {Element} */ (event.currentTarget).getBoundingClientRect();
    const share = Math.min(Math.max((event.clientX - left) / width, 0), 0.9999);
    return startOf(activity, Math.floor(share * activity.events.length));
  };
  return {
    onpointerdown(/** @type {PointerEvent} */ event) {
      if (event.button !== 0) return;
      /** @type {Element} */ (event.currentTarget).setPointerCapture(event.pointerId);
      isDragging = true;
      mark([timeAt(event), timeAt(event)]);
    },
    onpointermove: (/** @type {PointerEvent} */ event) =>
      mark([isDragging && chosen ? chosen[0] : timeAt(event), timeAt(event)]),
    onpointerup() {
      if (isDragging) confirm(activity);
      isDragging = false;
    },
    onpointerleave() {
      isDragging = false;
      mark(undefined);
    },
  };
}

/** @param {Activity} activity @param {KeyboardEvent} event */
function pressKey(activity, event) {
  const last = activity.events.length - 1;
  const now = chosenBars(activity)?.[1] ?? last;
  const next = { ArrowLeft: now - 1, ArrowDown: now - 1, ArrowRight: now + 1, ArrowUp: now + 1, Home: 0, End: last }[
    event.key
  ];
  if (event.key === "Enter") confirm(activity);
  if (next === undefined || event.altKey) return;
  event.preventDefault();
  const time = startOf(activity, Math.min(Math.max(next, 0), last));
  mark([event.shiftKey ? (chosen?.[0] ?? startOf(activity, now)) : time, time]);
}

/** @param {Activity} activity */
function bars(activity) {
  const { events } = activity;
  const [most, last, ends] = [Math.max(1, ...events), events.length - 1, chosenBars(activity)];
  // By the square root, so that one large apply does not flatten everything else.
  const bar = (/** @type {number} */ count, /** @type {number} */ at) => {
    const isChosen = ends && at >= Math.min(...ends) && at <= Math.max(...ends);
    return h(isChosen ? "span.bar.chosen" : "span.bar", {
      "--height": count && Math.max(Math.sqrt(count / most), 0.06),
    });
  };
  const attributes = {
    role: "slider",
    tabindex: 0,
    "aria-label": "Time range",
    "aria-valuemin": 0,
    "aria-valuemax": last,
    "aria-valuenow": ends?.[1] ?? last,
    "aria-valuetext": describe(activity),
    onkeydown: (/** @type {KeyboardEvent} */ event) => pressKey(activity, event),
    onblur: () => mark(undefined),
    ...pointerHandlers(activity),
  };
  const axis = [startOf(activity, 0), startOf(activity, last + 1) - 1].map((time) => h("span", {}, written(time)));
  return [h("div.bars", attributes, events.map(bar)), h("div.axis", {}, axis)];
}
