// `oidc-provider`, with one client and with its own registration off.

import { generateKeyPairSync } from "node:crypto";
import type { IncomingMessage, ServerResponse } from "node:http";
import Provider from "oidc-provider";
import { listen } from "../console/servers.ts";
import { APP, asOtherSite, formOf, showLogin, type IdentityProvider } from "./provider.ts";

const HOUR = 3600;
const key = generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" });

export async function startOidc(callback: string): Promise<IdentityProvider> {
  const listening = await listen((request, response) =>
    request.url?.startsWith("/interaction/") ? logIn(request, response) : handle(request, response),
  );
  const url = asOtherSite(listening.url);
  const provider = new Provider(url, {
    clients: [{ client_id: APP.id, client_secret: APP.secret, redirect_uris: [callback], grant_types: ["authorization_code", "refresh_token"] }],
    jwks: { keys: [key] },
    claims: { openid: ["sub"], email: ["email", "email_verified"], profile: ["name"] },
    // Eve has typed in an address that the rules admit, and has not proved that it is hers.
    findAccount: (_context, sub) => ({
      accountId: sub,
      claims: () => ({ sub, name: sub, email: `${sub}@example.test`, email_verified: sub !== "eve" }),
    }),
    // Its own pages load a font from the internet.
    features: { registration: { enabled: false }, devInteractions: { enabled: false } },
    renderError: (context, error) => void (context.body = JSON.stringify(error)),
    ttl: { AccessToken: HOUR, Grant: HOUR, IdToken: HOUR, Interaction: HOUR, RefreshToken: HOUR, Session: HOUR },
  });
  const handle = provider.callback();

  async function logIn(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const { params, session } = await provider.interactionDetails(request, response);
    const accountId = (await formOf(request)).get("login") ?? session?.accountId;
    if (!accountId) return showLogin(response);
    const grant = new provider.Grant({ accountId, clientId: APP.id });
    grant.addOIDCScope(String(params.scope));
    await provider.interactionFinished(request, response, { login: { accountId }, consent: { grantId: await grant.save() } });
  }

  return {
    url,
    service: "oidc",
    settings: { MCP_SIGN_IN: url, MCP_SIGN_IN_ALLOW: "domain:example.test=diary:write" },
    callerOf: (user) => `oidc:${url}#${user}`,
    async ownerOf(token) {
      const response = await fetch(`${url}/me`, { headers: { Authorization: `Bearer ${token}` } });
      return response.ok ? ((await response.json()) as { sub: string }).sub : undefined;
    },
  };
}
