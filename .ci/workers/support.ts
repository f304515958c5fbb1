// A Worker in workerd, the official client, and servers on loopback for the Worker to call.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { resolve } from "node:path";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import type { CallToolResult } from "@modelcontextprotocol/client";
import { convertV4MiniflareOptions, type Json, Miniflare } from "miniflare";
import { unstable_readConfig } from "wrangler";

export const KEY = "a-key-of-sixteen-characters";
export const SECRETS = { MCP_STATE_KEY: "k".repeat(32), MCP_API_KEYS: `ada:${KEY}` };

/** Passes a request on, and gives up on it. */
const IMPATIENT = `export default {
  fetch: (request, { MAIN }) =>
    MAIN.fetch(request, { signal: AbortSignal.timeout(5000) }).catch(() => new Response(null, { status: 504 })),
};`;

export interface Worker extends AsyncDisposable {
  url: URL;
  miniflare: Miniflare;
  log: string[];
}

interface Extras {
  port?: number;
  /** A module that takes the requests, and may import ./index.js. */
  wrapper?: string;
}

/** Runs what worker-build has left in `folder`, with the deployable Worker's flags and buckets. */
export async function startWorker(folder: string, bindings: Record<string, Json>, extras: Extras = {}): Promise<Worker> {
  const { port = 0, wrapper } = extras;
  const config = unstable_readConfig({ config: "worker/wrangler.toml" });
  const log: string[] = [];
  const compatibilityDate = config.compatibility_date;
  const options = convertV4MiniflareOptions({
    cf: false,
    host: "127.0.0.1",
    handleStructuredLogs: ({ message }) => void log.push(message),
    workers: [
      {
        name: "main",
        modulesRoot: resolve(folder, "build"),
        modules: [
          ...(wrapper ? [{ type: "ESModule", path: resolve(folder, "build/wrapper.js"), contents: wrapper } as const] : []),
          { type: "ESModule", path: resolve(folder, "build/index.js") },
          { type: "CompiledWasm", path: resolve(folder, "build/index_bg.wasm") },
        ],
        compatibilityDate,
        compatibilityFlags: config.compatibility_flags,
        r2Buckets: config.r2_buckets.map(({ binding }: { binding: string }) => binding),
        kvNamespaces: ["NOTES"],
        bindings,
        // Without Miniflare's own Worker in between, as on Cloudflare.
        unsafeDirectSockets: [{ host: "127.0.0.1", port }],
      },
      {
        name: "impatient",
        modules: true,
        script: IMPATIENT,
        compatibilityDate,
        serviceBindings: { MAIN: "main" },
        unsafeDirectSockets: [{ host: "127.0.0.1" }],
      },
    ],
  });
  const miniflare = new Miniflare({ ...options, telemetry: { enabled: false } });
  const url = await miniflare.unsafeGetDirectURL();
  return { url, miniflare, log, [Symbol.asyncDispose]: () => miniflare.dispose() };
}

export async function connect({ url }: Worker, key = KEY, mode: "auto" | "legacy" = "auto"): Promise<Client> {
  const client = new Client(
    { name: "toolrack-check", version: "1" },
    { capabilities: { elicitation: { form: {} } }, versionNegotiation: { mode } },
  );
  client.setRequestHandler("elicitation/create", ({ params }) => ({
    action: "accept",
    content: { name: "Ada", ...(params.message.includes("color") && { color: "green" }) },
  }));
  const requestInit = { headers: { authorization: `Bearer ${key}` } };
  await client.connect(new StreamableHTTPClientTransport(new URL("/mcp", url), { requestInit }));
  return client;
}

export function textOf({ content: [block] }: CallToolResult): string {
  assert.equal(block.type, "text");
  return block.text;
}

export async function call(client: Client, name: string, args: Record<string, unknown> = {}): Promise<string> {
  return textOf(await client.callTool({ name, arguments: args }));
}

/** One call of 2026-07-28, for what a client would hide. */
export function post(worker: Worker, name: string, args: object, key = KEY, signal?: AbortSignal): Promise<Response> {
  const _meta = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": {},
    progressToken: 1,
  };
  return fetch(new URL("/mcp", worker.url), {
    method: "POST",
    signal,
    headers: {
      authorization: `Bearer ${key}`,
      accept: "application/json, text/event-stream",
      "content-type": "application/json",
      "mcp-protocol-version": "2026-07-28",
      "mcp-method": "tools/call",
      "mcp-name": name,
    },
    body: JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params: { name, arguments: args, _meta } }),
  });
}

export interface Seen {
  url: URL;
  headers: IncomingMessage["headers"];
  body: string;
}

export interface StandIn extends Disposable {
  url: string;
  seen: Seen[];
}

/** Answers with what `answer` gives, as JSON unless it is text. `undefined` leaves that to `answer`. */
export async function standIn(answer: (seen: Seen, response: ServerResponse) => unknown): Promise<StandIn> {
  const seen: Seen[] = [];
  const server = createServer(async (request, response) => {
    const one = { url: new URL(request.url ?? "", url), headers: request.headers, body: await text(request) };
    seen.push(one);
    const body = await answer(one, response);
    if (body !== undefined) response.end(typeof body === "string" ? body : JSON.stringify(body));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return { url, seen, [Symbol.dispose]: () => server.close().closeAllConnections() };
}

export async function eventually(what: string, holds: () => unknown, seconds = 10): Promise<void> {
  for (let tries = 0; !(await holds()); tries++) {
    assert.ok(tries < seconds * 50, `never: ${what}`);
    await sleep(20);
  }
}

export function logs({ log }: Worker, line: RegExp): Promise<void> {
  return eventually(`the log has ${line}`, () => line.test(log.join("\n"))).catch(() => assert.match(log.join("\n"), line));
}
