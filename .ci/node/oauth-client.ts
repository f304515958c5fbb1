// Knows only the server's address, and lets the official client find its own way in.
//
//   node oauth-client.ts SERVER_URL

import assert from "node:assert/strict";
import { Client, StreamableHTTPClientTransport, UnauthorizedError } from "@modelcontextprotocol/client";
import { Session } from "./oauth-session.ts";

const server = process.argv[2];
// Nothing listens here: the browser below stops at the redirect.
const CALLBACK = "http://127.0.0.1/callback";

/** Plays the user's browser: follows redirects, and submits the login and consent forms. */
async function logIn(start: URL, user: string): Promise<URLSearchParams> {
  const cookies = new Map<string, string>();
  let url = start;
  let form: URLSearchParams | undefined;
  for (let step = 0; step < 20; step++) {
    const response = await fetch(url, {
      ...(form && { method: "POST", body: form }),
      headers: { cookie: [...cookies.values()].join("; ") },
      redirect: "manual",
    });
    for (const cookie of response.headers.getSetCookie()) {
      cookies.set(cookie.split("=")[0], cookie.split(";")[0]);
    }
    const page = await response.text();
    const location = response.headers.get("location");
    if (location?.startsWith(CALLBACK)) return new URL(location).searchParams;
    if (location) {
      [url, form] = [new URL(location, url), undefined];
    } else {
      const prompt = /name="prompt" value="(\w+)"/.exec(page)?.[1];
      assert.ok(prompt, page);
      form = new URLSearchParams({ prompt, login: user, password: "any" });
    }
  }
  assert.fail("the login did not end");
}

for (const mode of ["auto", "legacy"] as const) {
  const endpoint = new URL(`${server}/lens/mcp`);
  const session = new Session(CALLBACK, "toolrack-check");
  const newTransport = (): StreamableHTTPClientTransport =>
    new StreamableHTTPClientTransport(endpoint, { authProvider: session });
  const newClient = (): Client => new Client({ name: "toolrack-check", version: "1" }, { versionNegotiation: { mode } });

  const refused = newTransport();
  await assert.rejects(newClient().connect(refused), UnauthorizedError);
  assert.ok(session.loginUrl);
  assert.equal(session.loginUrl.searchParams.get("resource"), endpoint.href);
  assert.equal(session.loginUrl.searchParams.get("scope"), "lens:write");
  await refused.finishAuth(await logIn(session.loginUrl, "ada"));

  const client = newClient();
  await client.connect(newTransport());
  const created = await client.callTool({
    name: "create_lens",
    arguments: { title: `Plain words (${mode})`, template_body: "Answer in plain words, and keep the answer as short as you can." },
  });
  assert.ok(!created.isError, JSON.stringify(created));
  assert.match(JSON.stringify(created.structuredContent), /Plain words/);

  for (const route of ["/basics/mcp", "/mcp"]) {
    const headers = { authorization: `Bearer ${session.tokens()?.access_token}` };
    const elsewhere = await fetch(server + route, { method: "POST", headers });
    assert.equal(elsewhere.status, 401);
    assert.match(await elsewhere.text(), /audience/);
  }
  console.log(`${client.getNegotiatedProtocolVersion()}: 401, discovery, registration, login, token, call`);
  await client.close();
}
