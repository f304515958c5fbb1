// Serves the conformance fixtures from workerd until it is stopped.
//
//   node serve-fixture.ts PORT

import { SECRETS, startWorker } from "./support.ts";

const settings = { MCP_DOMAINS: "conformance", MCP_PUBLIC_DOMAINS: "conformance", MCP_ALLOWED_HOSTS: "localhost" };
const port = Number(process.argv[2]);
await startWorker("e2e-tests/worker", { MCP_STATE_KEY: SECRETS.MCP_STATE_KEY, ...settings }, { port });
