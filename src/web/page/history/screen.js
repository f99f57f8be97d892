// History: one row for each root cause, newest first.

import { epoch, page } from "/page/answers.js";
import { h } from "/page/dom.js";
import { chart } from "/page/history/chart.js";
import { Feed, ROWS_PER_PAGE } from "/page/history/feed.js";
import { FILTERS, filters } from "/page/history/filters.js";
import { historyRow, isOpen } from "/page/history/row.js";
import { change, here, linkWith } from "/page/location.js";
import { namedHere, objectLink, selectionOf } from "/page/names.js";
import { compactedNote, empty, failed, loading, sentence } from "/page/states.js";
import { written, zone } from "/page/time.js";

/** How many rows are searched for the one that a URL says is open. */
const FURTHEST_OPEN = 800;
const MOST_FEEDS = 8;

/** Kept for Back. @type {Map<string, Feed>} */
const feeds = new Map();

function question() {
  const { at, since, until, namespace, set, kind, person, text, name } = here().parameters;
  const which = name ? selectionOf(namedHere()) : { namespace, set, kind };
  return { ...which, at, since, until, actor: person, text, zone: text && zone() };
}

function currentFeed() {
  const key = JSON.stringify([epoch, question()]);
  const feed = feeds.get(key) ?? new Feed(question());
  feeds.delete(key);
  feeds.set(key, feed);
  for (const old of [...feeds.keys()].slice(0, -MOST_FEEDS)) feeds.delete(old);
  return feed;
}

export function historyScreen() {
  const { rows, open, name } = here().parameters;
  const feed = currentFeed();
  const wanted = Number(rows) || ROWS_PER_PAGE;
  const isOpenMissing = open && feed.reading?.more && !feed.rows.some(isOpen);
  feed.keepCurrent(isOpenMissing ? Math.max(wanted, Math.min(2 * feed.rows.length, FURTHEST_OPEN)) : wanted);
  const title = name ? ["History of ", objectLink(namedHere())] : "History";
  return { title: "History", body: [h("h1", {}, title), chart(), filters(feed.rows), list(feed, wanted)] };
}

/** @param {Feed} feed @param {number} wanted */
function list(feed, wanted) {
  const { rows, reading, error } = feed;
  if (error?.reason === "not-found" && isFiltered())
    return empty(`${sentence(error.message)}.`, [clearFilters(), ", or correct them."]);
  if (error) return [failed(error), isFiltered() && h("p", {}, clearFilters())];
  if (!reading) return loading("the history");
  const titles = ["Time", "Who", "What", "Impact"].map((title) => h("span", {}, title));
  const table = [
    h("div.row-titles", { "aria-hidden": true }, titles),
    h("ol.rows", { "aria-label": "Root causes, newest first" }, rows.map(historyRow)),
  ];
  const isNothing = rows.length === 0 && !reading.read_since;
  return [
    reading.note && h("p.note", {}, `${sentence(reading.note)}.`),
    rows.length > 0 && h("div.panel", {}, table),
    isNothing && nothing(),
    older(feed, wanted),
    compactedNote(reading.compacted),
  ];
}

function isFiltered() {
  return FILTERS.some((name) => here().parameters[name]);
}

function clearFilters() {
  return h("a", { href: linkWith(Object.fromEntries(FILTERS.map((name) => [name, ""]))) }, "Clear the filters");
}

function nothing() {
  if (isFiltered()) return empty("No change matches.", [clearFilters(), ", or widen them."]);
  if (here().parameters.at) return empty("Nothing had changed by then.", "Choose a later moment.");
  if (!page.source.isLive) return empty("Nothing changed in this report.", "Make another, with an earlier --since.");
  const commands = ["wherefore apply -f DIR", "wherefore daemon --observe workloads"].map((it) => h("code", {}, it));
  return empty("No change has been recorded yet.", [
    "Run ",
    commands[0],
    " or ",
    commands[1],
    ". Changes appear here.",
  ]);
}

/** @param {Feed} feed @param {number} wanted */
function older(feed, wanted) {
  const { more, read_since } = feed.reading ?? {};
  if (!more && !read_since) return null;
  const onclick = () => {
    if (feed.rows.length >= wanted) change({ rows: feed.rows.length + ROWS_PER_PAGE }, "rows");
    feed.lookFurther();
  };
  const progress = !more && read_since && `Read back to ${written(read_since)}${feed.isReading ? "…" : "."} `;
  return h("p.older", {}, progress, h("button", { type: "button", onclick }, "Show older changes"));
}
