// Times are shown, typed and searched in one zone: the URL's, or else the browser's.

import { h } from "/page/dom.js";
import { here } from "/page/location.js";

const DAY = 86_400_000;
/** @type {Record<string, number>} */
const UNITS = { s: 1000, m: 60_000, h: 3_600_000, d: DAY, w: 7 * DAY };

export const LOCAL_ZONE = Intl.DateTimeFormat().resolvedOptions().timeZone ?? "UTC";

/** @type {Map<string, Intl.DateTimeFormat | null>} */
const formats = new Map();

/** `null` for a zone that the browser does not know. @param {string} timeZone */
function formatOf(timeZone) {
  if (!formats.has(timeZone)) {
    try {
      // Sweden writes dates as ISO 8601 does.
      formats.set(timeZone, new Intl.DateTimeFormat("sv-SE", { timeZone, dateStyle: "short", timeStyle: "medium" }));
    } catch {
      formats.set(timeZone, null);
    }
  }
  return formats.get(timeZone);
}

export function zone() {
  const named = here().parameters.zone;
  return named && formatOf(named) ? named : LOCAL_ZONE;
}

/** Such as `2026-03-01 03:12:09`. @param {string | number} time */
export function written(time, timeZone = zone()) {
  const date = new Date(time);
  return Number.isNaN(date.getTime()) ? String(time) : (formatOf(timeZone)?.format(date) ?? String(time));
}

/** A moment is a time, or the number of an event. @param {string} moment */
export function isEventNumber(moment) {
  return /^\d+$/.test(moment);
}

/** @param {string | undefined} moment */
export function writtenMoment(moment) {
  return !moment || isEventNumber(moment) ? (moment ?? "") : written(moment);
}

/** @param {string} time */
export function timeOf(time) {
  return h("time", { datetime: time }, written(time));
}

/** The earlier of the two, where clocks go back. @param {string} civil as `written` gives it */
function instantOf(civil) {
  const asUtc = (/** @type {string} */ text) => Date.parse(`${text.replace(" ", "T")}Z`);
  const guess = asUtc(civil);
  if (Number.isNaN(guess)) return undefined;
  const candidates = [guess - DAY, guess + DAY].map((near) => guess - (asUtc(written(near)) - near));
  return candidates.sort((one, other) => one - other).find((instant) => written(instant) === civil);
}

/**
 * Reads what somebody typed as a moment. `undefined` if it is none.
 * @param {string} text
 * @param {{ isEnd: boolean, latest: number }} reading An end includes its whole second. A time with no date is the
 *   last one up to `latest`.
 */
export function momentOf(text, { isEnd, latest }) {
  const typed = text.trim();
  if (/^\d*$/.test(typed)) return typed;
  const instant = ageOf(typed) ?? withZone(typed) ?? inShownZone(typed, latest);
  if (instant === undefined || Number.isNaN(new Date(instant).getTime())) return undefined;
  return new Date(instant).toISOString().replace(/\.\d+Z$/, isEnd ? ".999999999Z" : "Z");
}

/** @param {string} typed */
function ageOf(typed) {
  if (!/^(\d+[smhdw] ?)+(ago)?$/.test(typed)) return undefined;
  return [...typed.matchAll(/(\d+)(\w)/g)].reduce((time, [, count, unit]) => time - +count * UNITS[unit], Date.now());
}

/** @param {string} typed */
function withZone(typed) {
  const iso = typed.replace(/ ?UTC$/, "Z").replace(" ", "T");
  return /^\d{4}-\d\d-\d\dT[\d:.]+(Z|[+-]\d\d:\d\d)$/.test(iso) ? Date.parse(iso) : undefined;
}

/** @param {string} typed @param {number} latest */
function inShownZone(typed, latest) {
  const parts = /^(\d{4}-\d\d-\d\d)?[ T]?(?:(\d\d?):(\d\d)(?::(\d\d))?)?$/.exec(typed);
  if (!parts) return undefined;
  const [, date, hour = "0", minute = "00", second = "00"] = parts;
  const on = (/** @type {string} */ day) => instantOf(`${day} ${hour.padStart(2, "0")}:${minute}:${second}`);
  if (date) return on(date);
  const days = [latest, latest - DAY].map((time) => on(written(time).slice(0, 10)));
  return days.find((instant) => instant !== undefined && instant <= latest);
}

/**
 * A field for a moment. What cannot be read stays in it, with a message that says what can.
 * @param {{ id: string, value?: string, isEnd: boolean, mayBeFuture?: boolean, placeholder: string, choose: (moment: string) => void }} field
 */
export function momentField({ id, value, isEnd, mayBeFuture, placeholder, choose }) {
  const onchange = (/** @type {Event} */ event) => {
    const input = /** @type {HTMLInputElement} */ (event.target);
    const moment = momentOf(input.value, { isEnd, latest: Date.now() });
    // The end of this very second is no future.
    const isFuture = !mayBeFuture && !/^\d*$/.test(moment ?? "") && Date.parse(moment ?? "") > Date.now() + 1000;
    if (moment !== undefined && !isFuture) return choose(moment);
    const forms = `Type a time in ${zone()}, as 03:12 or 2026-03-01 03:12, an age such as 2h, or an event number.`;
    input.setCustomValidity(isFuture ? "That time is still to come." : forms);
    input.reportValidity();
  };
  const oninput = (/** @type {Event} */ event) => /** @type {HTMLInputElement} */ (event.target).setCustomValidity("");
  return h("input.moment", { id, value: writtenMoment(value), placeholder, autocomplete: "off", onchange, oninput });
}
