// Finding a tool.

import assert from "node:assert/strict";
import { button, call, drive, ended, field, focused, listed, open, rewrite, snap } from "./page.ts";
import { conformance, workbench } from "./servers.ts";

drive("tools are filtered by words and domain, and show their state", async (page) => {
  await open(page, "use_key");
  await page.getByRole("link", { name: "old_echo deprecated" }).waitFor();
  await page.getByRole("link", { name: "use_key disabled" }).waitFor();
  assert.match(await call(page, "Tool error"), /LAB_KEY/);
  await snap(page, "disabled");

  await field(page, "Filter").fill("COUNT_");
  assert.deepEqual(await listed(page), ["count_numbers", "count_waiters"]);
  await field(page, "Domain").selectOption("showcase");
  assert.deepEqual(await listed(page), ["count_waiters"]);
});

drive("the keyboard alone finds and calls a tool", async (page) => {
  await open(page, "use_key");
  await page.keyboard.type("/returns its");
  for (const key of ["ArrowDown", "Enter"]) await page.keyboard.press(key);
  await page.locator("h2:focus", { hasText: "echo_text" }).waitFor();
  for (const key of ["Tab", "Tab", "Tab"]) await page.keyboard.press(key);
  await page.keyboard.type("a/b");
  await page.keyboard.press("Control+Enter");
  assert.equal(await ended(page, "OK"), "a/b");
});

drive("the exact name wins in the filter, and / selects the old filter", async (page) => {
  await open(page, "create_lens", workbench);
  for (const name of ["run_lens", "submit_workflow_step"]) {
    await page.keyboard.type(`/${name}`);
    assert.equal(await field(page, "Filter").inputValue(), name);
    assert.ok((await listed(page)).length > 1);
    await page.keyboard.press("Enter");
    await focused(page.getByRole("heading", { name, exact: true }));
  }
});

drive("of 5,000 tools the page holds a few hundred, and finds any", async (page) => {
  await rewrite(page, "tools/list", ({ tools }: { tools: { name: string }[] }) => {
    const model = tools.find(({ name }) => name === "describe_parcel");
    tools.push(...Array.from({ length: 5000 }, (_, index) => ({ ...model, name: `get_report_${index}` })));
  });
  await open(page, "get_report_999");
  assert.equal((await listed(page)).length, 201);
  await page.getByRole("button", { name: "Show more" }).click();
  assert.equal((await listed(page)).length, 401);
  await snap(page, "many");
  await field(page, "Filter").fill("report_4321");
  assert.deepEqual(await listed(page), ["get_report_4321"]);
  await page.keyboard.press("Enter");
  await focused(page.getByRole("heading", { name: "get_report_4321" }));
  await button(page, "Call").waitFor();
});

drive("the list follows the server's changes, and leaves the form alone", async (page) => {
  await open(page, "prompt:test_prompt_with_arguments", conformance);
  const other = await page.context().newPage();
  await open(other, "test_trigger_tool_change", conformance);
  await field(page, "arg1").fill("half-typ");
  for (const state of ["attached", "detached"] as const) {
    await call(other);
    await page.getByRole("link", { name: "test_passing_tool" }).waitFor({ state });
  }
  await focused(field(page, "arg1"));
  assert.equal(await field(page, "arg1").inputValue(), "half-typ");
});
