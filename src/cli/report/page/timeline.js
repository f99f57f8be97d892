// A lane per resource. Events come in bursts that are hours apart, so they are spaced evenly and pauses are cut short.

const AXIS_HEIGHT = 36;
const MARGIN = 18;
const SHORTEST_PAUSE = 30_000;
const WIDEST_STEP = 48;
// With more links than this, only those that end in sight are drawn, and faintly.
const MANY_LINKS = 30;

const timeline = {
  lanes: [],
  rowOf: new Map(),
  // Each listed event's place along the axis, in steps.
  placeOf: new Map(),
  byLane: new Map(),
  pauses: [],
  length: 0,
  zoom: 1,
  // The place at the left edge.
  start: 0,
};

const marksLeft = () => Math.min(300, 0.36 * byId("lanes").clientWidth);
const marksWidth = () => byId("lanes").clientWidth - marksLeft();
const fittedStep = () => Math.min(WIDEST_STEP, (marksWidth() - 2 * MARGIN) / Math.max(1, timeline.length));
const stepWidth = () => fittedStep() * timeline.zoom;
const clamp = (value, low, high) => Math.max(low, Math.min(high, value));

function layOutTimeline() {
  const { listed } = view;
  const pauseBefore = (event, index) => (index ? event.millis - listed[index - 1].millis : 0);
  const pauseCount = listed.filter((event, index) => pauseBefore(event, index) >= SHORTEST_PAUSE).length;
  const pauseSteps = Math.max(1, listed.length / Math.max(14, 3 * pauseCount));
  Object.assign(timeline, { placeOf: new Map(), pauses: [], length: 0, zoom: 1, start: 0 });
  listed.forEach((event, index) => {
    const millis = pauseBefore(event, index);
    if (millis >= SHORTEST_PAUSE) {
      timeline.pauses.push({ from: timeline.length + 0.5, to: timeline.length + 0.5 + pauseSteps, millis });
      timeline.length += pauseSteps;
    }
    if (index) timeline.length++;
    timeline.placeOf.set(event, timeline.length);
  });
  // Among thousands of lanes, those with trouble must be found without scrolling.
  timeline.byLane = Map.groupBy(listed.toSorted((a, b) => a.weight - b.weight), (event) => event.lane);
  const rank = (lane) => (lane === ownLane ? Infinity : timeline.byLane.get(lane).at(-1).weight);
  timeline.lanes = [...timeline.byLane.keys()].sort((a, b) => rank(b) - rank(a) || a.order - b.order);
  timeline.rowOf = new Map(timeline.lanes.map((lane, row) => [lane, row]));
}

const xAt = (place, step) => MARGIN + (place - timeline.start) * step;
const yOf = (lane, scrolled) => AXIS_HEIGHT + (timeline.rowOf.get(lane) + 0.5) * ROW_HEIGHT - scrolled;

function panTo(start) {
  timeline.start = clamp(start, 0, timeline.length - timeline.length / timeline.zoom);
}

// Keeps what is at `x` in place: by default, the chosen event.
function zoomBy(factor, x) {
  const place = timeline.placeOf.get(view.chosen);
  x ??= place === undefined ? marksWidth() / 2 : clamp(xAt(place, stepWidth()), 0, marksWidth());
  const anchor = timeline.start + (x - MARGIN) / stepWidth();
  timeline.zoom = clamp(timeline.zoom * factor, 1, WIDEST_STEP / fittedStep());
  panTo(anchor - (x - MARGIN) / stepWidth());
  drawMarks();
}

function revealInTimeline() {
  const place = timeline.placeOf.get(view.chosen);
  if (place === undefined) return;
  revealRow(byId("lanes"), timeline.lanes, timeline.rowOf.get(view.chosen.lane));
  const span = timeline.length / timeline.zoom;
  if (place < timeline.start || place > timeline.start + span) panTo(place - span / 2);
}

function drawTimeline() {
  drawRows(byId("lanes"), timeline.lanes, (lane, row) => {
    const onclick = () => filter({ onlyLane: view.onlyLane ? undefined : lane });
    const label = element("button", { title: laneTitle(lane), tabIndex: -1, onclick }, nameOf(lane));
    return element("div", `lane ${lane === view.chosen?.lane ? "chosen" : row % 2 ? "striped" : ""}`, label);
  });
  drawMarks();
}

function drawMarks() {
  const [canvas, width, height] = [byId("marks"), marksWidth(), byId("timeline").clientHeight];
  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
  Object.assign(canvas.style, { left: `${marksLeft()}px`, width: `${width}px`, height: `${height}px` });
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  const style = getComputedStyle(document.body);
  const names = [...Object.keys(CATEGORIES), "impact", "paper", "rule", "ink", "faint"];
  const colours = Object.fromEntries(names.map((name) => [name, style.getPropertyValue(`--${name}`)]));
  const [step, scrolled] = [stepWidth(), byId("lanes").scrollTop];
  const pointOf = (event) => [xAt(timeline.placeOf.get(event), step), yOf(event.lane, scrolled)];

  drawAxis(pen, colours, { step, width, height });
  pen.beginPath();
  pen.rect(0, AXIS_HEIGHT, width, height);
  pen.clip();
  const links = (view.story?.links ?? []).filter((link) => link.every((event) => timeline.placeOf.has(event)));
  drawLinks(pen, colours, links.map((link) => link.map(pointOf)), height);
  const first = Math.floor(scrolled / ROW_HEIGHT);
  for (const lane of timeline.lanes.slice(first, first + Math.ceil(height / ROW_HEIGHT))) {
    for (const event of timeline.byLane.get(lane)) {
      const [x, y] = pointOf(event);
      if (x > -MARGIN && x < width + MARGIN) drawMark(pen, colours, event, x, y);
    }
  }
  if (timeline.placeOf.has(view.chosen)) drawRing(pen, colours.ink, ...pointOf(view.chosen), 11);
}

function drawAxis(pen, colours, { step, width, height }) {
  pen.font = "11px system-ui, sans-serif";
  const bands = timeline.pauses.map(({ from, to, millis }) => [xAt(from, step), xAt(to, step), millis]);
  for (const [left, right, millis] of bands.filter(([left, right]) => right > 0 && left < width)) {
    Object.assign(pen, { fillStyle: colours.rule, globalAlpha: 0.4 });
    pen.fillRect(left, AXIS_HEIGHT, right - left, height);
    Object.assign(pen, { fillStyle: colours.faint, globalAlpha: 1, textAlign: "center" });
    const label = durationText(millis);
    if (pen.measureText(label).width < right - left + 16) pen.fillText(label, (left + right) / 2, height - 6);
  }
  pen.textAlign = "left";
  let [free, lastDay, lastTime] = [0, "", ""];
  for (const [event, place] of timeline.placeOf) {
    const x = Math.round(xAt(place, step));
    if (x > width - 50) break;
    if (x < free) continue;
    const [day, time] = timeText(event.millis).slice(0, -4).split(" ");
    if (day === lastDay && time === lastTime) continue;
    pen.fillStyle = colours.faint;
    pen.fillRect(x, AXIS_HEIGHT - 5, 1, 5);
    pen.fillText(time, x - 2, 27);
    if (day !== lastDay) pen.fillText(day, x - 2, 14);
    [free, lastDay, lastTime] = [x + 76, day, time];
  }
  pen.fillStyle = colours.rule;
  pen.fillRect(0, AXIS_HEIGHT - 1, width, 1);
}

function drawLinks(pen, colours, links, height) {
  const many = links.length > MANY_LINKS;
  Object.assign(pen, { strokeStyle: colours.ink, lineWidth: 1.25, globalAlpha: many ? 0.25 : 0.6 });
  pen.beginPath();
  for (const [[x1, y1], [x2, y2]] of links) {
    if (many && (y2 < AXIS_HEIGHT || y2 > height)) continue;
    pen.moveTo(x1, y1);
    pen.bezierCurveTo((x1 + x2) / 2, y1, (x1 + x2) / 2, y2, x2, y2);
  }
  pen.stroke();
  pen.globalAlpha = 1;
}

function drawRing(pen, colour, x, y, radius) {
  Object.assign(pen, { strokeStyle: colour, lineWidth: 1.75 });
  pen.beginPath();
  pen.arc(x, y, radius, 0, 2 * Math.PI);
  pen.stroke();
}

// Shapes differ too, for those who cannot tell the colours apart.
const CORNERS = {
  command: [[-5, -5], [5, -5], [5, 5], [-5, 5]],
  outside: [[0, -7], [7, 0], [0, 7], [-7, 0]],
  failure: [[0, -7], [7, 6], [-7, 6]],
};

function drawMark(pen, colours, { category, impact }, x, y) {
  pen.fillStyle = colours[category === "desired" ? "paper" : category];
  pen.beginPath();
  if (CORNERS[category]) CORNERS[category].forEach(([dx, dy]) => pen.lineTo(x + dx, y + dy));
  else pen.arc(x, y, category === "bookkeeping" ? 2 : 4.5, 0, 2 * Math.PI);
  pen.fill();
  if (category === "desired") drawRing(pen, colours.desired, x, y, 4);
  if (impact) drawRing(pen, colours.impact, x, y, 8);
}

// The weightiest of the nearest marks.
function eventUnder({ clientX, clientY }) {
  const { left, top } = byId("lane-rows").getBoundingClientRect();
  const [x, step] = [clientX - left - marksLeft(), stepWidth()];
  const candidates = (x >= 0 && timeline.byLane.get(timeline.lanes[Math.floor((clientY - top) / ROW_HEIGHT)])) || [];
  const distance = (event) => Math.abs(xAt(timeline.placeOf.get(event), step) - x);
  const score = (event) => distance(event) - event.weight;
  return candidates.filter((event) => distance(event) < 10).sort((a, b) => score(a) - score(b))[0];
}

function listenToTimeline(lanes) {
  let dragged = 0;
  const panBy = (pixels) => {
    panTo(timeline.start + pixels / stepWidth());
    drawMarks();
  };
  lanes.addEventListener("scroll", drawTimeline);
  lanes.addEventListener("pointerdown", () => (dragged = 0));
  lanes.addEventListener("pointermove", (pointer) => {
    if (pointer.buttons) {
      dragged += Math.abs(pointer.movementX);
      return panBy(-pointer.movementX);
    }
    const event = eventUnder(pointer);
    lanes.title = event ? printable(`#${event.seq} ${timeText(event.millis)}\n${event.summary}${gistOf(event)}`) : "";
    lanes.style.cursor = event ? "pointer" : "";
  });
  lanes.addEventListener("click", (pointer) => {
    const event = dragged < 4 && eventUnder(pointer);
    if (event) location.hash = addressOf(event);
  });
  const turn = (wheel) => {
    const sideways = wheel.deltaX || (wheel.shiftKey ? wheel.deltaY : 0);
    if (wheel.ctrlKey || wheel.metaKey) zoomBy(Math.exp(-wheel.deltaY / 200), wheel.clientX - marksLeft());
    else if (Math.abs(sideways) >= Math.abs(wheel.deltaY)) panBy(sideways);
    else return;
    wheel.preventDefault();
  };
  lanes.addEventListener("wheel", turn, { passive: false });
}

listenToTimeline(byId("lanes"));
