// Screens ask for what they show while they are drawn. What is not there yet is fetched, and they are drawn again.

import { queryString } from "/page/location.js";

/** @import { Head, Parameters, Refusal, Source } from "/page/types.js" */

/** Answers that nothing shows are kept for Back, up to this many. */
const MOST_KEPT = 40;

/**
 * @template T
 * @typedef {{ value?: T, error?: Refusal, isOld?: boolean }} Answer `isOld` stands in for one that is on its way.
 */
/** @typedef {Answer<unknown> & { seq?: number, isBusy?: boolean, notBefore: number }} Entry */

export const page = {
  /** @type {Source} */
  source: { isLive: false, get: () => Promise.reject() },
  /** @type {Head | undefined} */
  head: undefined,
  redraw() {},
};

/** The least recently used first. @type {Map<string, Entry>} */
const entries = new Map();
/** @type {Map<string, unknown>} */
const lastInSlot = new Map();
/** @type {Map<string, Entry>} */
const askedInSlot = new Map();
let shown = new Set();
/** Grows whenever what is known may be out of date. */
export let generation = 0;
/** Grows whenever what is known may be of another history, or may have been erased. */
export let epoch = 0;

export function outdateAnswers() {
  generation += 1;
}

export function forgetAnswers() {
  entries.clear();
  lastInSlot.clear();
  epoch += 1;
  outdateAnswers();
}

/** To be called after each drawing. */
export function dropUnused() {
  const unused = [...entries.keys()].filter((key) => !shown.has(key));
  for (const key of unused.slice(0, -MOST_KEPT)) entries.delete(key);
  for (const slots of [lastInSlot, askedInSlot]) {
    for (const slot of slots.keys()) if (!shown.has(slot)) slots.delete(slot);
  }
  shown = new Set();
}

/** @param {unknown} thrown @returns {Refusal} */
export function refusalOf(thrown) {
  const { message = String(thrown), hints = [], reason } = /** @type {Partial<Refusal>} */ (thrown ?? {});
  return { message, hints, reason };
}

/**
 * @param {string} route
 * @param {Parameters} parameters
 * @param {{ slot?: string, pause?: number }} [options] Until it comes, the last answer in its `slot` stands in. It is
 *   asked again no sooner than after `pause` milliseconds.
 * @returns {Answer<unknown>}
 */
export function answer(route, parameters, { slot, pause = 0 } = {}) {
  const key = `${route}?${queryString(parameters)}`;
  const entry = entries.get(key) ?? { notBefore: 0 };
  entries.delete(key);
  entries.set(key, entry);
  shown.add(key).add(slot);
  // A slider that is dragged must not leave the server a question for each place that it passed.
  const isInTurn = !slot || !askedInSlot.get(slot)?.isBusy;
  if (entry.seq !== generation && !entry.isBusy && isInTurn && performance.now() >= entry.notBefore) {
    if (slot) askedInSlot.set(slot, entry);
    refresh(entry, () => page.source.get(route, parameters), pause);
  }
  if (!slot || entry.error) return entry;
  if (entry.value === undefined) return { value: lastInSlot.get(slot), isOld: true };
  lastInSlot.set(slot, entry.value);
  return entry;
}

/** @param {Entry} entry @param {() => Promise<unknown>} ask @param {number} pause */
async function refresh(entry, ask, pause) {
  const started = performance.now();
  Object.assign(entry, { seq: generation, isBusy: true });
  try {
    Object.assign(entry, { value: await ask(), error: undefined });
  } catch (thrown) {
    const error = refusalOf(thrown);
    // While the server is away, what it last said is still worth reading.
    if (error.reason !== "unreachable" || entry.value === undefined) Object.assign(entry, { value: undefined, error });
  }
  // However busy the history is, a page leaves the server most of its time.
  const rest = Math.max(entry.error ? 0 : pause, 3 * (performance.now() - started));
  Object.assign(entry, { isBusy: false, notBefore: performance.now() + rest });
  page.redraw();
  setTimeout(() => entry.seq !== generation && page.redraw(), rest + 1);
}
