// The official client gets an event by polling, by a stream and by a webhook, and resumes from a cursor.
//
//   node client.ts PROGRAM PORT

import assert from "node:assert/strict";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { EventsClientExtension } from "@modelcontextprotocol/client/ext/events";
import { authorization, EVENT, launch, listening, receive } from "./support.ts";

const [program, port] = process.argv.slice(2);
const origin = await receive((request) => handleWebhook(request));
const events = new EventsClientExtension({ webhook: { url: `${origin}/hook` } });
const handleWebhook = events.createWebhookHandler();
launch(program, port, "memory:", origin);
await listening(port);

const client = new Client({ name: "toolrack-check", version: "1" }, { extensions: [events], versionNegotiation: { mode: "auto" } });
// The client retries what fails, and reports it only here.
const errors: Error[] = [];
client.onerror = (error) => void errors.push(error);
const requestInit = { headers: authorization("acme") };
await client.connect(new StreamableHTTPClientTransport(new URL(`http://127.0.0.1:${port}/mcp`), { requestInit }));

setTimeout(() => assert.fail(`an event did not come: ${errors.join()}`), Number(process.env.PATIENCE_MS ?? 300_000));

let lastId = 0;
async function ship(region: string): Promise<number> {
  const result = await client.callTool({ name: "ship_orders", arguments: { first: ++lastId, region } });
  assert.ok(!result.isError, JSON.stringify(result));
  return lastId;
}

for (const delivery of ["poll", "push", "webhook"] as const) {
  const options = { name: EVENT, arguments: { region: "eu" }, delivery, onGap: () => void errors.push(new Error("a gap")) };
  const subscription = await events.subscribe(options);
  assert.equal(subscription.deliveryMode, delivery);
  const cursor = subscription.cursor;
  await ship("us");
  const expected = { id: await ship("eu"), region: "eu" };
  assert.deepEqual((await subscription[Symbol.asyncIterator]().next()).value.data, expected);
  await subscription.cancel();

  const resumed = await events.subscribe({ ...options, cursor });
  assert.deepEqual((await resumed[Symbol.asyncIterator]().next()).value.data, expected);
  await resumed.cancel();
  console.log(`The official client got its event by ${delivery}, and again from a cursor.`);
}
assert.deepEqual(errors, []);
await client.close();
process.exit();
