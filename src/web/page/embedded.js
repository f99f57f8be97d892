// Answers the screens from what a report holds. It looks answers up and filters them, and derives no cause.

import { isEventNumber, written } from "/page/time.js";

/** @import { Activity, Embedded, Parameters, Row, Source, Step, Strength } from "/page/types.js" */

const EFFECTS_PER_PAGE = 100;
const MOST_BARS = 60;

/** @type {Embedded} */
export const data = JSON.parse(document.getElementById("data")?.textContent ?? "");

/** @param {number} position @param {Strength | null} [strength] @returns {Step} */
function stepAt(position, strength) {
  const { about, changed = [], links: _, ...step } = data.steps[position];
  const resource = about === undefined ? null : data.resources[about];
  return {
    ...step,
    strength,
    resource,
    changes: changed.map((at) => data.changes[at]),
    outside: !(step.event in data.events),
  };
}

/** @param {number} position @param {Strength | null} [strength] @returns {Step} */
function chainAt(position, strength) {
  const earlier = (data.steps[position].links ?? []).map((link) => chainAt(...link));
  return {
    ...stepAt(position, strength),
    because: earlier.filter((it) => !it.prior),
    after: earlier.filter((it) => it.prior),
  };
}

/** @param {Embedded["rows"][number]} entry */
function effectsOf({ effects }) {
  return effects
    .filter(([event]) => event in data.events)
    .map(([event, strength]) => stepAt(data.events[event], strength));
}

/** @param {{ event: number, time: string }} step @param {Parameters} range */
function isWithin({ event, time }, { since, until }) {
  /** @param {unknown} moment */
  const isPast = (moment) =>
    isEventNumber(String(moment)) ? event - Number(moment) : Date.parse(time) - Date.parse(String(moment));
  return (!since || isPast(since) >= 0) && (!until || isPast(until) <= 0);
}

/** The row, with the field that matched, if it has every word. @param {Row} row @param {Step[]} steps @param {string} text */
function withWords(row, steps, text) {
  let missing = text.toLowerCase().split(/\s+/).filter(Boolean);
  const strike = (/** @type {string} */ found) => {
    const before = missing.length;
    missing = missing.filter((word) => !found.toLowerCase().includes(word));
    return missing.length < before;
  };
  /** @type {Row["matched"]} */
  let matched;
  for (const { resource, changes = [] } of steps) {
    if (!resource || missing.length === 0) continue;
    strike(`${resource.kind}/${resource.name} ${resource.kind}/${resource.namespace}/${resource.name}`);
    for (const { path, lines } of changes) {
      const texts = lines.map((line) =>
        line
          .map(([, piece]) => piece)
          .join("")
          .replace(`${path}:`, "")
          .trim(),
      );
      for (const value of texts) if (strike(`${path}: ${value}`)) matched ??= { resource, path, value };
    }
  }
  strike([written(row.time).replace(" ", "T"), row.who, row.what, row.message, row.impact].join("\n"));
  return missing.length === 0 ? [{ ...row, matched }] : [];
}

/** @param {Parameters} question */
function history({ namespace, set, kind, actor, text, limit, ...range }) {
  const rows = data.rows.flatMap((entry) => {
    const steps = effectsOf(entry);
    const has = (/** @type {(step: Step) => unknown} */ test) => steps.some(test);
    const isBy = (/** @type {Row | Step} */ { person, candidates = [] }) =>
      [person, ...candidates].some(
        (it) => it && [it.user, it.role, it.acted_as, it.controller, it.tool].includes(String(actor)),
      );
    const roots = (entry.row.fight?.roots ?? []).flatMap((event) =>
      event in data.events ? stepAt(data.events[event]) : [],
    );
    const passes =
      (isWithin(entry.row, range) || has((step) => isWithin(step, range))) &&
      (!namespace || has((step) => step.resource?.namespace === namespace)) &&
      (!kind || has((step) => step.resource?.kind.toLowerCase() === String(kind).toLowerCase())) &&
      (!set || entry.sets.includes(String(set))) &&
      (!actor || [entry.row, ...roots].some(isBy));
    return passes
      ? withWords({ ...entry.row, events: steps.map((step) => step.event) }, steps, String(text ?? ""))
      : [];
  });
  return {
    rows: rows.slice(-Number(limit)),
    more: rows.length > Number(limit),
    last: Infinity,
    compacted: data.compacted,
  };
}

/** @param {Parameters} question */
function effects({ roots, own, namespace, after = 0 }) {
  const entry = data.rows.find(({ row }) => String(row.fight?.roots ?? row.event) === roots);
  const isWanted = (/** @type {Step} */ step) =>
    step.event > Number(after) &&
    (!own || JSON.stringify(step.resource) === JSON.stringify(entry?.row.resource)) &&
    (!namespace || step.resource?.namespace === namespace);
  const all = entry ? effectsOf(entry).filter(isWanted) : [];
  return {
    effects: all.slice(0, EFFECTS_PER_PAGE),
    next: all.length > EFFECTS_PER_PAGE ? all[EFFECTS_PER_PAGE - 1].event : undefined,
  };
}

/** @param {Parameters} range @returns {Activity} */
function activity(range) {
  const steps = Object.values(data.events).map((position) => data.steps[position]);
  const seconds = steps.filter((step) => isWithin(step, range)).map((step) => Math.floor(Date.parse(step.time) / 1000));
  seconds.sort((one, other) => one - other);
  const start = seconds[0] ?? 0;
  const step_seconds = Math.floor(((seconds.at(-1) ?? 0) - start) / MOST_BARS) + 1;
  /** @type {number[]} */
  const counts = [];
  for (const second of seconds) {
    const bar = Math.floor((second - start) / step_seconds);
    counts[bar] = (counts[bar] ?? 0) + 1;
  }
  return {
    start: new Date(start * 1000).toISOString(),
    step_seconds,
    events: Array.from(counts, (count) => count ?? 0),
  };
}

/** @param {Parameters} question */
function whyEvent({ event }) {
  if (!Object.hasOwn(data.events, String(event))) {
    throw {
      message: `event ${event} is not in this report`,
      hints: ["make another with a wider range, or run `wherefore why --event`"],
    };
  }
  const entry = data.rows.find(({ row }) => row.event === Number(event) && !row.fight);
  const later = entry ? effectsOf(entry).filter((step) => step.event !== Number(event)) : [];
  const explanation = chainAt(data.events[String(event)]);
  return { explanation, effects: later.slice(0, EFFECTS_PER_PAGE), more: later.length > EFFECTS_PER_PAGE };
}

function names() {
  const sorted = (/** @type {string[]} */ all) => [...new Set(all)].filter(Boolean).sort();
  return {
    namespaces: sorted(data.resources.map((id) => id.namespace)),
    kinds: sorted(data.resources.map((id) => id.kind)),
    sets: sorted(data.rows.flatMap((entry) => entry.sets)),
  };
}

/** @type {Record<string, (question: Parameters) => unknown>} */
const ROUTES = { history, effects, activity, names, "why-event": whyEvent };

/** @type {Source} */
export const embedded = { isLive: false, get: async (route, question) => ROUTES[route](question) };
