// Now: what has a problem and what waits for someone, and then the sets, clusters and targets.

import { answer, page } from "/page/answers.js";
import { pauseWords } from "/page/badges.js";
import { h } from "/page/dom.js";
import { icon } from "/page/icons.js";
import { here, link } from "/page/location.js";
import { takesChanges } from "/page/moment.js";
import { counted } from "/page/names.js";
import { clusterItem, targetItem } from "/page/now/clusters.js";
import { statusItem } from "/page/now/item.js";
import { setCard } from "/page/now/sets.js";
import { hasProblem, sourceItem } from "/page/now/sources.js";
import { proposalItem } from "/page/plan/proposal.js";
import { empty, sentence, whenAnswered } from "/page/states.js";

/** @import { Child, FirstOf, Overview, SetSummary } from "/page/types.js" */

const SHOWN = 6;

export function nowScreen() {
  const { at } = here().parameters;
  const title = at ? "Then" : "Now";
  return { title, body: [h("h1", {}, title), whenAnswered(answer("overview", { at }), "the overview", overview)] };
}

/** @param {string} title @param {number} count @param {Child[]} body */
function section(title, count, ...body) {
  const heading = h("h2", {}, title, " ", h("span.count", {}, count.toLocaleString("en")));
  return count > 0 && h("section", { "data-key": title }, heading, body);
}

/** @param {FirstOf<unknown>} list @param {Child} where to find the others */
function rest({ total, items }, where) {
  return total > items.length && h("p.older", {}, `${(total - items.length).toLocaleString("en")} more. `, where);
}

/** A long one must not push the next section out of sight. @param {Child[]} items */
function foldedList(items) {
  const others = items.length > SHOWN + 1 ? items.slice(SHOWN) : [];
  const fold = h("details", {}, h("summary", {}, `${others.length} more`), h("ul.items.panel", {}, others));
  return [h("ul.items.panel", {}, items.slice(0, items.length - others.length)), others.length > 0 && fold];
}

/** @param {Overview} answer */
function overview({
  problems,
  waiting,
  unhealthy,
  sets,
  sources,
  proposals,
  clusters,
  targets,
  audit_logs,
  receivers,
}) {
  if (targets.length + sources.total + proposals.length === 0) return nothingYet();
  const pauses = pauseItems(sets.items);
  const countedToo = targets.reduce((sum, target) => sum + target.problems, -problems.total);
  const waits = [...daemonProblems(), activation(), ...proposals.map(proposalItem), ...pauses].filter(Boolean);
  const command = (/** @type {string} */ name) => [h("code", {}, `wherefore ${name}`), " lists all."];
  const all = (/** @type {boolean} */ problems) => h("a", { href: link("resources", { problems }) }, "List them");
  const isBlind =
    targets.some((target) => target.observed.some((kind) => kind.unreadable)) || audit_logs.some((log) => log.problem);
  const targetList = section(
    "Targets",
    targets.length,
    h(
      "ul.items.panel",
      {},
      targets.map((it) => targetItem(it, audit_logs)),
    ),
  );
  const isStuck = sources.items.some((source) => hasProblem(source) || source.state === "paused");
  const sourceList = section(
    "Sources",
    sources.total,
    foldedList(sources.items.map(sourceItem)),
    rest(sources, command("source list")),
  );
  const hidden = sets.items.filter((set) => set.has_hidden_problem);
  const troubles = [
    ...hidden.map(({ name }) => `Set ${name} has a problem in a member that you may not see.`),
    ...receivers.filter((it) => it.problem).map(({ name, problem }) => `Notices to ${name} are failing: ${problem}.`),
  ];
  const isWell =
    troubles.length + problems.total + waiting.total + unhealthy.total + waits.length === 0 && !isBlind && !isStuck;
  return [
    staleness(),
    troubles.map((words) => h("p.impact", {}, words)),
    sets.total > 0 && isWell && allWell(),
    isBlind && targetList,
    isStuck && sourceList,
    section("Problems", problems.total, foldedList(problems.items.map(statusItem)), rest(problems, all(true))),
    section(
      "Waiting for someone",
      waiting.total + waits.length,
      countedToo > 0 && h("p.note", {}, `The sets and targets count ${countedToo} of these among their problems.`),
      foldedList([...waits, ...waiting.items.map(statusItem)]),
      rest(waiting, all(false)),
    ),
    section(
      "Observed, and not healthy",
      unhealthy.total,
      foldedList(unhealthy.items.map(statusItem)),
      rest(unhealthy, "Search for the others."),
    ),
    sets.total === 0 && onlyHistory(),
    section("Sets", sets.total, h("ul.cards", {}, sets.items.map(setCard)), rest(sets, command("sets"))),
    !isStuck && sourceList,
    section(
      "Clusters",
      clusters.total,
      h("ul.items.panel", {}, clusters.items.map(clusterItem)),
      rest(clusters, command("clusters")),
    ),
    !isBlind && targetList,
  ];
}

function allWell() {
  return h("p.all-well", {}, icon("check"), "No problem is recorded, and nothing waits for anyone.");
}

function staleness() {
  const { head } = page;
  if (!head || head.daemon || head.ingested || here().parameters.at) return null;
  return h(
    "p.note",
    {},
    "No daemon is running, so this is as it was last recorded. ",
    h("code", {}, "wherefore daemon"),
    " keeps it current.",
  );
}

function onlyHistory() {
  const advice = [
    "The ",
    h("a", { href: link("history") }, "history"),
    " has what others changed, and the search finds any object.",
  ];
  return empty(
    page.head?.ingested ? "This history is read from audit logs, so nothing is managed." : "Nothing is managed.",
    advice,
  );
}

function nothingYet() {
  if (here().parameters.at) return empty("Nothing had been recorded by then.", "Choose a later moment.");
  const commands = ["wherefore apply -f DIR", "wherefore daemon --observe workloads"].map((it) => h("code", {}, it));
  return empty("This state folder has no history yet.", [
    "Run ",
    commands[0],
    " or ",
    commands[1],
    ", or start the view with another --state.",
  ]);
}

function daemonProblems() {
  return (page.head?.leadership?.problems ?? []).map(({ message, hints = [] }) => {
    const words = [h("p.title", {}, sentence(message)), hints.map((hint) => h("p", {}, sentence(hint)))];
    return h("li.item", { "data-key": message }, h("div", {}, words));
  });
}

function activation() {
  if (!page.head?.needs_activation || page.head.ingested || page.head.leadership) return null;
  const words = [
    h("p.title", {}, "This state folder is a copy"),
    h("p", {}, "It acts on nothing until somebody runs ", h("code", {}, "wherefore activate"), "."),
  ];
  return h("li.item", { "data-key": "activation" }, h("div", {}, words));
}

/** A pause of everything is told once. @param {SetSummary[]} sets */
function pauseItems(sets) {
  const paused = sets.flatMap(({ name, size, pause }) => (pause ? [{ name, size, pause }] : []));
  return [...Map.groupBy(paused, ({ pause }) => pause.event).values()].map(([{ name, size, pause }]) => {
    const isAll = pause.scope === "all";
    const title = isAll ? "Every set is paused" : `Set ${name} is paused, with ${counted(size, "resource")}`;
    const resume = link("plan", { action: "resume", at: "", ...(isAll ? { all: true } : { set: name }) });
    return h(
      "li.item",
      { "data-key": `pause ${pause.event}` },
      h("div", {}, h("p.title", {}, title), h("p", {}, pauseWords(pause))),
      takesChanges() && h("p.actions", {}, h("a.button", { href: resume }, "Resume…")),
    );
  });
}
