// Questions from the server.

import assert from "node:assert/strict";
import { button, call, drive, ended, field, focused, open, replay, requestsOf, rewrite, snap, warning } from "./page.ts";
import { listen } from "./servers.ts";

drive("a tool's question is answered, declined or cancelled, and the focus stays near", async (page) => {
  await open(page, "redirect_parcel");
  await button(page, "Call").click();
  await field(page, "city").fill("Lima");
  await snap(page, "question");
  await button(page, "Answer").click();
  assert.equal(await ended(page, "OK"), "Sent to Lima.");
  assert.match(await replay(page), /Sent to Lima\./);

  await button(page, "Call").click();
  await button(page, "Decline").click();
  assert.equal(await ended(page, "OK"), "Left where it is.");

  await button(page, "Call").click();
  await field(page, "city").press("Escape");
  await ended(page, "Cancelled");
  await focused(page.getByRole("heading", { name: "Result" }));
});

drive("an answer that breaks a rule names its field, and keeps its values", async (page) => {
  await open(page, "book_flight");
  const sent = requestsOf(page, "tools/call");
  await call(page, "Waiting for you");
  await field(page, "bags").fill("12");
  await button(page, "Answer").click();
  await warning(page, "name is required.");
  await focused(field(page, "name"));
  await page.keyboard.type("Ada");
  await button(page, "Answer").click();
  await warning(page, "bags must be 1 to 9.");
  await snap(page, "question-mistake");
  assert.equal(sent.length, 1);
  await field(page, "bags").fill("2");
  await page.keyboard.press("Enter");
  assert.match(await ended(page, "OK"), /name: "Ada", bags: 2/);
});

interface Asking {
  inputRequests?: Record<string, { params: { url: string; requestedSchema: { properties: Record<string, object> } } }>;
}

drive("an answer that only the server can refuse comes back filled in", async (page) => {
  await rewrite(page, "tools/call", ({ inputRequests = {} }: Asking) => {
    for (const { params } of Object.values(inputRequests)) params.requestedSchema.properties.bags = { type: "integer" };
  });
  await open(page, "book_flight");
  await call(page, "Waiting for you");
  await field(page, "name").fill("Ada");
  await field(page, "bags").fill("12");
  await button(page, "Answer").click();
  await warning(page, "did not take this answer");
  assert.equal(await field(page, "name").inputValue(), "Ada");
  assert.equal(await field(page, "bags").inputValue(), "12");
});

drive("a page that a tool asks for opens only on a click, and only if it is a web page", async (page) => {
  const site = await listen((_, response) => response.end("Logged in."));
  let url = `${site.url}/link`;
  await rewrite(page, "tools/call", ({ inputRequests = {} }: Asking) => {
    for (const { params } of Object.values(inputRequests)) params.url = url;
  });
  await open(page, "link_account");
  assert.ok((await call(page, "Waiting for you")).includes(url));
  await snap(page, "question-url");
  assert.equal(page.context().pages().length, 1);
  const opened = page.context().waitForEvent("page");
  await page.getByRole("link", { name: `Open ${new URL(url).host}` }).click();
  await (await opened).getByText("Logged in.").waitFor();
  assert.equal(await (await opened).evaluate(() => window.opener), null);
  assert.match(await ended(page, "OK"), /Accepted/);

  url = "javascript:document.title='broken'";
  assert.match(await call(page, "Waiting for you"), /not a web address/);
  assert.equal(await page.locator(".question a").count(), 0);
  await button(page, "Decline").click();
  assert.match(await ended(page, "OK"), /Declined/);
});
