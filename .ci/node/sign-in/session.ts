// The official TypeScript client, which knows only the server's address.

import assert from "node:assert/strict";
import { Client, StreamableHTTPClientTransport, UnauthorizedError } from "@modelcontextprotocol/client";
import type { ClientOptions } from "@modelcontextprotocol/client";
import type { Page } from "playwright-core";
import { listen } from "../console/servers.ts";
import { Session } from "../oauth-session.ts";
import { consent } from "./browser.ts";
import type { User } from "./provider.ts";

export const CLIENT_NAME = "Registered client";

export interface Attempt {
  session: Session;
  /** Where the client sends its user. */
  link: string;
  /** What the browser brings back to the client. */
  answer(page: Page): Promise<URLSearchParams>;
  connect(page: Page): Promise<Client>;
}

interface Options extends ClientOptions {
  name?: string;
  /** Without it, the client registers. */
  document?: string;
}

/** Gets a 401, and finds out where to send the user. */
export async function begin(server: string, { name = CLIENT_NAME, document, ...options }: Options = {}): Promise<Attempt> {
  const callback = `${(await listen((_request, response) => response.end("Done."))).url}/callback`;
  const session = new Session(callback, name, document);
  const newTransport = (): StreamableHTTPClientTransport => new StreamableHTTPClientTransport(new URL(`${server}/mcp`), { authProvider: session });
  const newClient = (): Client => new Client({ name: "toolrack-check", version: "1" }, { versionNegotiation: { mode: "auto" }, ...options });
  const refused = newTransport();
  await assert.rejects(newClient().connect(refused), UnauthorizedError);
  assert.ok(session.loginUrl);

  async function answer(page: Page): Promise<URLSearchParams> {
    await page.waitForURL(`${callback}?*`);
    return new URL(page.url()).searchParams;
  }
  async function connect(page: Page): Promise<Client> {
    await refused.finishAuth(await answer(page));
    const client = newClient();
    await client.connect(newTransport());
    return client;
  }
  return { session, link: session.loginUrl.href, answer, connect };
}

export async function signIn(page: Page, server: string, user: User, options: Options = {}): Promise<{ client: Client; session: Session }> {
  const { session, link, connect } = await begin(server, options);
  await consent(page, link, options.document ? "Documented client" : CLIENT_NAME, user);
  return { client: await connect(page), session };
}

/** Calls the fixture's tool, which answers with the caller's id. */
export async function sendNote(client: Client, service: string, note = ""): Promise<string> {
  const { isError, content } = await client.callTool({ name: "send_note", arguments: { service, note } });
  assert.ok(!isError && content[0].type === "text", JSON.stringify(content));
  return content[0].text;
}
