// The servers that the tests talk to, all on loopback. Each starts at its first use.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync } from "node:fs";
import { createServer, request, type IncomingMessage, type RequestListener, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { resolve } from "node:path";
import { after } from "node:test";
import { setTimeout } from "node:timers/promises";

const { SCRATCH = "", PROGRAMS = "target/debug" } = process.env;

export const ANN = "console-check-ann-0123456789";
export const BOB = "console-check-bob-0123456789";

const endings: (() => unknown)[] = [];
after(() => endings.forEach((end) => end()));

export interface Listening {
  url: string;
  close(): void;
}

export async function listen(listener: RequestListener): Promise<Listening> {
  // A browser's idle connection stays for the whole of a test, however busy the machine is.
  const server = createServer({ keepAliveTimeout: 120_000 }, listener);
  await once(server.listen(0, "127.0.0.1"), "listening");
  const close = (): void => server.close().closeAllConnections();
  endings.push(close);
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, close };
}

/** Passes a request on to `url`, as a proxy does. */
export function forward(url: string, incoming: IncomingMessage, outgoing: ServerResponse): void {
  const forwarded = request(url, { method: incoming.method, headers: incoming.headers }, (answer) => {
    answer.pipe(outgoing.writeHead(answer.statusCode ?? 502, answer.headers));
  });
  forwarded.on("error", () => outgoing.destroy());
  outgoing.on("close", () => forwarded.destroy());
  incoming.pipe(forwarded);
}

/** A proxy that lets the next call run, and then drops the connection in place of its reply. */
export async function losingProxy(url: string): Promise<{ url: string; loseNextReply(): void; calls: number }> {
  let loses = false;
  const listening = await listen((incoming, outgoing) => {
    const isCall = incoming.headers["mcp-method"] === "tools/call";
    if (isCall) proxy.calls++;
    if (!isCall || !loses) return forward(url + incoming.url, incoming, outgoing);
    loses = false;
    const options = { method: incoming.method, headers: incoming.headers };
    incoming.pipe(request(url + incoming.url, options, (answer) => answer.resume().on("end", () => outgoing.destroy())));
  });
  const proxy = { url: listening.url, loseNextReply: () => void (loses = true), calls: 0 };
  return proxy;
}

/** An address at which nothing listens yet. */
export async function freeUrl(): Promise<string> {
  const { url, close } = await listen(() => {});
  close();
  return url;
}

type Settings = Record<string, string>;

/** Starts a program in an empty folder with only these settings, and gives its address. */
export async function serve(command: string, settings: (url: string) => Settings | Promise<Settings> = () => ({})): Promise<string> {
  // The port is held meanwhile, since `settings` may start servers too.
  const { url, close } = await listen(() => {});
  const own = await settings(url);
  close();
  const [program, ...options] = command.split(" ");
  const cwd = mkdtempSync(`${SCRATCH}/server-`);
  const env = { PORT: new URL(url).port, HOME: cwd, RUST_LOG: "error", ...own };
  const child = spawn(resolve(PROGRAMS, program), options, { cwd, env, stdio: ["ignore", "ignore", "inherit"] });
  endings.push(() => child.kill("SIGKILL"));
  while (!(await fetch(`${url}/health`).catch(() => undefined))) {
    assert.equal(child.exitCode, null, `${command} stopped`);
    await setTimeout(50);
  }
  return url;
}

export function shared<Started>(start: () => Promise<Started>): () => Promise<Started> {
  let started: Promise<Started> | undefined;
  return () => (started ??= start());
}

const FIXTURE = "fixture --domains lab,showcase,desk";

export const openFixture = shared(() => serve(FIXTURE));
export const guardedFixture = shared(() => serve(FIXTURE, () => ({ MCP_API_KEYS: `ann:${ANN},bob:${BOB}` })));
export const emptyWorkbench = (): Promise<string> =>
  serve("toolrack-server --domains lens,workflow", () => ({ WORKBENCH_DATABASE_URL: "sqlite://workbench.db" }));
export const workbench = shared(emptyWorkbench);
export const conformance = shared(() => serve("examples/conformance", () => ({ MCP_STORE_URL: "memory:" })));
export const screener = shared(() => serve("toolrack-server --demo --domains screener"));
