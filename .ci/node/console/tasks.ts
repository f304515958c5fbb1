// Tasks: start, leave, come back, answer and cancel.

import assert from "node:assert/strict";
import { button, call, drive, ended, field, open, requestsOf, snap } from "./page.ts";
import { conformance } from "./servers.ts";

drive("a task goes on while the page is away, and ends when it is cancelled", async (page) => {
  await open(page, "slow_compute", conformance);
  await field(page, "seconds").fill("600");
  const [task] = /Task \S+$/.exec(await call(page, "Task running")) ?? [];
  await snap(page, "task");
  await page.keyboard.press("Escape");
  await page.getByRole("link", { name: "greet", exact: true }).click();
  await page.getByRole("link", { name: "slow_compute running" }).waitFor();

  await page.goto("about:blank");
  await open(page, "slow_compute", conformance);
  assert.ok(task && (await ended(page, "Task running")).endsWith(task));
  const cancellations = requestsOf(page, "tasks/cancel");
  await button(page, "Cancel").click();
  await ended(page, "Cancelled");
  assert.equal(cancellations.length, 1);
});

drive("a task's question and its result wait for a later visit", async (page) => {
  await open(page, "confirm_delete", conformance);
  await field(page, "filename").fill("notes.txt");
  await call(page, "Waiting for you");
  await page.reload();
  await field(page, "confirm").selectOption("true");
  await snap(page, "task-question");
  await button(page, "Answer").click();
  const result = await ended(page, "OK");
  assert.match(result, /notes\.txt/);
  await page.reload();
  assert.equal(await ended(page, "OK"), result);
});

drive("a task outlasts a lost connection, and its failure is shown", async (page) => {
  await open(page, "failing_job", conformance);
  await page.route("**/mcp", (route) => (route.request().headers()["mcp-method"] === "tasks/get" ? route.abort() : route.fallback()));
  await call(page, "Task running");
  await page.getByText("Trying again.").waitFor();
  await page.unroute("**/mcp");
  await ended(page, "Tool error");
});
