// Goes on to the identity provider, and takes the view along.

const link = /** @type {HTMLAnchorElement} */ (document.getElementById("sign-in"));
location.replace(`${link.href}?${new URLSearchParams({ view: location.hash.slice(1) })}`);
