// Watching an event.

import assert from "node:assert/strict";
import { button, call, drive, ended, field, open, snap } from "./page.ts";
import { serve, shared } from "./servers.ts";

const orders = shared(() => serve("examples/events", () => ({ MCP_STORE_URL: "memory:" })));

drive("an event is watched with its arguments, while a tool emits it", async (page) => {
  await open(page, "event:order.shipped", orders);
  await field(page, "region").fill("eu");
  await button(page, "Watch").click();
  await ended(page, "Watching");

  await page.getByRole("link", { name: "ship_orders" }).click();
  for (const [first, region] of [["41", "us"], ["42", "eu"]]) {
    await field(page, "first").fill(first);
    await field(page, "region").fill(region);
    await call(page);
  }
  await page.getByRole("link", { name: "order.shipped" }).click();
  await page.getByRole("log").getByText("42", { exact: true }).waitFor();
  await snap(page, "events");
  await button(page, "Cancel").click();
  await ended(page, "Stopped");
  assert.deepEqual((await page.locator(".events pre").allTextContents()).map((text) => JSON.parse(text)), [{ id: 42, region: "eu" }]);
});
