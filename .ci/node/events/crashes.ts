// Four tenants, whose users have one id, emit 10,000 events on two replicas that are killed with SIGKILL
// at seeded moments. Each tenant polls, streams, and has a webhook whose receiver fails the first attempt
// or two of each message. Every acknowledged event must arrive in all three ways, and at no other tenant.
//
//   node crashes.ts PROGRAM STORE_URL STORE_URL PORT PORT

import assert from "node:assert/strict";
import type { ChildProcess } from "node:child_process";
import { createHash, createHmac, randomBytes } from "node:crypto";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { Readable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { authorization, EVENT, launch, listening, receive, until } from "./support.ts";

const [program, ...rest] = process.argv.slice(2);
const [storeUrls, ports] = [rest.slice(0, 2), rest.slice(2)];
const SEED = process.env.SEED ?? "1";
const TENANTS = ["acme", "globex", "initech", "umbrella"];
const PER_TENANT = 2500;
const PER_CALL = 10;
const KILLS = 6;
const MODES = ["poll", "stream", "webhook"] as const;
const key = randomBytes(32);

type Mode = (typeof MODES)[number];

interface Occurrence {
  data: { id: number; region: string };
}

interface Page {
  events: Occurrence[];
  cursor: string;
  truncated: boolean;
  hasMore: boolean;
  isError?: boolean;
}

/** A number from 0 up to 1 that depends only on the seed and on what it is for. */
const chance = (purpose: string): number => createHash("sha256").update(`${SEED} ${purpose}`).digest().readUInt32BE() / 2 ** 32;

const arrived = new Map(MODES.map((mode) => [mode, new Set<string>()]));
let repeats = 0;

/** An event's region is the tenant that emitted it. */
function note(mode: Mode, tenant: string, { data }: Occurrence): void {
  assert.equal(data.region, tenant, `${tenant} heard another tenant's event by ${mode}`);
  const own = arrived.get(mode)!;
  if (own.size === own.add(`${tenant} ${data.id}`).size) repeats++;
}

const attempts = new Map<string, number>();
const receiver = await receive(async (request) => {
  const text = await request.text();
  const [id, timestamp, signature] = ["id", "timestamp", "signature"].map((name) => request.headers.get(`webhook-${name}`)!);
  assert.equal(signature, `v1,${createHmac("sha256", key).update(`${id}.${timestamp}.${text}`).digest("base64")}`);
  const body = JSON.parse(text);
  if (body.type === "verification") return Response.json({ challenge: body.challenge });
  assert.equal(body.type, undefined, text);
  const earlier = attempts.get(id) ?? 0;
  attempts.set(id, earlier + 1);
  if (earlier < (chance(`failures ${body.data.id}`) < 0.5 ? 1 : 2)) return new Response(null, { status: 500 });
  note("webhook", new URL(request.url).pathname.slice(1), body);
  return new Response(null, { status: 204 });
});

const start = (replica: number): ChildProcess => launch(program, ports[replica], storeUrls[replica], receiver);
const replicas = [start(0), start(1)];
await Promise.all(ports.map(listening));

/** The response, or nothing if the replica is down. */
function post(replica: number, tenant: string, method: string, params: { name: string }): Promise<Response | undefined> {
  const _meta = { "io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {} };
  const headers = {
    ...authorization(tenant),
    "Content-Type": "application/json",
    Accept: method === "events/stream" ? "text/event-stream" : "application/json",
    "MCP-Protocol-Version": "2026-07-28",
    "Mcp-Method": method,
    "Mcp-Name": params.name,
  };
  const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method, params: { ...params, _meta } });
  return fetch(`http://127.0.0.1:${ports[replica % 2]}/mcp`, { method: "POST", headers, body }).catch(() => undefined);
}

let turn = 0;
/** Tries the replicas in turn until one of them has a result. */
async function insist<Params extends { name: string }>(tenant: string, method: string, params: Params): Promise<Page> {
  for (;;) {
    const text = await (await post(turn++, tenant, method, params))?.text().catch(() => undefined);
    const reply = text && JSON.parse(text);
    if (reply?.result && !reply.result.isError) return reply.result;
    assert.ok(!reply || reply.error?.code === 503 || reply.error?.data?.reason === "timeout" || text.includes("UNAVAILABLE"), text);
    await sleep(100);
  }
}

async function poll(tenant: string, cursor: string): Promise<never> {
  for (;;) {
    const page = await insist(tenant, "events/poll", { name: EVENT, cursor });
    assert.equal(page.truncated, false);
    for (const event of page.events) note("poll", tenant, event);
    cursor = page.cursor;
    if (!page.hasMore) await sleep(200);
  }
}

async function stream(tenant: string, cursor: string, replica: number): Promise<never> {
  for (; ; replica++) {
    const params = { name: EVENT, cursor };
    const response = await post(replica, tenant, "events/stream", params);
    if (response?.ok && response.body) {
      const input = Readable.from(response.body);
      const lines = createInterface({ input }).on("error", () => {});
      lines.on("line", (line) => {
        if (!line.startsWith("data:")) return;
        const { method, params } = JSON.parse(line.slice("data:".length));
        assert.ok(!params?.truncated && method !== "notifications/events/terminated", line);
        if (method === "notifications/events/event") note("stream", tenant, params);
        cursor = params?.cursor ?? cursor;
      });
      await new Promise((resolve) => input.on("close", resolve));
    }
    await sleep(100);
  }
}

for (const [index, tenant] of TENANTS.entries()) {
  const { cursor } = await insist(tenant, "events/poll", { name: EVENT });
  const delivery = { mode: "webhook", url: `${receiver}/${tenant}`, secret: `whsec_${key.toString("base64")}` };
  turn = index;
  await insist(tenant, "events/subscribe", { name: EVENT, delivery });
  void poll(tenant, cursor);
  void stream(tenant, cursor, index);
}

const total = TENANTS.length * PER_TENANT;
let emitted = 0;
let kills = 0;

async function ship(tenant: string): Promise<void> {
  for (let first = 0; first < PER_TENANT; first += PER_CALL) {
    // The emits stay within reach of the next kill, so that each kill falls among them.
    await until(() => "a kill", () => emitted < ((kills + 1.5) * total) / (KILLS + 1));
    await insist(tenant, "tools/call", { name: "ship_orders", arguments: { first, count: PER_CALL, region: tenant } });
    emitted += PER_CALL;
  }
}

async function kill(): Promise<void> {
  while (kills < KILLS) {
    await until(() => "emits", () => emitted >= ((kills + 0.5 + chance(`moment ${kills}`) / 2) * total) / (KILLS + 1));
    const replica = kills < 2 ? kills : Math.floor(chance(`victim ${kills}`) * 2);
    replicas[replica].kill("SIGKILL");
    await once(replicas[replica], "exit");
    replicas[replica] = start(replica);
    await listening(ports[replica]);
    kills++;
  }
}

const counts = (): string => MODES.map((mode) => `${arrived.get(mode)!.size} by ${mode}`).join(", ");
await Promise.all([kill(), ...TENANTS.map(ship)]);

// By now the webhooks wait for leases to lapse. So each replica is killed once more while it delivers.
await until(counts, () => arrived.get("webhook")!.size >= total * (0.3 + chance("last kill") / 5));
for (const replica of [0, 1]) {
  replicas[replica].kill("SIGKILL");
  await once(replicas[replica], "exit");
  replicas[replica] = start(replica);
  kills++;
}
await until(counts, () => MODES.every((mode) => arrived.get(mode)!.size === total));
console.log(`Seed ${SEED}: after ${kills} kills, ${counts()}, with ${repeats} repeats.`);
process.exit();
