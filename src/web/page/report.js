// Starts the report.

import { start } from "/page/app.js";
import { h } from "/page/dom.js";
import { data, embedded } from "/page/embedded.js";
import { navigation, zoneChoice } from "/page/header.js";
import { historyScreen } from "/page/history/screen.js";
import { isEventNumber, writtenMoment } from "/page/time.js";
import { whyScreen } from "/page/why/screen.js";

function scope() {
  const { since, namespace, target } = data.scope;
  const start = since && `since ${isEventNumber(since) ? "event " : ""}${writtenMoment(since)}`;
  const bounds = [namespace && `of namespace ${namespace}`, target && `in ${target}`, start].filter(Boolean);
  return h("span.scope", {}, `A report ${bounds.join(", ") || "of the whole history"}`);
}

start({
  source: embedded,
  screens: { history: historyScreen, why: whyScreen },
  header: () => h("div.toolbar", {}, navigation({ history: "History" }), scope(), zoneChoice()),
});
