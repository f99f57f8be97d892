// Starts the live view.

import { account } from "/page/account.js";
import { page } from "/page/answers.js";
import { start } from "/page/app.js";
import { connectionAlert, connectionBadge, follow } from "/page/connection.js";
import { h } from "/page/dom.js";
import { navigation } from "/page/header.js";
import { historyScreen } from "/page/history/screen.js";
import { here, link } from "/page/location.js";
import { momentControl, pastNotice } from "/page/moment.js";
import { resourcesScreen } from "/page/now/resources.js";
import { nowScreen } from "/page/now/screen.js";
import { objectScreen } from "/page/object/screen.js";
import { leaveProposal, proposalScreen } from "/page/plan/proposal.js";
import { leavePlan, planScreen } from "/page/plan/screen.js";
import { searchField, searchScreen } from "/page/search.js";
import { get, server } from "/page/server.js";
import { whyScreen } from "/page/why/screen.js";

/** @import { Head } from "/page/types.js" */

/** How long the first drawing waits to hear what sort of history this is, in milliseconds. */
const FIRST_WAIT = 1000;

function header() {
  if (here().screen !== "plan") leavePlan();
  if (here().screen !== "proposal") leaveProposal();
  const parts = [navigation({ now: "Now", history: "History" }), searchField(), momentControl(), connectionBadge()];
  return [h("div.toolbar", {}, parts, account()), pastNotice(), connectionAlert()];
}

page.head = /** @type {Head | undefined} */ (
  await get("head", {}, AbortSignal.timeout(FIRST_WAIT)).catch(() => undefined)
);
// A history from audit logs manages nothing, and so has no Now to speak of.
if (page.head?.ingested && !here().screen) history.replaceState(null, "", link("history"));
start({
  source: server,
  screens: {
    now: nowScreen,
    history: historyScreen,
    why: whyScreen,
    object: objectScreen,
    resources: resourcesScreen,
    search: searchScreen,
    plan: planScreen,
    proposal: proposalScreen,
  },
  header,
});
follow();
