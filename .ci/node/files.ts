// Files with the official TypeScript client, on the upload page and in the console. `.ci/checks/files` runs it,
// with the address of a replica whose links lead to another.

import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { test } from "node:test";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import type { Download, Page } from "playwright-core";
import { button, call, drive, ended, field, requestsOf, snap, useToken } from "./console/page.ts";

const { FILES_KEY = "", FILES_REPLICA = "" } = process.env;
const TABLE = "tea,350\n".repeat(700_000);

interface Created {
  upload_url: string;
  file: object;
}

async function withClient(mode: "auto" | "legacy", steps: (client: Client) => Promise<void>): Promise<void> {
  const client = new Client({ name: "toolrack-check", version: "1" }, { versionNegotiation: { mode } });
  const requestInit = { headers: { Authorization: `Bearer ${FILES_KEY}` } };
  await client.connect(new StreamableHTTPClientTransport(new URL(`${FILES_REPLICA}/mcp`), { requestInit }));
  // From here on the client checks each result against its tool's output schema.
  await client.listTools();
  await steps(client).finally(() => client.close());
}

async function createUpload(client: Client, values: Record<string, unknown>): Promise<Created> {
  return (await client.callTool({ name: "create_upload", arguments: values })).structuredContent as Created;
}

async function countLines(client: Client, table: object): Promise<string> {
  const [block] = (await client.callTool({ name: "count_lines", arguments: { table } })).content;
  assert.equal(block.type, "text");
  return block.text;
}

async function linkTo(client: Client, parts: object[], name: string): Promise<string> {
  const [, link] = (await client.callTool({ name: "join_files", arguments: { parts, name } })).content;
  assert.equal(link.type, "resource_link");
  return link.uri;
}

async function saved(page: Page, start: () => Promise<unknown>): Promise<[string, string]> {
  // The link may open a tab of its own.
  const arrived = new Promise<Download>((resolve) => {
    page.once("download", resolve);
    page.once("popup", (popup) => popup.once("download", resolve));
  });
  await start();
  const download = await arrived;
  return [download.suggestedFilename(), await readFile(await download.path(), "utf8")];
}

const picked = (name: string, text: string): { name: string; mimeType: string; buffer: Buffer } => ({
  name,
  mimeType: "application/vnd.ms-excel",
  buffer: Buffer.from(text),
});

for (const mode of ["auto", "legacy"] as const) {
  test(`the TypeScript client sends a file and gets one back (${mode})`, () =>
    withClient(mode, async (client) => {
      const { upload_url, file } = await createUpload(client, { file_name: "prices.csv", mime_type: "text/csv" });
      assert.ok(!upload_url.startsWith(`${FILES_REPLICA}/`));
      assert.equal((await fetch(upload_url, { method: "PUT", body: Buffer.from(TABLE) })).status, 201);
      assert.equal(await countLines(client, file), "prices.csv has 700000 lines.");
      assert.ok((await (await fetch(await linkTo(client, [file, file], "twice.csv"))).text()) === TABLE + TABLE);
    }));
}

drive("the upload page refuses a wrong file, and then takes one", (page) =>
  withClient("auto", async (client) => {
    const { upload_url, file } = await createUpload(client, { tool: "count_lines" });
    await page.goto(upload_url);
    await page.getByText("Up to 20.0 MB. Types: text/csv.").waitFor();
    await snap(page, "upload");
    const send = async (name: string, text: string, outcome: RegExp): Promise<void> => {
      await field(page, "File").setInputFiles(picked(name, text));
      await button(page, "Send").click();
      await page.getByRole("status").getByText(outcome).waitFor();
    };
    await send("a.pdf", "%PDF", /must be one of these: text\/csv/);
    await send("huge.csv", "x".repeat(20_000_001), /too large/);
    await send("<b>é.csv", TABLE, /^<b>é\.csv has arrived/);
    assert.equal(await page.locator("progress").getAttribute("value"), "1");
    assert.equal(await countLines(client, file), "<b>é.csv has 700000 lines.");
    await page.reload();
    await page.getByText("has already been sent").waitFor();
  }),
);

drive("a page that is downloaded is saved, and does not run", (page) =>
  withClient("auto", async (client) => {
    const html = "<script>console.error('it ran')</script>";
    const link = await linkTo(client, [{ download_url: `data:text/html,${html}`, file_id: "1" }], "é.html");
    await page.goto(`${FILES_REPLICA}/health`);
    assert.deepEqual(await saved(page, () => page.evaluate(`location.href = ${JSON.stringify(link)}`)), ["é.html", html]);
  }),
);

drive("the console uploads picked files once, and links to a download", async (page) => {
  await page.goto(`${FILES_REPLICA}/console#count_lines`);
  await useToken(page, FILES_KEY);
  const calls = requestsOf(page, "tools/call");
  await page.getByText("file · at most 20 MB · text/csv").waitFor();
  await field(page, "Choose a file").setInputFiles(picked("a.pdf", "%PDF"));
  assert.match(await call(page, "Failed"), /must be one of these/);
  await field(page, "Choose a file").setInputFiles(picked("prices.csv", TABLE));
  assert.match(await call(page), /prices\.csv has 700000 lines/);
  const again = page.waitForResponse((response) => response.request().headers()["mcp-name"] === "count_lines");
  await page.locator("button.call").click();
  await again;
  await ended(page, "OK");
  assert.deepEqual(calls.map(({ name }) => name), ["create_upload", "create_upload", "count_lines", "count_lines"]);
  await snap(page, "console-upload");

  await page.locator('nav a[data-key="join_files"]').click();
  for (const text of ["one,", "two"]) {
    await button(page, "Add to parts").click();
    await field(page, "Choose a file").last().setInputFiles(picked("part.txt", text));
  }
  await field(page, "name").fill("whole.txt");
  await call(page);
  await snap(page, "console-download");
  const link = page.getByRole("link", { name: "Download whole.txt" });
  assert.deepEqual(await saved(page, () => link.click()), ["whole.txt", "one,two"]);
});
