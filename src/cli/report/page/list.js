// The events that pass the filters, one a row.

function gistOf({ changes }) {
  if (!changes.length) return "";
  const [{ path, from, to }] = changes;
  const brief = (value) => (shown(value) ?? "(none)").slice(0, 80);
  return ` ${path}: ${brief(from)} → ${brief(to)}${changes.length > 1 ? `, and ${changes.length - 1} more` : ""}`;
}

function rowElement(event) {
  return element(
    "a",
    { className: event === view.chosen ? "row chosen" : "row", href: addressOf(event), tabIndex: -1 },
    element("span", "faint", String(event.seq)),
    element("span", "faint", timeText(event.millis).slice(5, -4)),
    element("span", { className: "resource", title: laneTitle(event.lane) }, nameOf(event.lane)),
    element("span", "", markOf(event), summaryOf(event), badgesOf(event), element("span", "faint", gistOf(event))),
  );
}

function drawList() {
  drawRows(byId("list"), view.listed, rowElement);
  if (view.listed.length) return;
  const hidden = `Only hidden categories match: ${counted(view.matching.length, "event")}. Switch them on above.`;
  const reason = view.matching.length ? hidden : events.length ? "No event matches." : "Nothing was recorded in this period.";
  byId("list-rows").append(element("p", "empty", reason));
}

function revealInList() {
  revealRow(byId("list"), view.listed, view.listed.indexOf(view.chosen));
}

byId("list").addEventListener("scroll", drawList);
