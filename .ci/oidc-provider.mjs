// An OpenID Connect provider for the tests: node oidc-provider.mjs PORT CALLBACK
// In place of a login form, the header X-Account says who is signing in.

import { createServer } from "node:http";
import process from "node:process";

import Provider from "oidc-provider";

/** @type {Record<string, object>} */
const ACCOUNTS = {
  member: { email: "member@example.com", email_verified: true },
  operator: { email: "operator@example.org", email_verified: true, groups: ["staff", "ci"] },
  outsider: { email: "outsider@example.org", email_verified: true, groups: ["staff"] },
  unverified: { email: "unverified@example.com", email_verified: false },
  // These have the claims of the providers that they are named for.
  cognito: { email: "cognito@example.com", email_verified: "true" },
  "cognito-unverified": { email: "cognito@example.com", email_verified: "false" },
  auth0: { email: "auth0@example.com", email_verified: true, updated_at: "2026-01-05T10:00:00.000Z" },
  entra: { email: "entra@example.com", xms_edov: true },
  "entra-unverified": { email: "entra@example.com", xms_edov: false },
  "entra-default": { email: "entra@example.com" },
  contradictory: { email: "entra@example.com", email_verified: false, xms_edov: true },
};

const [port = "", callback = ""] = process.argv.slice(2);
const provider = new Provider(`http://127.0.0.1:${port}`, {
  clients: [{ client_id: "isacov", client_secret: "client-secret", redirect_uris: [callback] }],
  claims: { email: ["email", "email_verified", "xms_edov"], profile: ["groups", "updated_at"] },
  cookies: { keys: ["for tests only"] },
  features: { devInteractions: { enabled: false } },
  findAccount: (_, accountId) => ({ accountId, claims: () => ({ sub: accountId, ...ACCOUNTS[accountId] }) }),
});

/** @param {string} accountId */
async function outcome(accountId) {
  if (!(accountId in ACCOUNTS)) return { error: "access_denied" };
  const grant = new provider.Grant({ accountId, clientId: "isacov" });
  grant.addOIDCScope("openid email profile");
  return { login: { accountId }, consent: { grantId: await grant.save() } };
}

const serve = provider.callback();
createServer(async (request, response) => {
  if (!request.url?.startsWith("/interaction/")) return serve(request, response);
  return provider.interactionFinished(request, response, await outcome(String(request.headers["x-account"])));
}).listen(Number(port), "127.0.0.1");
