// Shows an upstream's app through the gateway, under the official host in Chromium.
//
//   node app.ts GATEWAY_URL PAGE_FILE

import assert from "node:assert/strict";
import { writeFile } from "node:fs/promises";
import { build } from "esbuild";
import { chromium } from "playwright-core";
import type { Host } from "../console/bridge-host.ts";

const [gateway, pageFile] = process.argv.slice(2);

async function bundle(path: string): Promise<string> {
  const { outputFiles } = await build({ entryPoints: [`${import.meta.dirname}/${path}`], bundle: true, write: false });
  return outputFiles[0].text;
}

await writeFile(pageFile, `<!doctype html><body><script>${await bundle("page.ts")}</script>`);
const browser = await chromium.launch({ executablePath: process.env.CHROMIUM, args: ["--disable-gpu"] });
try {
  const page = await browser.newPage();
  page.setDefaultTimeout(60_000);
  await page.goto(`${gateway}/health`);
  await page.addScriptTag({ content: await bundle("../console/bridge-host.ts") });
  await page.evaluate((url) => (globalThis as unknown as Host).showApp(url, "ts_stdio_show", {}), `${gateway}/mcp`);
  const answer = await page.frameLocator("iframe").getByText(/^Answer: /).innerText();
  assert.match(answer, /"structuredContent":\{"sum":5\}/);
  console.log("an app called its own tool under a prefix");
} finally {
  await browser.close();
}
