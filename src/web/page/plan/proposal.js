// A proposal with its whole plan, to approve or reject. An approval names the digest of the plan that is shown.

import { answer, outdateAnswers, page, refusalOf } from "/page/answers.js";
import { badge } from "/page/badges.js";
import { h, instead, typedIn } from "/page/dom.js";
import { here, link } from "/page/location.js";
import { whyLink } from "/page/names.js";
import { details, FIRST_LOOK, outcome, summary } from "/page/plan/report.js";
import { post } from "/page/server.js";
import { sentence, whenAnswered } from "/page/states.js";
import { timeOf } from "/page/time.js";

/** @import { Proposal, ProposalDetails, Refusal, Report } from "/page/types.js" */

/** @typedef {{ id: string, reason: string, digest?: string, wasReplaced?: boolean, isNew?: boolean, isSending?: boolean, outcome?: Report, error?: Refusal }} Reading */

/** @type {Reading} */
let reading = { id: "", reason: "" };

export function leaveProposal() {
  reading = { id: "", reason: "" };
}

/** @param {NonNullable<Proposal["commit"]>} commit */
function commitWords({ id, subject }) {
  return `commit ${id.slice(0, 7)}, “${subject}”`;
}

/** @param {Proposal} proposal */
function commitList({ commit, commits = [] }) {
  if (!commit || commits.length === 0) return [];
  const items = commits.map((one) => h("li", {}, `${commitWords(one)}, by ${one.author} <${one.email}>`));
  return [h("p", {}, `It applies ${commitWords(commit)}. These have changed its files:`), h("ul", {}, items)];
}

/** @param {Proposal} proposal */
function what({ command, commit, commits = [], message }) {
  const only = commits[0] ?? commit;
  const asked = commits.length > 1 ? `${commits.length} commits` : only ? commitWords(only) : command;
  return message ? `${asked}: “${message}”` : asked;
}

/** @param {Proposal} proposal */
function origin({ author, author_proven, time }) {
  return h("p", {}, `By ${author}`, !author_proven && h("strong", {}, " (not proven)"), ", ", timeOf(time));
}

/** @param {Proposal} proposal */
function heading({ id, set }) {
  return `Proposal ${id}, for ${set === "*" ? "several sets" : `set ${set}`}`;
}

/** @param {Proposal} proposal */
export function proposalItem(proposal) {
  const words = [h("p.title", {}, heading(proposal), ": ", what(proposal)), origin(proposal)];
  const review = h("a.button", { href: link("proposal", { id: proposal.id, at: "" }) }, "Review…");
  return h("li.item", { "data-key": `proposal ${proposal.id}` }, h("div", {}, words), h("p.actions", {}, review));
}

export function proposalScreen() {
  const { id = "" } = here().parameters;
  if (reading.id !== id) reading = { id, reason: "" };
  const title = `Proposal ${id}`;
  if (reading.outcome) return { title, body: [h("h1", {}, `${title} is approved`), outcome(reading.outcome)] };
  return { title, body: [h("h1", {}, title), whenAnswered(answer("proposal", { id }), "the proposal", review)] };
}

/** @param {string} digest */
function noteShown(digest) {
  const shown = reading;
  if (shown.digest && shown.digest !== digest) {
    Object.assign(shown, { wasReplaced: true, isNew: true });
    setTimeout(() => {
      shown.isNew = false;
      page.redraw();
    }, FIRST_LOOK);
  }
  shown.digest = digest;
}

/** @param {"approve" | "reject"} action */
async function end(action) {
  const sent = reading;
  if (sent.isSending || sent.isNew) return;
  Object.assign(sent, { isSending: true, error: undefined });
  page.redraw();
  const more = action === "approve" ? { digest: sent.digest } : { message: sent.reason.trim() || undefined };
  try {
    const answered = await post(action, { id: Number(sent.id), ...more }, false);
    if (action === "approve") sent.outcome = /** @type {Report} */ (answered);
  } catch (thrown) {
    const { differences = [] } = /** @type {{ differences?: string[] }} */ (thrown ?? {});
    const error = refusalOf(thrown);
    sent.error = error.reason === "stale" ? { ...error, hints: differences } : error;
  }
  sent.isSending = false;
  outdateAnswers();
  page.redraw();
  document.querySelector("main")?.focus();
}

/** @param {ProposalDetails} shown */
function review(shown) {
  const { proposal, plan } = shown;
  noteShown(proposal.digest);
  const { error, wasReplaced } = reading;
  const doubt = "Nothing proves who made it, so make sure that it is not your own.";
  const lines = error ? [sentence(error.message), ...error.hints] : [];
  return [
    lines.length > 0 &&
      h(
        "div.failed",
        { role: "alert" },
        lines.map((line) => h("p", {}, line)),
      ),
    wasReplaced && h("p.note", {}, "Its plan has changed since you opened it. This is the new one."),
    h(
      "section.review.panel",
      { "aria-label": "Summary" },
      h("p.title", {}, heading(proposal), ": ", what(proposal), " ", badge(proposal.state)),
      origin(proposal),
      commitList(proposal),
      !proposal.author_proven && proposal.state === "waiting" && h("p.impact", {}, doubt),
      summary(plan),
      !plan.done && h("p.impact", {}, "Some of it would fail, wait or be held. The resources below say why."),
      proposal.ended ? ending(proposal.state, proposal.ended) : choices(shown),
    ),
    details(plan),
  ];
}

/** @param {string} state @param {NonNullable<Proposal["ended"]>} ended */
function ending(state, { event, by, message }) {
  const words = `It was ${state}${by ? ` by ${by}` : ""}${message ? `: “${message}”` : ""}. `;
  return h("p", { role: "status" }, words, h("a", { href: whyLink(event) }, `Event ${event}`));
}

/** @param {ProposalDetails} shown */
function choices({ is_own, has_hidden }) {
  const refusals = [
    !page.head?.user && "Only a signed-in user approves. Open it at the daemon's https:// address.",
    is_own && "It is your own, so somebody else must approve it.",
    has_hidden && "It changes objects that you may not get, so somebody else must approve it.",
  ];
  const refusal = refusals.find(Boolean);
  const isBusy = Boolean(reading.isSending || reading.isNew);
  const oninput = (/** @type {Event} */ event) => {
    reading.reason = typedIn(event);
  };
  const approve = { type: "button", "aria-disabled": isBusy, onclick: () => end("approve") };
  return [
    refusal
      ? h("p.note", {}, refusal)
      : h("p.actions", {}, h("button.primary", approve, reading.isSending ? "Working…" : "Approve")),
    h(
      "form.confirm",
      { onsubmit: instead(() => end("reject")) },
      h(
        "div.field",
        {},
        h("label", { for: "message" }, "Reason for rejecting it (optional)"),
        h("input", { id: "message", value: reading.reason, autocomplete: "off", oninput }),
      ),
      h("button", { type: "submit", "aria-disabled": isBusy }, "Reject"),
    ),
  ];
}
