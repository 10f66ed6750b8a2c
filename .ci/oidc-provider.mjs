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
};

const [port = "", callback = ""] = process.argv.slice(2);
const provider = new Provider(`http://127.0.0.1:${port}`, {
  clients: [{ client_id: "isacov", client_secret: "client-secret", redirect_uris: [callback] }],
  claims: { email: ["email", "email_verified"], profile: ["groups"] },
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
