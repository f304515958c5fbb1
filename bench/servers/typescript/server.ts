// `add_numbers` on the TypeScript SDK: stateless, JSON replies.

import { createServer } from "node:http";

import { toNodeHandler } from "@modelcontextprotocol/node";
import { createMcpHandler } from "@modelcontextprotocol/server";

import { bench } from "./tools.ts";

const handler = toNodeHandler(createMcpHandler(bench, { responseMode: "json" }));
createServer({ noDelay: true }, (request, response) => void handler(request, response)).listen(
  Number(process.env.PORT),
  "127.0.0.1",
);
