// Keeps what somebody is reading where it is, while the page changes around it.

/** @param {Element} element */
function isInView(element) {
  const { top, bottom } = element.getBoundingClientRect();
  return bottom > headerBottom() && top < innerHeight;
}

function headerBottom() {
  return Math.max(0, document.querySelector(".masthead")?.getBoundingClientRect().bottom ?? 0);
}

/** The likeliest first. At the top of the page, with nothing chosen, one is waiting for news. */
function beingRead() {
  const selection = getSelection();
  const selected = selection?.isCollapsed ? null : selection?.anchorNode?.parentElement;
  const chosen = [
    selected?.closest("main [data-key]"),
    [...document.querySelectorAll("main [data-key]:hover")].at(-1),
    document.activeElement?.closest("main [data-key]"),
    ...document.querySelectorAll("main [data-open]"),
  ];
  const all = scrollY > 0 ? document.querySelectorAll("main [data-key]:not(:has([data-key]))") : [];
  return [...chosen, ...all].filter((element) => element instanceof Element && isInView(element)).slice(0, 8);
}

/** @param {() => void} change */
export function keepingPlace(change) {
  const places = beingRead().map((element) => ({ element, top: element?.getBoundingClientRect().top ?? 0 }));
  change();
  const place = places.find(({ element }) => element?.isConnected);
  const moved = place?.element ? place.element.getBoundingClientRect().top - place.top : 0;
  if (Math.abs(moved) >= 1) scrollAnywhere(scrollY + moved);
}

/** A short page is made long enough for it. @param {number} top */
export function scrollAnywhere(top) {
  document.body.style.minHeight = top > 0 ? `${Math.ceil(top) + innerHeight}px` : "";
  scrollTo(0, top);
}
