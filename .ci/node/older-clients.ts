// The official TypeScript SDKs that deployed clients embed, with their default options.
//
//   node older-clients.ts CONFORMANCE_URL [QUESTIONS]

import assert from "node:assert/strict";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { Client as OldestClient } from "sdk-1.10/client/index.js";
import { StdioClientTransport as OldestStdio } from "sdk-1.10/client/stdio.js";
import { StreamableHTTPClientTransport as OldestHttp } from "sdk-1.10/client/streamableHttp.js";
import { Client as OlderClient } from "sdk-1.32/client/index.js";
import { StreamableHTTPClientTransport as OlderHttp } from "sdk-1.32/client/streamableHttp.js";
import { ElicitRequestSchema, ResourceUpdatedNotificationSchema } from "sdk-1.32/types.js";

const url = new URL(process.argv[2]);
const questions = Number(process.argv[3] ?? 1);
const identity = { name: "toolrack-check", version: "1" };
const options = { capabilities: { elicitation: {} } };
const ask = { name: "test_input_required_result_elicitation" };
const greeting = (name: string): unknown => [{ type: "text", text: `Hello, ${name}!` }];

const older = new OlderClient(identity, options);
let name = "";
older.setRequestHandler(ElicitRequestSchema, () => ({ action: "accept", content: { name } }));
await older.connect(new OlderHttp(url));
for (let asked = 0; asked < questions; asked++) {
  name = `Ada ${asked}`;
  assert.deepEqual((await older.callTool(ask)).content, greeting(name));
}
console.log(`SDK 1.32 answered ${questions} of ${questions}`);

// Once it has the list, it checks each result against its tool's output schema.
await older.listTools();
const narrowed = await older.callTool({ name: "test_narrowed_list", arguments: { fields: ["grams"] } });
assert.deepEqual(narrowed.structuredContent, { result: [{ grams: 50 }, {}] });
console.log("SDK 1.32 accepted a narrowed result");

// Its stream opens in the background, so the first updates may come before that.
const updates: string[] = [];
older.setNotificationHandler(ResourceUpdatedNotificationSchema, ({ params }) => void updates.push(params.uri));
await older.subscribeResource({ uri: "test://watched-resource" });
while (updates.length < 4) await older.callTool({ name: "test_trigger_resource_update" });
assert.equal(updates[0], "test://watched-resource");
await older.close();
console.log("SDK 1.32 heard of a resource's updates");

const current = new Client(identity, options);
current.setRequestHandler("elicitation/create", () => ({ action: "accept", content: { name: "Ada" } }));
await current.connect(new StreamableHTTPClientTransport(url));
assert.deepEqual((await current.callTool(ask)).content, greeting("Ada"));
await current.close();
console.log("Client 2.6 answered");

const onStdio = { command: "target/debug/examples/conformance", args: ["stdio"], env: { RUST_LOG: "error" } };
for (const transport of [new OldestHttp(url), new OldestStdio(onStdio)]) {
  const oldest = new OldestClient(identity);
  await oldest.connect(transport);
  assert.ok((await oldest.listTools()).tools.some((tool) => tool.name === ask.name));
  assert.match(JSON.stringify(await oldest.callTool({ name: "test_audio_content" })), /cannot receive/);
  await oldest.close();
}
console.log("SDK 1.10 listed and called tools, over HTTP and stdio");
