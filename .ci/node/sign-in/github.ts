// A stand-in for GitHub, with the quirks that its documents and its users report.

import { createHash, randomUUID } from "node:crypto";
import type { IncomingMessage, ServerResponse } from "node:http";
import { listen } from "../console/servers.ts";
import { APP, asOtherSite, formOf, showLogin, type IdentityProvider } from "./provider.ts";

/** Eve has been invited to the organisation, and has not accepted. */
const USERS: Record<string, { id: number; state: string }> = {
  ada: { id: 101, state: "active" },
  bob: { id: 102, state: "active" },
  eve: { id: 103, state: "pending" },
};

interface Grant {
  login: string;
  scopes: string[];
}

export async function startGitHub(callback: string): Promise<IdentityProvider> {
  const codes = new Map<string, { grant: Grant; challenge: string | null }>();
  const accessTokens = new Map<string, Grant>();
  const refreshTokens = new Map<string, { grant: Grant; accessToken: string }>();

  /** Somebody who has logged in before sees no page at all. */
  async function authorize(query: URLSearchParams, request: IncomingMessage, response: ServerResponse): Promise<void> {
    if (query.get("client_id") !== APP.id || query.get("redirect_uri") !== callback) return void response.writeHead(404).end();
    const login = (await formOf(request)).get("login") ?? /github_user=(\w+)/.exec(request.headers.cookie ?? "")?.[1];
    if (!login) return showLogin(response);
    const code = randomUUID();
    codes.set(code, { grant: { login, scopes: query.get("scope")?.split(" ") ?? [] }, challenge: query.get("code_challenge") });
    const answer = new URLSearchParams({ code, state: query.get("state") ?? "", iss: `${url}/login/oauth` });
    response.writeHead(302, { Location: `${callback}?${answer}`, "Set-Cookie": `github_user=${login}` }).end();
  }

  function issue(grant: Grant): Record<string, string | number> {
    const [access_token, refresh_token] = [`gho_${randomUUID()}`, `ghr_${randomUUID()}`];
    accessTokens.set(access_token, grant);
    const answer = { access_token, token_type: "bearer", scope: grant.scopes.join(",") };
    // Only some apps' tokens expire. Here Ada's do, and Bob's do not.
    if (grant.login !== "ada") return answer;
    refreshTokens.set(refresh_token, { grant, accessToken: access_token });
    return { ...answer, refresh_token, expires_in: 28_800, refresh_token_expires_in: 15_897_600 };
  }

  function exchange(form: URLSearchParams, authorization?: string): Record<string, string | number> {
    const isInForm = form.get("client_id") === APP.id && form.get("client_secret") === APP.secret;
    if (!isInForm && authorization !== `Basic ${btoa(`${APP.id}:${APP.secret}`)}`) return { error: "incorrect_client_credentials" };
    if (form.get("grant_type") === "refresh_token") {
      const old = take(refreshTokens, form.get("refresh_token"));
      if (!old) return { error: "bad_refresh_token" };
      accessTokens.delete(old.accessToken);
      return issue(old.grant);
    }
    const code = take(codes, form.get("code"));
    const challenge = createHash("sha256").update(form.get("code_verifier") ?? "").digest("base64url");
    return code?.challenge === challenge ? issue(code.grant) : { error: "bad_verification_code" };
  }

  function read(path: string, { headers }: IncomingMessage): [status: number, body: unknown] {
    const grant = accessTokens.get(headers.authorization?.split(" ")[1] ?? "");
    if (!headers["user-agent"]) return [403, { message: "A User-Agent is required" }];
    if (!grant) return [401, { message: "Bad credentials" }];
    const { id, state } = USERS[grant.login];
    if (path === "/api/v3/user") return [200, { id, login: grant.login, name: null, email: null }];
    if (path === "/api/v3/user/memberships/orgs/acme" && grant.scopes.includes("read:org")) return [200, { state }];
    return [404, { message: "Not Found" }];
  }

  const listening = await listen(async (request, response) => {
    const { pathname, searchParams } = new URL(request.url ?? "", url);
    if (pathname === "/login/oauth/authorize") return authorize(searchParams, request, response);
    const json = { "Content-Type": "application/json; charset=utf-8" };
    if (pathname !== "/login/oauth/access_token") {
      const [status, body] = read(pathname, request);
      return void response.writeHead(status, json).end(JSON.stringify(body));
    }
    // A failure has the status 200 too, and the answer is a form unless JSON is asked for.
    const answer = exchange(await formOf(request), request.headers.authorization);
    if (request.headers.accept?.includes("application/json")) return void response.writeHead(200, json).end(JSON.stringify(answer));
    const form = new URLSearchParams(Object.entries(answer).map(([name, value]) => [name, String(value)]));
    response.writeHead(200, { "Content-Type": "application/x-www-form-urlencoded" }).end(String(form));
  });
  const url = asOtherSite(listening.url);

  return {
    url,
    service: "github",
    settings: { MCP_SIGN_IN: "github", MCP_SIGN_IN_PROVIDER_URL: url, MCP_SIGN_IN_ALLOW: "org:acme=diary:write" },
    callerOf: (user) => `github:${url}#${USERS[user].id}`,
    ownerOf: async (token) => accessTokens.get(token)?.login,
  };
}

function take<Value>(map: Map<string, Value>, key: string | null): Value | undefined {
  const value = map.get(key ?? "");
  map.delete(key ?? "");
  return value;
}
