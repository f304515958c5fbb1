// Starts 500 tasks and sends 500 keys three times each, to two replicas that are killed with SIGKILL
// at seeded moments. No acknowledged task may be lost or left running, and no key may run twice.
//
//   node crashes.ts PROGRAM STORE_URL JOURNAL PORT PORT

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import type { ChildProcess } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

const [program, storeUrl, journal, ...ports] = process.argv.slice(2);
const SEED = process.env.SEED ?? "1";
const COUNT = 500;
const KILLS = 6;
/** How many callers send at once, so that a slow machine is given less to do in a second. */
const CALLERS = 12;

interface Result {
  content: { text: string }[];
  isError?: boolean;
}

interface Task {
  taskId: string;
  status: string;
  result?: Result;
  error?: { message: string };
}

/** A number from 0 up to 1 that depends only on the seed and on what it is for. */
function chance(purpose: string): number {
  return createHash("sha256").update(`${SEED} ${purpose}`).digest().readUInt32BE() / 2 ** 32;
}

function launch(port: string): ChildProcess {
  const env = {
    PORT: port,
    JOURNAL: journal,
    RUST_LOG: "error",
    MCP_STORE_URL: storeUrl,
    MCP_MAX_TASKS: "2000",
    MCP_MAX_TASKS_PER_CALLER: "2000",
    MCP_MAX_IN_FLIGHT: "4096",
  };
  return spawn(program, ["--env-file", "/dev/null"], { env, stdio: ["ignore", "ignore", "inherit"] });
}

/** The result, or nothing if the replica is down or could not reach its store. */
async function send<T>(replica: number, method: string, name: string, params: object): Promise<T | undefined> {
  const _meta = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": { extensions: { "io.modelcontextprotocol/tasks": {} } },
  };
  const headers = {
    "Content-Type": "application/json",
    Accept: "application/json",
    "MCP-Protocol-Version": "2026-07-28",
    "Mcp-Method": method,
    "Mcp-Name": name,
  };
  const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method, params: { ...params, _meta } });
  const text = await fetch(`http://127.0.0.1:${ports[replica % 2]}/mcp`, { method: "POST", headers, body })
    .then((response) => response.text())
    .catch(() => undefined);
  const reply = text === undefined ? undefined : JSON.parse(text);
  if (reply === undefined || reply.error?.code === 503 || reply.result?.content?.[0].text.startsWith("UNAVAILABLE")) {
    return undefined;
  }
  assert.ok(reply.result, `${method} ${name}: ${text}`);
  return reply.result;
}

/** Tries the replicas in turn until one of them answers. */
async function insist<T>(attempt: (replica: number, attempts: number) => Promise<T | undefined>, first: number): Promise<T> {
  for (let attempts = 0; ; attempts++) {
    const result = await attempt(first + attempts, attempts);
    if (result !== undefined) return result;
    await sleep(Math.min(100 * 2 ** attempts, 2000));
  }
}

const get = (taskId: string, first: number): Promise<Task> =>
  insist((replica) => send<Task>(replica, "tasks/get", taskId, { taskId }), first);

/** Even tasks resume. An attempt that was not acknowledged may have started too, under its own label. */
async function startTask(index: number): Promise<{ label: string; task: Task }> {
  let label = "";
  const task = await insist((replica, attempts) => {
    label = `task-${index}-${attempts}`;
    const name = index % 2 === 0 ? "run_steps" : "slow_compute";
    const own = index % 2 === 0 ? { step_ms: 150 } : { seconds: 1 };
    return send<Task>(replica, "tools/call", name, { name, arguments: { label, ...own } });
  }, index >> 1);
  assert.equal(task.status, "working", JSON.stringify(task));
  return { label, task };
}

async function pay(index: number, first: number): Promise<string> {
  const params = { name: "pay_once", arguments: { idempotency_key: `${index}`, label: `key-${index}`, ms: 150 } };
  return (await insist((replica) => send<Result>(replica, "tools/call", "pay_once", params), first)).content[0].text;
}

async function forEachIndex(work: (index: number) => Promise<void>): Promise<void> {
  const indexes = Array(COUNT).keys();
  const caller = async (): Promise<void> => {
    for (const index of indexes) await work(index);
  };
  await Promise.all(Array.from({ length: CALLERS }, caller));
}

const replicas = ports.map(launch);
process.on("exit", () => replicas.forEach((replica) => replica.kill("SIGKILL")));
process.on("SIGTERM", () => process.exit(1));
setTimeout(() => assert.fail("a task or a key was left running"), 180_000).unref();

/** The replica to kill, by the index at which it happens. */
const victims = new Map(
  Array.from({ length: KILLS }, (_, kill) => [
    Math.floor(((kill + 0.5 + chance(`moment ${kill}`) / 2) * COUNT) / (KILLS + 1)),
    Math.floor(chance(`victim ${kill}`) * 2),
  ]),
);
let lastKill = 0;

async function restart(victim: number): Promise<void> {
  assert.ok(replicas[victim].kill("SIGKILL"), "a replica had stopped by itself");
  await once(replicas[victim], "exit");
  lastKill = Date.now();
  replicas[victim] = launch(ports[victim]);
}

for (const replica of [0, 1]) {
  await insist(() => send(replica, "tools/call", "greet", { name: "greet", arguments: { name: "you" } }), 0);
}
const tasks: { label: string; task: Task }[] = [];
const together: Promise<string[]>[] = [];
await forEachIndex(async (index) => {
  const victim = victims.get(index);
  if (victim !== undefined) await restart(victim);
  tasks[index] = await startTask(index);
  // A key goes to both replicas at once. After a kill, its reply waits for a lease to lapse.
  together[index] = Promise.all([pay(index, 0), pay(index, 1)]);
  await Promise.race([together[index], sleep(1500)]);
});

const keys: string[][] = [];
await forEachIndex(async (index) => {
  keys[index] = [...(await together[index]), await pay(index, index)];
  const own = tasks[index];
  while ((own.task = await get(own.task.taskId, index)).status === "working") await sleep(500);
  assert.deepEqual(await get(own.task.taskId, index + 1), own.task, "the replicas disagree about a task");
});
const settledIn = Math.round((Date.now() - lastKill) / 1000);

const lines = readFileSync(journal, "utf8").trim().split("\n");
const done = Map.groupBy(lines, (line) => line.split(" ")[0]);
const counts = { resumed: 0, interrupted: 0, unknown: 0 };

for (const [index, { label, task }] of tasks.entries()) {
  if (index % 2 === 0) {
    assert.equal(task.result?.content[0].text, label, JSON.stringify(task));
    // Only the step that a kill cut short may be run again.
    const steps = (done.get(label) ?? []).map((line) => line.at(-1)).join("");
    assert.match(steps, /^a+b+c+$/, label);
    counts.resumed += Number(steps.length > 3);
  } else if (task.status === "failed") {
    assert.match(task.error?.message ?? "", /was interrupted/);
    counts.interrupted++;
  } else {
    assert.equal(task.result?.content[0].text, `Computed ${label}.`);
  }
}

for (const [index, replies] of keys.entries()) {
  const runs = done.get(`key-${index}`)?.length ?? 0;
  assert.ok(runs <= 1, `the key ${index} ran ${runs} times`);
  for (const reply of replies) {
    assert.ok(reply.startsWith("OUTCOME_UNKNOWN") || (reply === `key-${index}` && runs === 1), reply);
  }
  counts.unknown += Number(replies[2].startsWith("OUTCOME_UNKNOWN"));
}

assert.ok(Math.min(...Object.values(counts)) > 0, `the kills hit too little: ${JSON.stringify(counts)}`);
assert.ok(counts.unknown < COUNT / 2, "most keys did not give their result");
console.log(
  `Seed ${SEED}, ${KILLS} kills: all ${COUNT} tasks ended, ${settledIn} s after the last kill; ${counts.resumed} resumed`,
  `and ${counts.interrupted} were interrupted. No key of ${COUNT} ran twice; ${counts.unknown} have an unknown outcome.`,
);
process.exit(0);
