// The embedded history, linked up, and the questions that the page asks of it.

// A 64-bit integer keeps its digits, where the browser can give them.
const exactly = (_, value, context) =>
  typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER && context ? JSON.rawJSON(context.source) : value;
const data = JSON.parse(document.getElementById("data").textContent, exactly);

// In order of weight: a later one is drawn over an earlier one.
const CATEGORIES = {
  bookkeeping: "Bookkeeping",
  desired: "Desired state",
  command: "Commands",
  write: "Writes",
  outside: "Outside edits",
  failure: "Failures and holds",
};
const weightOf = (event) => Object.keys(CATEGORIES).indexOf(event.category) + (event.impact ? 2 : 0);

const severalTargets = new Set(data.resources.map((resource) => resource.target)).size > 1;
const ownLane = { kind: "", label: "wherefore", target: "", order: -1 };
const resourceLanes = data.resources.map(({ kind, namespace, name, target }, order) => {
  const label = name === "/" ? "(the kind)" : namespace ? `${namespace}/${name}` : name;
  return { kind, label, target, order };
});

const events = data.events;
const bySeq = new Map(events.map((event) => [event.seq, event]));
for (const event of events) {
  event.lane = resourceLanes[event.resource] ?? ownLane;
  event.millis = Date.parse(event.time);
  event.weight = weightOf(event);
  event.changes ??= [];
  event.effects = [];
  event.causes = (event.causes ?? []).map((seq) => bySeq.get(seq) ?? { seq, absent: true });
  for (const cause of event.causes) cause.effects?.push(event);
}

// Of an apply's thousand effects, the one that ended in a rollout or a failure comes first.
for (const event of events.toReversed()) {
  const effects = event.circumstance ? [] : event.effects;
  event.heaviestOutcome = effects.reduce((most, effect) => Math.max(most, effect.heaviestOutcome ?? effect.weight), event.weight);
}

const byReasonsFirst = (a, b) => Boolean(a.circumstance) - Boolean(b.circumstance) || a.seq - b.seq;

// A result and its decision are one step, in both directions.
const causesOf = (event) => (bySeq.get(event.decision) ?? event).causes.toSorted(byReasonsFirst);

function effectsOf(event) {
  const results = (effect) => effect.effects.filter((result) => result.decision === effect.seq);
  const steps = event.effects.flatMap((effect) => (results(effect).length ? results(effect) : [effect]));
  const isAside = (step) => step.circumstance && step.category === "bookkeeping";
  return steps.filter((step) => !isAside(step)).sort((a, b) => b.heaviestOutcome - a.heaviestOutcome || a.seq - b.seq);
}

const endsChain = (event) => event.absent || event.circumstance;

// Every step from `start` in one direction, as [near, far] pairs.
function linksFrom(start, next) {
  const reached = new Set([start]);
  const links = [];
  for (const near of reached) {
    if (near !== start && endsChain(near)) continue;
    for (const far of next(near)) {
      links.push([near, far]);
      reached.add(far);
    }
  }
  return links;
}

// What surrounds an event: its [cause, effect] links, their events, and where they began.
function storyOf(event) {
  const back = linksFrom(event, causesOf).filter(([, cause]) => !cause.absent);
  const links = [...back.map(([effect, cause]) => [cause, effect]), ...linksFrom(event, effectsOf)];
  const causes = new Set(back.map(([, cause]) => cause));
  const origins = [...causes].filter((cause) => ["command", "outside"].includes(cause.category));
  const provenCausesOf = (effect) => causesOf(effect).filter((cause) => !effect.likely?.includes(cause.seq));
  const proven = new Set(linksFrom(event, provenCausesOf).flat());
  return { links, proven, members: new Set([event, ...links.flat()]), origins: origins.sort((a, b) => b.seq - a.seq) };
}

// A string is quoted only where it could be taken for something else.
function shown(value) {
  const isPlain = typeof value === "string" && !/^(|true|false|null|-?[\d.]+(e[-+]?\d+)?| .*|.* )$/i.test(value);
  return isPlain ? value : JSON.stringify(value, null, 2);
}

function searchText(event) {
  const { kind, label, target } = event.lane;
  const changes = event.changes.flatMap(({ path, from, to, manager }) => [path, shown(from), shown(to), manager]);
  const names = [`${kind}/${label}`, `${kind}/${label.split("/").pop()}`, severalTargets ? target : ""];
  return [`#${event.seq}`, event.time, ...names, event.summary, event.impact, event.note, ...(event.origins ?? []), ...changes].join("\n").toLowerCase();
}

// Every word must occur somewhere in the event.
function matcher(query) {
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  return (event) => words.every((word) => (event.searchText ??= searchText(event)).includes(word));
}
