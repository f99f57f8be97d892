// Follows the end of the history, and says whether the page is current.

import { forgetAnswers, outdateAnswers, page, refusalOf } from "/page/answers.js";
import { h } from "/page/dom.js";
import { get } from "/page/server.js";
import { sentence } from "/page/states.js";
import { written } from "/page/time.js";

/** @import { Head, Refusal } from "/page/types.js" */

/** In milliseconds. The server answers within 30 seconds, also when nothing has happened. */
const LONGEST_SILENCE = 40_000;
const RETRY = 1000;

/** @type {{ error: Refusal, since: number } | undefined} */
let lost;
/** When a daemon that was there stopped answering. @type {number | undefined} */
let daemonLost;

const sleep = (/** @type {number} */ time) => new Promise((resolve) => setTimeout(resolve, time));

export async function follow() {
  let hiding = new AbortController();
  // A browser allows six connections to one server, so a tab in the background gives up its own.
  document.addEventListener("visibilitychange", () => hiding.abort());
  for (;;) {
    while (document.hidden && page.head)
      await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
    hiding = new AbortController();
    const known = lost ? undefined : page.head;
    const signal = AbortSignal.any([hiding.signal, AbortSignal.timeout(LONGEST_SILENCE)]);
    try {
      const head = /** @type {Head} */ (
        await get("head", { after: known?.seq, daemon: known && String(known.daemon) }, signal)
      );
      if (!adopt(head)) await sleep(RETRY / 4);
    } catch (thrown) {
      if (hiding.signal.aborted) continue;
      lost = { error: refusalOf(thrown), since: lost?.since ?? Date.now() };
      page.redraw();
      await sleep(RETRY);
    }
  }
}

/** Returns whether it is news. @param {Head} head */
function adopt(head) {
  const known = page.head;
  if (!lost && JSON.stringify(head) === JSON.stringify(known)) return false;
  if (head.daemon) daemonLost = undefined;
  else if (known?.daemon) daemonLost = Date.now();
  if (known && (known.history !== head.history || known.seq > head.seq || known.redacted !== head.redacted))
    forgetAnswers();
  else outdateAnswers();
  lost = undefined;
  page.head = head;
  page.redraw();
  return true;
}

export function connectionBadge() {
  const { head } = page;
  const leadership = head?.leadership;
  const role = leadership?.role === "leader" ? "Leader" : "Standby";
  /** @type {[unknown, string, string][]} */
  const states = [
    [lost, "bad", "Disconnected"],
    [!head, "plain", "Connecting"],
    [head?.ingested, "plain", "From audit logs"],
    [head?.needs_activation, "warn", "A copy"],
    [leadership?.problems, "bad", `${role}, with a problem`],
    [leadership?.leader, "good", role],
    [leadership, "warn", "Standby, with no leader"],
    [head?.daemon, "good", "Live"],
    [true, "warn", "No daemon"],
  ];
  const [, tone, word] = states.find(([holds]) => holds) ?? [];
  const title =
    leadership?.leader && `${leadership.leader} leads in term ${leadership.term}. This is at event ${head?.seq}.`;
  return h(`span.connection.${tone}`, { role: "status", title }, word);
}

/** It lies over the page, so that nothing moves when it comes. */
export function connectionAlert() {
  const alert = (/** @type {string} */ title, /** @type {string} */ advice) =>
    h("p", {}, h("strong", {}, title), " ", advice);
  const ofServer =
    lost &&
    alert(
      `The connection is lost. This is as of ${written(lost.since)}.`,
      `${[lost.error.message, ...lost.error.hints].map(sentence).join(". ")}.`,
    );
  const ofDaemon =
    daemonLost &&
    alert(
      `The connection to the daemon was lost at ${written(daemonLost)}.`,
      "Nothing is watched or repaired until you start it again. This page reconnects by itself.",
    );
  return h("div.alert", { role: "alert" }, ofServer || ofDaemon || null);
}
