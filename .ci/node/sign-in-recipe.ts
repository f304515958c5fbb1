// Follows docs/recipes/sign-in.md as it is written. `.ci/checks/sign-in-recipe` runs it.

import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { appendFileSync, copyFileSync, readFileSync } from "node:fs";
import { setTimeout } from "node:timers/promises";
import { promisify } from "node:util";
import { drive } from "./console/page.ts";
import { listen } from "./console/servers.ts";
import { startGitHub } from "./sign-in/github.ts";
import { APP } from "./sign-in/provider.ts";
import { signIn } from "./sign-in/session.ts";

const { SCRATCH = "" } = process.env;
const project = `${SCRATCH}/shop`;

drive("the recipe leads from `cargo toolrack new` to a signed-in call", async (page) => {
  // It holds the port during the build.
  const placeholder = await listen(() => {});
  const { port } = new URL(placeholder.url);
  const url = `http://localhost:${port}`;
  const github = await startGitHub(`${url}/oauth/callback`);
  const recipe = readFileSync("docs/recipes/sign-in.md", "utf8")
    .replaceAll("http://localhost:3000", url)
    .replace("YOUR_CLIENT_ID", APP.id)
    .replace("YOUR_CLIENT_SECRET", APP.secret);
  const [make, settings, start, list] = Array.from(recipe.matchAll(/```sh\n(.*?)\n```/gs), ([, block]) => block);
  const [check, serve] = start.split("\n");
  const env = { ...process.env, PORT: port };
  const run = async (script: string, cwd = project): Promise<string> => (await promisify(execFile)("bash", ["-ec", script], { cwd, env })).stdout;

  await run(make, SCRATCH);
  // The versions that are already built.
  for (const file of ["Cargo.lock", "rust-toolchain.toml"]) copyFileSync(file, `${project}/${file}`);
  await run(settings);
  appendFileSync(`${project}/.env`, `MCP_SIGN_IN_PROVIDER_URL=${github.url}\n`);
  assert.ok((await run(check)).includes(`${url}/oauth/callback`));

  placeholder.close();
  const server = spawn("bash", ["-c", `exec ${serve}`], { cwd: project, env, stdio: ["ignore", "ignore", "inherit"] });
  try {
    while (!(await fetch(`${url}/health`).catch(() => undefined))) {
      assert.equal(server.exitCode, null);
      await setTimeout(100);
    }
    const { client } = await signIn(page, url, "ada");
    const { content } = await client.callTool({ name: "get_greeting", arguments: { name: "Ada" } });
    assert.deepEqual(content, [{ type: "text", text: "Hello, Ada!" }]);
    await client.close();
    assert.ok((await run(list)).includes(github.callerOf("ada")));
  } finally {
    server.kill();
  }
});
