// The official conformance suite. It exits with 0 when it skips a scenario, so its results are read.

import assert from "node:assert/strict";
import { globSync, readFileSync } from "node:fs";
import { drive } from "../console/page.ts";
import { freeUrl } from "../console/servers.ts";
import { consent, runSigningIn } from "./browser.ts";
import { withOidc } from "./sites.ts";

drive("the conformance suite passes both scenarios of `authorization`", async (page) => {
  const [{ url }, callback] = [await withOidc(), await freeUrl()];
  const client = { client_name: "The suite", redirect_uris: [`${callback}/callback`], token_endpoint_auth_method: "none" };
  const headers = { "Content-Type": "application/json" };
  const registered = await fetch(`${url}/oauth/register`, { method: "POST", headers, body: JSON.stringify(client) });
  const { client_id } = (await registered.json()) as { client_id: string };

  const folder = `${process.env.SCRATCH}/conformance`;
  const options = { url, "client-id": client_id, resource: `${url}/mcp`, port: new URL(callback).port, "output-dir": folder };
  const command = ["conformance", "authorization", ...Object.entries(options).map(([name, value]) => `--${name}=${value}`)];
  await runSigningIn(command, (link) => consent(page, link, client.client_name, "ada"));

  for (const scenario of ["authorization-server-metadata-endpoint", "authorization-code-grant"]) {
    const [file] = globSync(`${folder}/*${scenario}-20*/checks.json`);
    const checks: { status: string }[] = JSON.parse(readFileSync(file, "utf8"));
    assert.deepEqual(new Set(checks.map(({ status }) => status)), new Set(["SUCCESS"]), JSON.stringify(checks));
  }
});
