// The URL holds the whole view, after its `#`: a screen, and that screen's parameters.

/** @import { Parameters } from "/page/types.js" */

/** These hold for every screen, and go along to the next. */
const SHARED = ["at", "zone"];

/** @type {(how: { isNewScreen: boolean, scrollY?: number }) => void} */
let onMove = () => {};
/** The control that made the last entry of the browser's history. */
let lastControl = "";

let current = { hash: "", view: viewIn("") };

export function here() {
  const { hash } = location;
  if (hash !== current.hash) current = { hash, view: viewIn(hash) };
  return current.view;
}

/** @param {string} hash */
function viewIn(hash) {
  const [screen, query] = hash.replace(/^#\/?/, "").split(/\?(.*)/s);
  /** @type {Record<string, string | undefined>} */
  const parameters = Object.fromEntries([...new URLSearchParams(query)].filter(([, value]) => value));
  // `#412` is an event, and `#412?q=image` a search that opens on it.
  if (!/^\d+$/.test(screen)) return { screen, parameters };
  if (parameters.q) return { screen: "history", parameters: { ...parameters, open: screen, text: parameters.q } };
  return { screen: "why", parameters: { ...parameters, event: screen } };
}

/** @param {Parameters} parameters */
export function queryString(parameters) {
  const given = Object.entries(parameters).filter(([, value]) => value || value === 0);
  return new URLSearchParams(given.map(([name, value]) => [name, String(value)])).toString();
}

/** @param {string} screen @param {Parameters} [parameters] */
export function link(screen, parameters = {}) {
  const now = here().parameters;
  const query = queryString({ ...Object.fromEntries(SHARED.map((name) => [name, now[name]])), ...parameters });
  return `#/${screen}${query && "?"}${query.replace(/%3A|%2F/g, decodeURIComponent)}`;
}

/** This view, with other parameters. @param {Parameters} changes */
export function linkWith(changes) {
  const { screen, parameters } = here();
  return link(screen, { ...parameters, ...changes });
}

/**
 * The moves of one `control` in a row, such as the letters of a word, are one step for Back.
 * @param {string} address @param {string} [control]
 */
export function go(address, control = "") {
  if (address === location.hash) return;
  const before = subject();
  if (control && control === lastControl) {
    history.replaceState(history.state, "", address);
  } else {
    history.replaceState({ scrollY }, "");
    history.pushState(null, "", address);
  }
  lastControl = control;
  onMove({ isNewScreen: subject() !== before });
}

/** @param {Parameters} changes @param {string} [control] */
export function change(changes, control) {
  go(linkWith(changes), control);
}

/** What the view is of, whatever is open or filtered in it. */
function subject() {
  const { screen, parameters } = here();
  const { event, id, name, field, action, ...rest } = parameters;
  return JSON.stringify([screen, event, id, name, field, action, name && [rest.kind, rest.namespace, rest.target]]);
}

/** @param {typeof onMove} listener */
export function followMoves(listener) {
  onMove = listener;
  history.scrollRestoration = "manual";
  addEventListener("scrollend", () => history.replaceState({ scrollY }, ""));
  addEventListener("popstate", (event) => {
    lastControl = "";
    onMove({ isNewScreen: true, scrollY: event.state?.scrollY });
  });
  addEventListener("click", (event) => {
    const address = event.target instanceof Element && event.target.closest("a[href^='#/']")?.getAttribute("href");
    if (!address || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    go(address);
  });
}
