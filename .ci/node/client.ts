// Drives our servers with the official TypeScript client, in both eras, over HTTP and stdio.
//
//   node client.ts SERVER_URL CONFORMANCE_URL

import assert from "node:assert/strict";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import type { CallToolResult, Transport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const MODERN = "2026-07-28";
const [serverUrl, conformanceUrl] = process.argv.slice(2);

async function connect(transport: Transport, revision: string): Promise<Client> {
  const client = new Client(
    { name: "toolrack-check", version: "1" },
    {
      capabilities: { elicitation: { form: {} }, sampling: {}, roots: {} },
      versionNegotiation: { mode: revision === MODERN ? "auto" : "legacy" },
    },
  );
  client.setRequestHandler("elicitation/create", ({ params }) => ({
    action: "accept",
    content: { name: "Ada", ...(params.message.includes("color") && { color: "green" }) },
  }));
  client.setRequestHandler("sampling/createMessage", () => ({
    role: "assistant",
    model: "scripted",
    content: { type: "text", text: "Welcome" },
  }));
  client.setRequestHandler("roots/list", () => ({ roots: [{ uri: "file:///project" }] }));
  await client.connect(transport);
  assert.equal(client.getNegotiatedProtocolVersion(), revision);
  return client;
}

function textOf({ content: [block] }: CallToolResult): string {
  assert.equal(block.type, "text");
  return block.text;
}

async function useTheServer(client: Client): Promise<void> {
  // From here on the client checks each result against its tool's output schema.
  const { tools } = await client.listTools();
  assert.ok(tools.some((tool) => tool.name === "search_stocks"));

  const sum = await client.callTool({ name: "add_numbers", arguments: { a: 2, b: 3 } });
  assert.deepEqual(sum.structuredContent, { result: 5 });
  const found = await client.callTool({ name: "search_stocks", arguments: { query: "teapot" } });
  assert.match(JSON.stringify(found.structuredContent), /imaginary-teapots/);
  const refused = await client.callTool({ name: "add_numbers", arguments: { a: "two" } });
  assert.equal(refused.isError, true);
  assert.match(textOf(refused), /^INVALID_ARGUMENTS/);

  const { completion } = await client.complete({
    ref: { type: "ref/prompt", name: "review_stock" },
    argument: { name: "slug", value: "teapot" },
  });
  assert.deepEqual(completion.values, ["imaginary-teapots"]);
  const { contents } = await client.readResource({ uri: "screener://imaginary-teapots/yearly/2025" });
  assert.equal(contents.length, 1);
}

async function useTheFixtures(client: Client): Promise<void> {
  await client.listTools();
  const region = "São Paulo";
  assert.equal(textOf(await client.callTool({ name: "test_mirrored_header", arguments: { region } })), region);

  // The client would refuse a narrowed result that broke the published output schema.
  const page = await client.callTool({ name: "test_narrowed_page", arguments: { limit: 1, fields: ["name"] } });
  assert.deepEqual(page.structuredContent, { items: [{ name: "Sencha" }], total: 2, limit: 1, offset: 0, has_more: true });
  const list = await client.callTool({ name: "test_narrowed_list", arguments: { fields: ["grams"] } });
  assert.deepEqual(list.structuredContent, { result: [{ grams: 50 }, {}] });

  const reports: number[] = [];
  await client.callTool({ name: "test_tool_with_progress" }, { onprogress: ({ progress }) => reports.push(progress) });
  assert.deepEqual(reports, [0, 50, 100]);

  const inTurn = await client.callTool({ name: "test_input_required_result_multi_round" });
  assert.equal(textOf(inTurn), "Ada likes green.");
  const together = await client.callTool({ name: "test_input_required_result_multiple_inputs" });
  assert.equal(textOf(together), "Welcome Ada, in file:///project");
  const profile = await client.callTool({ name: "test_elicitation_sep1034_defaults" });
  assert.match(textOf(profile), /"name":"Ada","age":30/);
}

function open(over: string, url: string, command: string, args: string[]): Transport {
  return over === "HTTP"
    ? new StreamableHTTPClientTransport(new URL(url))
    : new StdioClientTransport({ command, args: [...args, "stdio"], env: { RUST_LOG: "error" } });
}

for (const revision of [MODERN, "2025-11-25"]) {
  for (const over of ["HTTP", "stdio"]) {
    const args = ["--demo", "--domains", "basics,screener"];
    const server = await connect(open(over, serverUrl, "target/debug/toolrack-server", args), revision);
    await useTheServer(server).finally(() => server.close());

    const fixtures = await connect(open(over, conformanceUrl, "target/debug/examples/conformance", []), revision);
    await useTheFixtures(fixtures).finally(() => fixtures.close());
    console.log(`TypeScript client, ${revision}, ${over}: passed`);
  }
}
