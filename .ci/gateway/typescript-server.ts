// A server on the TypeScript SDK: on stdio, with `2025` in that era alone, or with a port over HTTP.

import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";

import { toNodeHandler } from "@modelcontextprotocol/node";
import {
  acceptedContent,
  createMcpHandler,
  inputRequired,
  McpServer,
  ResourceTemplate,
} from "@modelcontextprotocol/server";
import { serveStdio, StdioServerTransport } from "@modelcontextprotocol/server/stdio";
import { z } from "zod";

const mode = process.argv[2] ?? "stdio";
const isHttp = mode !== "stdio" && mode !== "2025";
let lastWait = "none";

function said(text: string): { content: { type: "text"; text: string }[] } {
  return { content: [{ type: "text", text }] };
}

function build(): McpServer {
  const server = new McpServer({ name: "typescript", version: "0.0.0" });
  const none = { inputSchema: z.object({}) };
  // zod's pattern for an address has look-around.
  const inputSchema = z.object({ a: z.number(), b: z.number(), receipt: z.email().optional() });
  server.registerTool("add", { inputSchema, outputSchema: z.object({ sum: z.number() }) }, async ({ a, b }) => ({
    ...said(String(a + b)),
    structuredContent: { sum: a + b },
  }));
  server.registerTool("count", none, async (_, { mcpReq }) => {
    const { _meta: meta } = mcpReq;
    for (const progress of [1, 2, 3]) {
      const params = { progressToken: meta?.progressToken ?? 0, progress, total: 3 };
      await mcpReq.notify({ method: "notifications/progress", params });
    }
    return said("Counted.");
  });
  server.registerTool("greet", none, async (_, { mcpReq }) => {
    const form = z.object({ name: z.string() });
    const answer = acceptedContent(mcpReq.inputResponses, "who", form);
    const who = inputRequired.elicit({ message: "Who?", requestedSchema: form });
    return answer ? said(`Hello ${answer.name}`) : inputRequired({ inputRequests: { who } });
  });
  server.registerTool("wait", none, async (_, { mcpReq }) => {
    lastWait = "started";
    await once(mcpReq.signal, "abort");
    lastWait = "cancelled";
    return said("Cancelled.");
  });
  server.registerTool("last_wait", none, async () => said(lastWait));
  server.registerTool("grow", { inputSchema: z.object({ name: z.string() }) }, async ({ name }) => {
    server.registerTool(name, none, async () => said("New."));
    return said("Grown.");
  });
  const pageFile = process.env.PAGE_FILE;
  if (pageFile) {
    const uri = "ui://typescript/sums.html";
    server.registerTool("show", { ...none, _meta: { ui: { resourceUri: uri } } }, async () => said("Shown."));
    server.registerResource("sums", uri, {}, async () => ({
      contents: [{ uri, mimeType: "text/html;profile=mcp-app", text: await readFile(pageFile, "utf8") }],
    }));
  }
  server.registerPrompt("review", { argsSchema: z.object({ topic: z.string() }) }, ({ topic }) => ({
    messages: [{ role: "user", content: { type: "text", text: `Review ${topic}` } }],
  }));
  const notes = new ResourceTemplate(`ts-${isHttp ? "http" : mode}://notes/{name}`, { list: undefined });
  server.registerResource("note", notes, {}, async (uri, { name }) => ({
    contents: [{ uri: uri.href, text: `Note ${String(name)}` }],
  }));
  return server;
}

if (isHttp) {
  const handler = toNodeHandler(createMcpHandler(build));
  createServer((request, response) => void handler(request, response)).listen(Number(mode), "127.0.0.1");
} else if (mode === "2025") {
  await build().connect(new StdioServerTransport());
} else {
  serveStdio(build);
}
