// What both parts of the check of events need: a server, a receiver, and a way to wait.

import assert from "node:assert/strict";
import { spawn, type ChildProcess } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { buffer } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

export const EVENT = "order.shipped";
const SECRET = "only-for-this-check";

export const authorization = (tenant: string): { Authorization: string } => ({ Authorization: `Bearer ${SECRET}.${tenant}` });

/** Starts the example `events`, which ends with this process at the latest. */
export function launch(program: string, port: string, storeUrl: string, receiver: string): ChildProcess {
  const env = {
    PORT: port,
    RUST_LOG: "error",
    TENANT_SECRET: SECRET,
    MCP_STORE_URL: storeUrl,
    MCP_STATE_KEY: "a key that is only for this check of events",
    MCP_WEBHOOK_TRUSTED_ORIGINS: receiver,
    MCP_RATE_LIMIT: "0",
  };
  const child = spawn(program, ["--env-file", "/dev/null"], { env, stdio: ["ignore", "ignore", "inherit"] });
  process.on("exit", () => child.kill("SIGKILL"));
  return child;
}

/** Serves a fetch handler on loopback, and gives its origin. */
export async function receive(handle: (request: Request) => Promise<Response>): Promise<string> {
  const server = createServer(async (incoming, outgoing) => {
    const body = await buffer(incoming).catch(() => undefined);
    if (!body) return;
    const headers = incoming.headers as Record<string, string>;
    const response = await handle(new Request(`http://127.0.0.1${incoming.url}`, { method: "POST", headers, body }));
    outgoing.writeHead(response.status).end(await response.text());
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

export async function until(what: () => string, isDone: () => boolean | Promise<boolean>): Promise<void> {
  const deadline = Date.now() + 600_000;
  while (!(await isDone())) {
    assert.ok(Date.now() < deadline, `gave up waiting for ${what()}`);
    await sleep(50);
  }
}

export const listening = (port: string): Promise<void> =>
  until(() => `port ${port}`, () => fetch(`http://127.0.0.1:${port}/health`).then(() => true, () => false));
