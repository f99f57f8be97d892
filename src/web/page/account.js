// Who has signed in, where the server asks for that.

import { page } from "/page/answers.js";
import { h } from "/page/dom.js";

async function signOut() {
  const response = await fetch("/auth/sign-out", { method: "POST" });
  if (response.ok) location.assign("/auth/signed-out");
}

export function account() {
  const user = page.head?.user;
  if (!user) return null;
  return h("span.account", {}, h("span", {}, user), h("button", { type: "button", onclick: signOut }, "Sign out"));
}
