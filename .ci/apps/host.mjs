// host.mjs FOLDER SETTINGS TOOL ARGUMENTS: fills in an unpacked bundle's form with the library that
// hosts use, starts what that gives, and prints a tool's result.
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";

import { getMcpConfigForManifest } from "@anthropic-ai/mcpb";

const [folder, settings, name, args] = process.argv.slice(2);
const config = await getMcpConfigForManifest({
  manifest: JSON.parse(readFileSync(`${folder}/manifest.json`, "utf8")),
  extensionPath: folder,
  systemDirs: {},
  userConfig: JSON.parse(settings),
  pathSeparator: "/",
});
if (!config) throw new Error("the form lacks a required setting");

const hello = { protocolVersion: "2025-11-25", capabilities: {}, clientInfo: { name: "host", version: "1" } };
const input = [
  { id: 1, method: "initialize", params: hello },
  { method: "notifications/initialized" },
  { id: 2, method: "tools/call", params: { name, arguments: JSON.parse(args) } },
].map((message) => `${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
const env = { HOME: process.env.HOME, ...config.env };
process.stdout.write(execFileSync(config.command, config.args, { input: input.join(""), env, cwd: "/" }));
