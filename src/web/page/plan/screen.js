// Pauses, resumes or rolls back. Opening the screen only makes the plan. The change names that plan's digest, so the
// server refuses it if the plan is no longer the one that is shown.

import { page, refusalOf } from "/page/answers.js";
import { h, instead, typedIn } from "/page/dom.js";
import { change, here, link, linkWith } from "/page/location.js";
import { namedHere, nameOf, selectionOf } from "/page/names.js";
import { details, FIRST_LOOK, outcome, summary } from "/page/plan/report.js";
import { post } from "/page/server.js";
import { empty, failed, loading } from "/page/states.js";
import { momentField } from "/page/time.js";

/** @import { Child, Refusal, Report } from "/page/types.js" */

/** @type {Record<string, string>} */
const ACTIONS = { pause: "Pause", resume: "Resume", rollback: "Roll back" };
const DURATIONS = { "": "Until it is resumed", 15: "15 minutes", 60: "1 hour", 240: "4 hours", 1440: "1 day" };

/** @typedef {{ key: string, plan?: Report, outcome?: Report, error?: Refusal, isSending?: boolean, wasStale?: boolean, isNew?: boolean }} Review */

/** @type {Review} */
let review = { key: "" };
let message = "";

/** A plan is never kept for later: whoever comes back gets a new one. */
export function leavePlan() {
  review = { key: "" };
  message = "";
}

function request() {
  const { action, set, all, name, to, prune, minutes } = here().parameters;
  if (action === "rollback") return { set, prune: Boolean(prune), ...(to ? { to } : { previous: true }) };
  const which = name ? { resources: [selectionOf(namedHere())] } : all ? { all: true } : { resources: [{ set }] };
  return { ...which, duration_ms: action === "pause" && minutes ? 60_000 * Number(minutes) : undefined };
}

function subject() {
  const { action, set, all, name } = here().parameters;
  if (action === "rollback") return set && `set ${set}`;
  return name ? nameOf(namedHere()) : all ? "every set" : set && `set ${set}`;
}

/** @param {string} action @param {Review} next */
async function makePlan(action, next) {
  next.isNew = review.key !== "";
  review = next;
  try {
    next.plan = /** @type {Report} */ (
      await post(action, { ...request(), dry_run: true }, Boolean(here().parameters.full))
    );
  } catch (thrown) {
    next.error = refusalOf(thrown);
  }
  page.redraw();
  setTimeout(() => {
    next.isNew = false;
    page.redraw();
  }, FIRST_LOOK);
}

/** @param {string} action */
async function carryOut(action) {
  const sent = review;
  const moment = /** @type {HTMLInputElement | null} */ (document.getElementById("to"));
  if (sent.isSending || sent.isNew || !sent.plan || moment?.reportValidity() === false) return;
  sent.isSending = true;
  page.redraw();
  try {
    sent.outcome = /** @type {Report} */ (
      await post(action, { ...request(), digest: sent.plan.digest, message: message.trim() || undefined }, false)
    );
    if (review === sent && sent.outcome.restores) pinMoment(action, sent.outcome.restores.event);
  } catch (thrown) {
    const error = refusalOf(thrown);
    const doubt = ["the change may have been made; look at the history before you try again"];
    sent.error = error.reason === "unreachable" ? { ...error, hints: doubt } : error;
    if (error.reason === "stale" && review === sent) makePlan(action, { key: sent.key, wasStale: true });
  }
  page.redraw();
  document.querySelector("main")?.focus();
}

/** @param {string} action */
function keyOfPlan(action) {
  return JSON.stringify([action, request(), here().parameters.full]);
}

/** Or else a reload would offer to undo the rollback, under the same title. @param {string} action @param {number} to */
function pinMoment(action, to) {
  history.replaceState(history.state, "", linkWith({ to }));
  review.key = keyOfPlan(action);
}

export function planScreen() {
  const { action = "", at } = here().parameters;
  if (!Object.hasOwn(ACTIONS, action) || !subject()) {
    const advice = ["Choose Pause, Resume or Roll back on a set, under ", h("a", { href: link("now") }, "Now"), "."];
    return { title: "Plan", body: [h("h1", {}, "Plan"), empty("There is nothing to plan.", advice)] };
  }
  const key = keyOfPlan(action);
  if (review.key !== key) makePlan(action, { key });
  const title = `${ACTIONS[action]} ${subject()}`;
  const ofNow =
    at && h("p.note", {}, "A plan is always made from how things are now, whatever moment is chosen above.");
  const body = review.outcome ? outcome(review.outcome) : [ofNow, options(action), plan(action, title)];
  return { title, body: [h("h1", {}, title), body] };
}

/** @param {string} id @param {string} label @param {Child} control */
function field(id, label, control) {
  return h("div.field", {}, h("label", { for: id }, label), control);
}

/** @param {string} action */
function options(action) {
  const { to, prune, minutes = "" } = here().parameters;
  if (action === "resume") return null;
  if (action === "pause") {
    const durations = Object.entries({ [minutes]: `${minutes} minutes`, ...DURATIONS });
    const choices = durations.map(([value, label]) => h("option", { value, selected: value === minutes }, label));
    const onchange = (/** @type {Event} */ event) => change({ minutes: typedIn(event) }, "options");
    return h("div.actions.choices", {}, field("minutes", "For", h("select", { id: "minutes", onchange }, choices)));
  }
  const choose = (/** @type {string} */ to) => change({ to }, "options");
  const onchange = () => change({ prune: !prune }, "options");
  return h(
    "div.actions.choices",
    {},
    field(
      "to",
      "Back to",
      momentField({ id: "to", value: to, isEnd: true, placeholder: "Before its last change", choose }),
    ),
    h(
      "label.check",
      {},
      h("input", { type: "checkbox", checked: Boolean(prune), onchange }),
      "Also delete what has been added since",
    ),
  );
}

/** @param {string} action @param {string} title */
function plan(action, title) {
  const { plan, error, isSending, isNew, wasStale, key } = review;
  const { full } = here().parameters;
  const again = () => {
    makePlan(action, { key });
    page.redraw();
  };
  if (error) return failed(error, again);
  if (!plan) return loading("the plan");
  const stale = "The plan had changed since you saw it, so it was refused, and nothing was done. This is the new plan.";
  const oninput = (/** @type {Event} */ event) => {
    message = typedIn(event);
  };
  const reason = h("input", {
    id: "message",
    value: message,
    required: action === "pause",
    autocomplete: "off",
    oninput,
  });
  const form = h(
    "form.confirm",
    { onsubmit: instead(() => carryOut(action)) },
    field("message", action === "pause" ? "Reason, for whoever finds it paused" : "Reason (optional)", reason),
    h(
      "button.primary",
      { type: "submit", "aria-disabled": Boolean(isSending || isNew) },
      isSending ? "Working…" : title,
    ),
    isSending
      ? h("p.note", {}, "It has been sent, and goes on if you leave.")
      : h("a.button", { href: link("now") }, "Cancel"),
  );
  const doubt = !plan.done && h("p.impact", {}, "Some of it would fail, wait or be held. The resources below say why.");
  return [
    wasStale && h("p.failed", { role: "alert" }, stale),
    h(
      "section.review.panel",
      { "aria-label": "Summary" },
      summary(plan),
      doubt,
      plan.acts ? form : h("p", {}, "There is nothing to confirm."),
    ),
    details(plan),
    h(
      "p",
      {},
      h("a", { href: linkWith({ full: !full }) }, full ? "Fold what is repeated" : "Show everything, as --full does"),
    ),
  ];
}
