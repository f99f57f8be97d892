// A real OpenID provider on loopback, with a form that takes anybody's word for their name and groups.

import { readFileSync } from "node:fs";
import { createServer } from "node:https";
import { pathToFileURL } from "node:url";

const [library, port, redirectUri, secondsPerToken] = process.argv.slice(2);
const { default: Provider } = await import(pathToFileURL(library).href);
/** By e-mail address. */
const groups = new Map();

const provider = new Provider(`https://127.0.0.1:${port}`, {
  clients: [
    {
      client_id: "wherefore",
      client_secret: "client-secret",
      redirect_uris: [redirectUri],
      grant_types: ["authorization_code", "refresh_token"],
    },
  ],
  claims: { email: ["email", "email_verified"], groups: ["groups"] },
  conformIdTokenClaims: false,
  cookies: { keys: ["test"] },
  features: { devInteractions: { enabled: false } },
  findAccount: (_, id) => ({
    accountId: id,
    claims: () => ({ sub: id, email: id, email_verified: true, groups: groups.get(id) }),
  }),
  issueRefreshToken: () => true,
  pkce: { required: () => true },
  rotateRefreshToken: true,
  ttl: { IdToken: Number(secondsPerToken) },
});
provider.on("grant.success", (context) => console.log(`granted ${context.oidc.params.grant_type}`));

const FORM = `<!doctype html><title>Sign in</title><link rel="icon" href="data:,">
<form><input name="email"><input name="groups"><button>Continue</button></form>`;

async function interact(request, response) {
  const given = new URL(request.url, provider.issuer).searchParams;
  const accountId = given.get("email");
  if (!accountId) return response.setHeader("content-type", "text/html").end(FORM);
  groups.set(accountId, given.get("groups").split(" "));
  const { params } = await provider.interactionDetails(request, response);
  const grant = new provider.Grant({ accountId, clientId: params.client_id });
  grant.addOIDCScope(params.scope);
  await provider.interactionFinished(request, response, { login: { accountId }, consent: { grantId: await grant.save() } });
}

const [protocol, tls] = [provider.callback(), { cert: readFileSync("certificate.pem"), key: readFileSync("key.pem") }];
const route = (request, response) => (request.url.startsWith("/interaction/") ? interact : protocol)(request, response);
createServer(tls, route).listen(Number(port), "127.0.0.1", () => console.log("listening"));
