// The chosen event: what it changed, and the graph of its causes and effects.

// A tree opens by itself up to this many events, and on request beyond.
const OPEN_NODES = 40;
const OPEN_BRANCHES = 8;

const titleOf = (event) => [event.lane !== ownLane && [nameOf(event.lane), " "], summaryOf(event)];

function metaOf(event) {
  const decision = bySeq.get(event.decision);
  return [
    linkTo(event, `#${event.seq}`),
    ` · ${timeText(event.millis).slice(0, -4)} ${zoneName()}`,
    decision && [" · ", linkTo(decision, `decided in #${decision.seq}`)],
    event.note && ` · ${event.note}`,
    event.origins?.map((origin) => ` · ${origin}`),
  ];
}

const isLikelyLink = (one, other) => one.likely?.includes(other.seq) || other.likely?.includes(one.seq);

function nodeElement(event, isRepeat, isLikely) {
  if (event.absent) {
    const text = event.seq <= data.compacted?.through
      ? `#${event.seq} was compacted. If it was kept, see it with: wherefore why --event ${event.seq}`
      : `#${event.seq} is not in this report. See it with: wherefore log --since ${event.seq}`;
    return element("div", "node faint", element("span", "mark bookkeeping"), text);
  }
  const rest = isRepeat
    ? element("span", "faint", ` (#${event.seq}, as above)`)
    : [badgesOf(event), element("div", "meta faint", metaOf(event)), instalments(event.changes, 3, briefChangeElement)];
  return element("div", "node", markOf(event), isLikely && element("span", "faint", "probably "), linkTo(event, titleOf(event)), rest);
}

// The graph is unfolded into a tree, in which an event is told only once.
function treeElement(start, next) {
  const told = new Set([start]);
  let allowance = OPEN_NODES;
  const branch = (near) => (event) => {
    const isRepeat = told.has(event);
    told.add(event);
    allowance--;
    return element("li", "", nodeElement(event, isRepeat, isLikelyLink(near, event)), !isRepeat && !endsChain(event) && branches(event));
  };
  const branches = (event) => {
    const steps = next(event);
    if (!steps.length) return undefined;
    if (allowance <= 0) {
      const onclick = () => {
        allowance = OPEN_NODES;
        button.replaceWith(branches(event));
      };
      const button = element("div", "node", element("button", { onclick }, "Go on"));
      return button;
    }
    const items = instalments(steps, OPEN_BRANCHES, branch(event), (button) => element("li", "", element("div", "node", button)));
    return element("ul", steps.length > 1 ? "tree fork" : "tree", items);
  };
  return branches(start);
}

function drawDetail(instead = "There is no event to show.") {
  const event = view.chosen;
  if (!event) return byId("detail").replaceChildren(element("p", "faint", instead));
  const section = (id, title, ...content) => element("section", { id }, element("h3", "", title), content);
  const origin = (cause) => {
    const millis = event.millis - cause.millis;
    const lead = millis >= 1000 && ` recorded ${durationText(millis)} earlier`;
    const doubt = !view.story.proven.has(cause) && element("span", "faint", "probably ");
    return element("p", "", markOf(cause), doubt, linkTo(cause, titleOf(cause)), element("span", "faint", lead), badgesOf(cause));
  };
  const tree = (next, otherwise) => treeElement(event, next) ?? element("p", "faint", otherwise);
  const { origins } = view.story;
  const article = element(
    "article",
    "",
    element("h2", "", nameOf({ ...event.lane, target: "" })),
    element("p", "lead", markOf(event), summaryOf(event), badgesOf(event)),
    element("p", "faint", metaOf(event)),
    event.lane.target && element("p", "faint", `in ${event.lane.target}`),
    origins.length > 0 && section("origins", "Goes back to", instalments(origins, 3, origin)),
    event.changes.length > 0 && section("changes", "Changed", instalments(event.changes, 6, changeElement)),
    section("causes", "Because", tree(causesOf, "No earlier event is recorded as its cause.")),
    section("effects", "Led to", tree(effectsOf, "No change in this report.")),
  );
  byId("detail").replaceChildren(article);
  byId("detail").scrollTop = 0;
}
