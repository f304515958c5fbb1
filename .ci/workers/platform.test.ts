// What differs in a Worker, through the tools of e2e-tests/worker.

import assert from "node:assert/strict";
import { once } from "node:events";
import { request } from "node:http";
import { after, describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import type { Json } from "miniflare";
import { call, connect, eventually, KEY, logs, post, SECRETS, standIn, startWorker, textOf } from "./support.ts";
import type { Worker } from "./support.ts";

const PROBE_KEY = "the-key-of-the-probe";
const NARROW = "a-narrow-key-of-some-length";
const USUAL = {
  ...SECRETS,
  MCP_API_KEYS: `ada:${KEY},bo:${NARROW}:other`,
  MCP_DOMAINS: ["basics", "conformance", "probe"],
  // Locally, workerd notices that a client has left only when it writes.
  MCP_KEEP_ALIVE_SECS: 1,
  PROBE_KEY,
};
const start = (changes: Record<string, Json> = {}): Promise<Worker> =>
  startWorker("e2e-tests/worker", { ...USUAL, ...changes });

/**
 * Local workerd has no CPU limit. `process.exit` ends a request as that limit does: V8 terminates the
 * script without unwinding it, and the isolate lives on. Here, fetching one of two paths calls it.
 */
const STOPPABLE = `export { default } from "./index.js";
  import process from "node:process";
  let send = fetch;
  function sendOrStop(request) {
    if (request.url.endsWith("/stop-in-wasm")) process.exit(1);
    if (request.url.endsWith("/stop-in-javascript")) return scheduler.wait(1).then(() => process.exit(1));
    return send(request);
  }
  Object.defineProperty(globalThis, "fetch", { get: () => sendOrStop, set: (other) => (send = other) });`;

const worker = await start();
after(() => worker[Symbol.asyncDispose]());

test("the first requests share one startup, and another crate's tools are there", async () => {
  const replies = await Promise.all(Array.from({ length: 10 }, (_, a) => post(worker, "add_numbers", { a, b: 1 })));
  for (const [a, reply] of replies.entries()) assert.match(await reply.text(), new RegExp(`"result":${a + 1}\\b`));
  await logs(worker, /a task tool runs as an ordinary call, because a Worker has no store/);
  assert.equal(worker.log.filter((line) => line.includes("has no store")).length, 1);
});

test("keys, scopes, validation, timeouts and expected errors hold", async () => {
  assert.equal((await post(worker, "add_numbers", {}, "wrong")).status, 401);
  assert.match(await (await post(worker, "send_key", { url: "" }, NARROW)).text(), /probe:send/);
  const client = await connect(worker);
  assert.match(await call(client, "add_numbers", { a: "two" }), /^INVALID_ARGUMENTS/);
  assert.match(await call(client, "wait_for_ever"), /^TIMEOUT/);
  assert.match(await call(client, "read_note", { name: "absent" }), /^NO_NOTE/);
});

test("a plain fn takes a large body, and a larger one is refused", async () => {
  const size = 3_900_000;
  assert.match(await (await post(worker, "count_bytes", { text: "é".repeat(size / 2) })).text(), new RegExp(`${size}`));

  // The refusal closes the connection, so a client that is still sending may never get to read it.
  const headers = { authorization: `Bearer ${KEY}`, "content-type": "application/json", "content-length": 4_200_000 };
  const tooLarge = request(new URL("/mcp", worker.url), { method: "POST", headers, agent: false });
  tooLarge.write("{");
  const [refusal] = await once(tooLarge, "response");
  tooLarge.destroy();
  assert.equal(refusal.statusCode, 413);
});

test("a task tool runs as a call, with progress, a log, and an observer that outlasts it", async () => {
  const [client, reports] = [await connect(worker), [] as number[]];
  const counting = { name: "count_slowly", arguments: { steps: 3 } };
  const result = await client.callTool(counting, { onprogress: ({ progress }) => reports.push(progress) });
  assert.equal(textOf(result), "Counted to 3.");
  assert.equal(reports[0], 0);
  await logs(worker, /counted steps=3/);
  await logs(worker, /tools\/call domain="probe" tool="count_slowly" outcome="ok".* caller="key:ada"/);
  await eventually("the observer writes", async () => (await call(client, "read_note", { name: "outcome" })) === "ok");
});

test("a client of 2026 is asked, and one of 2025 is told at once that it cannot be", async () => {
  const asking = "test_input_required_result_multi_round";
  assert.equal(await call(await connect(worker), asking), "Ada likes green.");
  assert.match(await call(await connect(worker, KEY, "legacy"), asking), /^CANNOT_ASK.*copy of this Worker/s);
});

test("calls that share a limit each fetch in their turn", async () => {
  using site = await standIn(({ url }) => url.pathname);
  const client = await connect(worker);
  const paths = Array.from({ length: 30 }, (_, n) => `/${n}`);
  assert.deepEqual(await Promise.all(paths.map((path) => call(client, "take_turns", { url: site.url + path }))), paths);
});

test("a client that leaves cancels its call, before a reply and during one", async () => {
  using site = await standIn(({ url }) => (url.pathname === "/never" ? undefined : "had its turn"));
  const leaving = new AbortController();
  const left = post(worker, "take_turns", { url: `${site.url}/never` }, KEY, leaving.signal).catch(() => {});
  const counting = await post(worker, "count_slowly", { steps: 60_000 }, KEY, leaving.signal);
  await counting.body?.getReader().read();
  await eventually("the call begins", () => site.seen.length);
  leaving.abort();
  await left;
  await logs(worker, /tool="take_turns" outcome="cancelled"/);
  await logs(worker, /tool="count_slowly" outcome="cancelled"/);
  assert.equal(await call(await connect(worker), "take_turns", { url: site.url }), "had its turn");
});

test("a key follows a redirect within its origin, and to no other", async () => {
  using other = await standIn(() => "elsewhere");
  using site = await standIn(({ url, headers, body }, response) => {
    const [, status, to] = url.pathname.split("/");
    if (status === "never") return undefined;
    if (!to) return `${headers["x-api-key"] === PROBE_KEY} ${body}`;
    const location = { here: "/", loop: url.pathname, away: other.url }[to];
    return void response.writeHead(Number(status), { location }).end();
  });
  const client = await connect(worker);
  const send = (path: string, body?: string): Promise<string> =>
    call(client, "send_key", { url: site.url + path, body });
  assert.equal(await send("/307/here", "text"), "200 true text");
  assert.equal(await send("/303/here", "text"), "200 true ");
  assert.equal(await send("/307/away", PROBE_KEY), "307 ");
  assert.equal(await send("/302/away", PROBE_KEY), "200 elsewhere");
  assert.equal(await send("/301/away"), "200 elsewhere");
  assert.equal(other.seen.length, 2);
  assert.ok(!JSON.stringify(other.seen).includes(PROBE_KEY));
  assert.match(await send("/302/loop"), /^INTERNAL/);
  assert.equal(await send("/never"), "timed out");
});

describe("in a Worker of its own", { concurrency: true }, () => {
  test("work that goes on after its client has left is stopped, and gives back its turn", async () => {
    await using own = await start();
    using site = await standIn(({ url }) => (url.pathname === "/never" ? undefined : "had its turn"));
    // On 2025, a hang-up does not cancel.
    const client = await connect(own, KEY, "legacy");
    const left = call(client, "take_turns", { url: `${site.url}/never` }).catch(() => {});
    await eventually("the call begins", () => site.seen.length);
    await client.close();
    await left;
    assert.equal(await call(await connect(own), "take_turns", { url: site.url }), "had its turn");
    await logs(own, /stopped work that went on too long after its request/);
  });

  test("the request's signal cancels a call that has written nothing", async () => {
    await using own = await start({ MCP_KEEP_ALIVE_SECS: 600 });
    using site = await standIn(() => undefined);
    const impatient = { ...own, url: await own.miniflare.unsafeGetDirectURL("impatient") };
    assert.equal((await post(impatient, "take_turns", { url: site.url })).status, 504);
    await logs(own, /tool="take_turns" outcome="cancelled"/);
  });

  test("a panic ends the requests in flight at once, and the next gets a new server", async () => {
    await using own = await start({ LOG_FORMAT: "json" });
    using site = await standIn(({ url }) => (url.pathname === "/never" ? undefined : "had its turn"));
    for (const times of [1, 2]) {
      const waiting = post(own, "take_turns", { url: `${site.url}/never` });
      const streaming = (await post(own, "count_slowly", { steps: 60_000 })).text().catch(() => "cut");
      await eventually("the call begins", () => site.seen.length === 2 * times - 1);
      for (const reply of await Promise.all([post(own, "crash", {}), waiting])) {
        assert.equal(reply.status, 500);
        assert.match(await reply.text(), /The server crashed/);
      }
      assert.doesNotMatch(await streaming, /Counted/);
      assert.equal(await call(await connect(own), "take_turns", { url: site.url }), "had its turn");
    }
    await logs(own, /"message":"panic".*probe.rs.*"cause":"with \[secret\]"/);
    assert.ok(!own.log.join().includes(PROBE_KEY));
  });

  test("a request that is stopped in WebAssembly ends the open ones, and the next is served", async () => {
    await using own = await startWorker("e2e-tests/worker", USUAL, { wrapper: STOPPABLE });
    using site = await standIn(() => "had its turn");
    for (const hasNeighbour of [false, true, false]) {
      const neighbour = hasNeighbour ? await post(own, "count_slowly", { steps: 60_000 }) : undefined;
      const stopped = await post(own, "take_turns", { url: `${site.url}/stop-in-wasm` });
      assert.equal(stopped.status, 500);
      assert.doesNotMatch((await neighbour?.text().catch(() => "cut")) ?? "", /Counted/);
      assert.match(await (await post(own, "take_turns", { url: site.url })).text(), /had its turn/);
    }
    await logs(own, /Cloudflare stopped a request/);
  });

  test("a request that is stopped in JavaScript is noticed by a call that waits for its turn, and the next is served", async () => {
    await using own = await startWorker("e2e-tests/worker", USUAL, { wrapper: STOPPABLE });
    using site = await standIn(() => "had its turn");
    assert.equal((await post(own, "take_turns", { url: `${site.url}/stop-in-javascript` })).status, 500);
    await (await post(own, "take_turns", { url: site.url })).text().catch(() => "cut");
    assert.match(await (await post(own, "take_turns", { url: site.url })).text(), /had its turn/);
  });

  test("a request that is stopped in JavaScript is noticed by short calls too", async () => {
    await using own = await startWorker("e2e-tests/worker", { ...USUAL, MCP_MAX_IN_FLIGHT: 1 }, { wrapper: STOPPABLE });
    using site = await standIn(() => "");
    const adds = async (): Promise<boolean> => /"result":3/.test(await (await post(own, "add_numbers", { a: 1, b: 2 })).text());
    assert.equal((await post(own, "take_turns", { url: `${site.url}/stop-in-javascript` })).status, 500);
    await eventually("the slot is free", adds, 30);
  });

  test("a call that waits in silence is not taken for one that was stopped", async () => {
    await using own = await start({ MCP_KEEP_ALIVE_SECS: 600 });
    using site = await standIn(() => sleep(10_000, "had its turn"));
    const client = await connect(own);
    const [waited, counted] = await Promise.all([
      call(client, "take_turns", { url: site.url }),
      call(client, "count_slowly", { steps: 500 }),
    ]);
    assert.deepEqual([waited, counted], ["had its turn", "Counted to 500."]);
  });

  test("startup runs before the first request, and nothing is kept of that run", async () => {
    const wrapper = `import Worker from "./index.js";
      export default { fetch: (request, env, context) =>
        request.method === "GET" ? Response.json(globalThis.probeHasStarted ?? false) : new Worker(context, env).fetch(request) };`;
    const before = Date.now();
    await using own = await startWorker("e2e-tests/worker", USUAL, { wrapper });
    assert.equal(await (await fetch(own.url)).json(), true);
    assert.deepEqual(own.log, []);
    const client = await connect(own);
    assert.ok(Number(await call(client, "get_start_time")) >= before);
  });

  test("a panic at startup fails the request, and not the deploy", async () => {
    await using own = await start({ PROBE_CRASHES: true });
    assert.equal((await post(own, "add_numbers", { a: 1, b: 2 })).status, 500);
    await logs(own, /panic.*probe.rs/);
  });

  test("a key stops working when the variables change under a running isolate", async () => {
    const wrapper = `import Worker from "./index.js";
      let requests = 0;
      export default { fetch: (request, env, context) =>
        new Worker(context, requests++ ? { ...env, MCP_API_KEYS: "bo:${NARROW}" } : env).fetch(request) };`;
    await using own = await startWorker("e2e-tests/worker", USUAL, { wrapper });
    const statuses = [];
    for (const key of [KEY, KEY, NARROW]) statuses.push((await post(own, "add_numbers", { a: 1, b: 2 }, key)).status);
    assert.deepEqual(statuses, [200, 401, 200]);
    assert.equal(own.log.filter((line) => line.includes("has no store")).length, 2, "one startup for each set");
  });

  test("what cannot work stops startup, and only the log says why", async () => {
    const refusals: [Record<string, Json>, RegExp][] = [
      [{ MCP_STATE_KEY: "" }, /A Worker needs the secret MCP_STATE_KEY/],
      [{ MCP_API_KEYS: "" }, /This server is exposed/],
      [{ MCP_STORE_URL: "memory:" }, /Unset MCP_STORE_URL/],
      [{ MCP_DOMAINS: "payments" }, /`pay` has `at_most_once`.*A Worker has none/],
    ];
    for (const [changes, why] of refusals) {
      await using own = await start(changes);
      const reply = await post(own, "add_numbers", { a: 1, b: 2 });
      assert.equal(reply.status, 500);
      assert.match(await reply.text(), /"The server did not start. Its log says why."/);
      await logs(own, why);
    }
  });
});

// By itself, since it takes a whole core.
test("a long computation makes every timer late, and restarts nothing", async () => {
  const wrapper = `import Worker from "./index.js";
    export default { fetch(request, env, context) {
      // Unlike Cloudflare's, the local clock runs during a computation.
      if (request.headers.get("mcp-name") === "add_numbers") for (const end = Date.now() + 7000; Date.now() < end; );
      return new Worker(context, env).fetch(request);
    } };`;
  await using own = await startWorker("e2e-tests/worker", USUAL, { wrapper });
  const counting = await post(own, "count_slowly", { steps: 250 });
  assert.equal((await post(own, "add_numbers", { a: 1, b: 2 })).status, 200);
  assert.match(await counting.text(), /Counted to 250/);
});
