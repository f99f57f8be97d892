// Filters, keys and the address, which reads #412 or #412?q=words.

function drawHeader() {
  const own = events.filter((event) => !event.beyond);
  const period = own.length && [own[0], own.at(-1)].map((event) => timeText(event.millis).slice(0, -4)).join(" to ");
  const resources = new Set(own.map((event) => event.lane).filter((lane) => lane !== ownLane));
  const parts = [counted(own.length, "event"), counted(resources.size, "resource"), data.target];
  parts.push(data.namespace && `namespace ${data.namespace}`, period);
  parts.push(data.compacted && `the history up to event ${data.compacted.through} was compacted`);
  byId("scope").textContent = printable(parts.filter(Boolean).join(" · "));
  byId("zone").textContent = zoneName();
}

const categoryButtons = Object.keys(CATEGORIES).reverse().map((category) => {
  const onclick = () => {
    if (!view.hidden.delete(category)) view.hidden.add(category);
    filter({});
  };
  return element("button", { onclick, value: category });
});

function drawFilters() {
  const tally = (test) => element("b", "", ` ${view.matching.filter(test).length.toLocaleString("en")}`);
  for (const button of categoryButtons) {
    const category = button.value;
    button.replaceChildren(markOf({ category }), CATEGORIES[category], tally((event) => event.category === category));
    button.ariaPressed = !view.hidden.has(category);
  }
  byId("rollouts").replaceChildren(element("span", "impact", "◎ "), "Only rollouts", tally((event) => event.impact));
  byId("rollouts").ariaPressed = view.onlyRollouts;
  byId("story").ariaPressed = Boolean(view.onlyStory);
  byId("lane").hidden = !view.onlyLane;
  byId("lane").replaceChildren(element("span", "", view.onlyLane && nameOf(view.onlyLane), " ×"));
  byId("count").textContent = `${counted(view.listed.length, "event")} shown`;
}

function filter(changes) {
  Object.assign(view, changes);
  const matches = matcher(view.query);
  view.matching = events.filter(
    (event) =>
      (view.onlyStory ? view.onlyStory.has(event) : !event.beyond) &&
      (!view.onlyLane || event.lane === view.onlyLane) &&
      (!view.onlyRollouts || event.impact) &&
      matches(event),
  );
  view.listed = view.matching.filter((event) => view.onlyStory || !view.hidden.has(event.category));
  drawFilters();
  layOutTimeline();
  showChosen();
}

function showChosen() {
  revealInList();
  revealInTimeline();
  drawList();
  drawTimeline();
}

function choose(event, instead) {
  Object.assign(view, { chosen: event, story: event && storyOf(event) });
  document.title = event ? printable(`#${event.seq} ${event.lane.label} · wherefore report`) : "wherefore report";
  drawDetail(instead);
  showChosen();
}

// Steps and searches replace the address, so that Back undoes only jumps.
const noteAddress = () => history.replaceState(null, "", addressOf(view.chosen));

function stepTo(event) {
  if (!event) return;
  choose(event);
  noteAddress();
}

function jumpTo(event) {
  if (event && !event.absent) location.hash = addressOf(event);
}

function search(query) {
  byId("search").value = query;
  filter({ query });
  drawDetail();
  noteAddress();
}

// What the reader most likely came for.
const likeliest = () =>
  view.listed.findLast((event) => event.impact || event.category === "failure") ??
  view.listed.findLast((event) => event.category === "outside") ??
  view.listed.at(-1);

function followAddress() {
  const [, seq, parameters] = location.hash.match(/^#?(\d*)\??(.*)$/s);
  const query = new URLSearchParams(parameters).get("q") ?? "";
  byId("search").value = query;
  if (query !== view.query || !view.listed.length) filter({ query });
  if (seq) choose(bySeq.get(Number(seq)), `Event ${seq} is not in this report.`);
  else choose(likeliest());
}

const after = (candidates) => candidates.find((event) => event.seq > (view.chosen?.seq ?? 0));
const before = (candidates) => candidates.findLast((event) => event.seq < (view.chosen?.seq ?? Infinity));
const alongLane = () => view.listed.filter((event) => event.lane === view.chosen?.lane);

const KEYS = {
  j: () => stepTo(after(view.listed)),
  k: () => stepTo(before(view.listed)),
  l: () => stepTo(after(alongLane())),
  h: () => stepTo(before(alongLane())),
  Home: () => stepTo(view.listed[0]),
  End: () => stepTo(view.listed.at(-1)),
  c: () => jumpTo(view.chosen && causesOf(view.chosen)[0]),
  e: () => jumpTo(view.chosen && effectsOf(view.chosen)[0]),
  f: () => {
    Object.assign(view, { onlyStory: view.onlyStory ? undefined : view.story?.members, onlyLane: undefined, onlyRollouts: false });
    search("");
  },
  r: () => filter({ onlyRollouts: !view.onlyRollouts }),
  t: () => {
    view.localTime = !view.localTime;
    drawHeader();
    choose(view.chosen);
  },
  "/": () => byId("search").select(),
  Escape: () => {
    Object.assign(view, { onlyStory: undefined, onlyLane: undefined, onlyRollouts: false });
    search("");
  },
  "+": () => zoomBy(2),
  "-": () => zoomBy(0.5),
  0: () => zoomBy(0),
};
const SYNONYMS = { ArrowDown: "j", ArrowUp: "k", ArrowRight: "l", ArrowLeft: "h", "=": "+" };

document.addEventListener("keydown", (press) => {
  if (press.ctrlKey || press.metaKey || press.altKey || press.isComposing) return;
  if (press.target === byId("search")) {
    if (!["Enter", "Escape", "ArrowDown", "ArrowUp"].includes(press.key)) return;
    byId("search").blur();
    if (press.key === "Enter") return jumpTo(view.listed[0]);
  }
  const action = KEYS[SYNONYMS[press.key] ?? press.key];
  if (!action) return;
  press.preventDefault();
  action();
});

const BUTTON_KEYS = { zone: "t", rollouts: "r", story: "f", "zoom-in": "+", "zoom-out": "-", "zoom-fit": "0" };
for (const [id, key] of Object.entries(BUTTON_KEYS)) byId(id).onclick = KEYS[key];
byId("lane").onclick = () => filter({ onlyLane: undefined });
byId("search").oninput = () => search(byId("search").value);
byId("categories").append(...categoryButtons);
addEventListener("hashchange", followAddress);
addEventListener("resize", showChosen);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawMarks);

drawHeader();
followAddress();
