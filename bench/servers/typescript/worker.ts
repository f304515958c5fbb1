// The same as server.ts, as a Worker.

import { createMcpHandler } from "@modelcontextprotocol/server";

import { bench } from "./tools.ts";

const handler = createMcpHandler(bench, { responseMode: "json" });
export default { fetch: (request: Request): Promise<Response> => handler.fetch(request) };
