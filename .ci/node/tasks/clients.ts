// Both official clients collect a job that outlasts their default timeout, from a server with its
// default settings.
//
//   node clients.ts CONFORMANCE_URL

import assert from "node:assert/strict";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { TasksClientExtension } from "@modelcontextprotocol/client/ext/tasks";
import { Client as OldClient } from "sdk-1.32/client/index.js";
import { StreamableHTTPClientTransport as OldTransport } from "sdk-1.32/client/streamableHttp.js";
import { DEFAULT_REQUEST_TIMEOUT_MSEC } from "sdk-1.32/shared/protocol.js";

const url = new URL(process.argv[2]);
const identity = { name: "toolrack-check", version: "1" };
const job = { name: "slow_compute", arguments: { seconds: DEFAULT_REQUEST_TIMEOUT_MSEC / 1000 + 3, label: "it" } };
const RESULT = [{ type: "text", text: "Computed it." }];

async function withTheExtension(): Promise<void> {
  const tasks = new TasksClientExtension();
  const client = new Client(identity, { extensions: [tasks], versionNegotiation: { mode: "auto" } });
  await client.connect(new StreamableHTTPClientTransport(url));
  const outcome = await tasks.callTool(job);
  assert.equal(outcome.kind, "task");
  const messages = new Set<string | undefined>();
  const task = await tasks.waitFor(outcome.task.taskId, { onUpdate: (update) => void messages.add(update.statusMessage) });
  assert.equal(task.status, "completed");
  assert.deepEqual(task.result.content, RESULT);
  assert.ok(messages.size > 10, "its progress did not become its status message");
  await client.close();
  console.log("The tasks client collected its job.");
}

async function withAHandle(): Promise<void> {
  const client = new OldClient(identity);
  await client.connect(new OldTransport(url));
  const { tools } = await client.listTools();
  assert.ok(tools.some((tool) => tool.name === "get_task_result"));
  const handle = await client.callTool(job);
  const { task_id } = handle.structuredContent as { task_id: string };
  const result = await client.callTool({ name: "get_task_result", arguments: { task_id } });
  assert.deepEqual(result.content, RESULT);
  await client.close();
  console.log("SDK 1.32 collected its job.");
}

await Promise.all([withTheExtension(), withAHandle()]);
