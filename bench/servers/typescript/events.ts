// The event and the tool of `runtime/examples/events.rs`, on the TypeScript SDK.

import { createServer } from "node:http";

import { toNodeHandler } from "@modelcontextprotocol/node";
import { createMcpHandler, McpServer } from "@modelcontextprotocol/server";
import { EventsExtension } from "@modelcontextprotocol/server/ext/events";
import { nodeWebhookSender } from "@modelcontextprotocol/server/ext/events/node";
import { z } from "zod";

const events = new EventsExtension({
  webhookTtlMs: 3_600_000,
  webhookSender: nodeWebhookSender(),
  trustedOrigins: [process.env.MCP_WEBHOOK_TRUSTED_ORIGINS ?? ""],
  getPrincipal: () => "local",
});
const shipped = events.registerEvent("order.shipped", {
  description: "An order has shipped.",
  emitOnly: true,
  inputSchema: z.object({ region: z.string().optional() }),
  payloadSchema: z.object({ id: z.number(), region: z.string() }),
  match: (_, { data }, { region }) => region === undefined || region === data.region,
});
const tool = {
  description: "Ships the orders with these ids, several at a time.",
  inputSchema: z.object({ first: z.number(), count: z.number(), region: z.string() }),
};

function orders(): McpServer {
  const server = new McpServer({ name: "bench", version: "0.0.0" }, { extensions: [events] });
  server.registerTool("ship_orders", tool, async ({ first, count, region }) => {
    await Promise.all(Array.from({ length: count }, (_, index) => shipped.emit({ data: { id: first + index, region } })));
    return { content: [] };
  });
  return server;
}

const handler = toNodeHandler(createMcpHandler(orders));
createServer({ noDelay: true }, (request, response) => void handler(request, response)).listen(
  Number(process.env.PORT),
  "127.0.0.1",
);
