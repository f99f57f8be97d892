// What is on view, and the small parts that every panel is made of. Users' text only ever becomes text nodes.

const view = {
  chosen: undefined,
  story: undefined,
  // The events that pass the filters, in order; and those of them whose category is not hidden.
  matching: [],
  listed: [],
  query: "",
  hidden: new Set(["bookkeeping"]),
  onlyRollouts: false,
  onlyLane: undefined,
  onlyStory: undefined,
  localTime: false,
};

// As in the style sheet.
const ROW_HEIGHT = 24;

const byId = (id) => document.getElementById(id);
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

// Characters that are invisible or reorder text could make one value look like another.
const printable = (text) =>
  text.replace(/[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g, (c) => `\\u{${c.charCodeAt(0).toString(16)}}`);

// `properties` may be just the class names.
function element(tag, properties, ...children) {
  const made = document.createElement(tag);
  if (properties) Object.assign(made, typeof properties === "string" ? { className: properties } : properties);
  for (const child of children.flat(Infinity)) {
    if (child) made.append(typeof child === "string" ? printable(child) : child);
  }
  return made;
}

// Shows some of the items, and a button for the next ones.
function instalments(items, size, draw, wrap = (button) => button) {
  const drawn = items.slice(0, size).flatMap((item) => draw(item));
  if (items.length <= size) return drawn;
  const onclick = () => more.replaceWith(...instalments(items.slice(size), Math.max(size, 100), draw, wrap));
  const more = wrap(element("button", { onclick }, `${(items.length - size).toLocaleString("en")} more`));
  return [...drawn, more];
}

// Only the rows in sight exist, so that their number does not matter.
function drawRows(scroller, items, draw) {
  const holder = scroller.firstElementChild;
  holder.style.height = `${items.length * ROW_HEIGHT}px`;
  const first = Math.max(0, Math.floor(scroller.scrollTop / ROW_HEIGHT) - 4);
  const rows = items.slice(first, first + Math.ceil(scroller.clientHeight / ROW_HEIGHT) + 9).map((item, offset) => {
    const row = draw(item, first + offset);
    row.style.top = `${(first + offset) * ROW_HEIGHT}px`;
    return row;
  });
  holder.replaceChildren(...rows);
}

function revealRow(scroller, items, index) {
  scroller.firstElementChild.style.height = `${items.length * ROW_HEIGHT}px`;
  const top = index * ROW_HEIGHT - scroller.scrollTop;
  if (index >= 0 && (top < 0 || top + ROW_HEIGHT > scroller.clientHeight)) {
    scroller.scrollTop += top - scroller.clientHeight / 2;
  }
}

// 2026-03-01 03:12:07.250
function timeText(millis) {
  const offset = view.localTime ? new Date(millis).getTimezoneOffset() * 60_000 : 0;
  return new Date(millis - offset).toISOString().slice(0, -1).replace("T", " ");
}

const zoneName = () => (view.localTime ? Intl.DateTimeFormat().resolvedOptions().timeZone : "UTC");

function durationText(millis) {
  const [unit, size] = [["d", 864e5], ["h", 36e5], ["min", 6e4]].find(([, size]) => millis >= 2 * size) ?? ["s", 1e3];
  return `${Math.round(millis / size)} ${unit}`;
}

const addressOf = (event) => `#${event?.seq ?? ""}${view.query && `?q=${encodeURIComponent(view.query.toWellFormed())}`}`;
const linkTo = (event, ...children) => element("a", { href: addressOf(event) }, children);
const markOf = (event) => element("span", `mark ${event.category}`);
const summaryOf = (event) => element("span", `summary ${event.category}`, event.summary);
const laneTitle = ({ kind, label, target }) => printable(`${kind} ${label}${target && ` in ${target}`}`.trim());

const nameOf = ({ kind, label, target }) => [
  kind && element("span", "faint", `${kind} `),
  element("span", "name", label),
  severalTargets && target && element("span", "faint", ` ${target}`),
];

function badgesOf(event) {
  const beyond = { since: "before this report", selection: "outside this report's selection" }[event.beyond];
  return [
    event.impact && [" ", element("span", "badge impact", event.impact)],
    beyond && [" ", element("span", "badge beyond", beyond)],
  ];
}
