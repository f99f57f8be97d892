// Asks the server that the page came from.

import { queryString } from "/page/location.js";

/** @import { Parameters, Refusal, Source } from "/page/types.js" */

const ACCEPT = { Accept: "application/json;as=Presentation" };

/** @type {Refusal} */
const UNREACHABLE = {
  message: "wherefore does not answer",
  hints: ["check that it still runs; this page tries again by itself"],
  reason: "unreachable",
};

/** Throws a `Refusal`. @param {string} address @param {RequestInit} request @returns {Promise<unknown>} */
async function send(address, request) {
  const unreachable = () => Promise.reject(UNREACHABLE);
  const response = await fetch(address, request).catch(unreachable);
  const answer = await response.json().catch(unreachable);
  if (response.ok) return answer;
  throw response.status === 401 ? { ...answer.error, reason: "signed-out" } : answer.error;
}

/** @param {string} route @param {Parameters} parameters @param {AbortSignal} [signal] */
export function get(route, parameters, signal) {
  return send(`/v1/${route}?${queryString(parameters)}`, { headers: ACCEPT, signal });
}

/** @param {string} route @param {object} body @param {boolean} isFull Nothing in the answer is folded. */
export function post(route, body, isFull) {
  const headers = { Accept: ACCEPT.Accept + (isFull ? ";full=true" : ""), "Content-Type": "application/json" };
  return send(`/v1/${route}`, { method: "POST", headers, body: JSON.stringify(body) });
}

/** @type {Source} */
export const server = { isLive: true, get };
