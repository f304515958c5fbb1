import { McpServer } from "@modelcontextprotocol/server";
import { z } from "zod";

const tool = {
  description: "Adds two numbers.",
  inputSchema: z.object({ a: z.number(), b: z.number() }),
};

export function bench(): McpServer {
  const server = new McpServer({ name: "bench", version: "0.0.0" });
  server.registerTool("add_numbers", tool, async ({ a, b }) => ({
    content: [{ type: "text", text: String(a + b) }],
  }));
  return server;
}
