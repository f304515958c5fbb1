// A server that signs people in, with its provider, the API that its tool calls, and the host of the
// clients' metadata documents. All are on loopback.

import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:https";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { listen, serve, shared } from "../console/servers.ts";
import { startGitHub } from "./github.ts";
import { startOidc } from "./oidc.ts";
import { APP, type IdentityProvider } from "./provider.ts";

const [KEY, CERTIFICATE] = ["key", "certificate"].map((name) => `${process.env.SCRATCH}/${name}.pem`);

export interface Site {
  url: string;
  provider: IdentityProvider;
  /** The service of an account that a user can connect. */
  calendar: IdentityProvider;
  /** What the API has received. */
  requests: { note: string; token: string }[];
}

/** Both official clients insist on `https:` for a document. Each registers no port, as Claude Code does. */
export const documents = shared(async () => {
  const subject = ["-subj", "/CN=documents", "-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=CA:FALSE"];
  execFileSync("openssl", ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-keyout", KEY, "-out", CERTIFICATE, ...subject], { stdio: "pipe" });
  const server = createServer({ key: readFileSync(KEY), cert: readFileSync(CERTIFICATE) }, (request, response) => {
    const document = {
      client_id: url + request.url,
      client_name: "Documented client",
      redirect_uris: ["http://127.0.0.1/callback"],
      grant_types: ["authorization_code", "refresh_token"],
      token_endpoint_auth_method: "none",
    };
    response.writeHead(200, { "Content-Type": "application/json", Connection: "close" }).end(JSON.stringify(document));
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  const url: string = `https://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return url;
});

async function startSite(startProvider: typeof startOidc): Promise<Site> {
  const requests: Site["requests"] = [];
  const api = await listen(async (request, response) => {
    requests.push({ note: await text(request), token: request.headers.authorization?.replace("Bearer ", "") ?? "" });
    response.end();
  });
  let provider!: IdentityProvider, calendar!: IdentityProvider;
  const url = await serve("fixture --domains diary", async (url) => {
    provider = await startProvider(`${url}/oauth/callback`);
    calendar = await startOidc(`${url}/oauth/callback/calendar`);
    return {
      ...provider.settings,
      MCP_PUBLIC_URL: url,
      MCP_SIGN_IN_CLIENT_ID: APP.id,
      MCP_SIGN_IN_CLIENT_SECRET: APP.secret,
      MCP_SIGN_IN_TRUSTED_ORIGINS: await documents(),
      MCP_STATE_KEY: "a state key for the check, and no other use",
      MCP_STORE_URL: "sqlite://store.db",
      SSL_CERT_FILE: CERTIFICATE,
      FIXTURE_MAIN: "calendar account",
      DIARY_API_URL: api.url,
      DIARY_CALENDAR_URL: calendar.url,
    };
  });
  return { url, provider, calendar, requests };
}

export const withOidc = shared(() => startSite(startOidc));
export const withGitHub = shared(() => startSite(startGitHub));
export const SITES = Object.entries({ "oidc-provider": withOidc, GitHub: withGitHub });
