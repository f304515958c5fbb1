// Calling a tool, and reading its result.

import assert from "node:assert/strict";
import { button, call, drive, ended, field, open, replay, requestsOf, rewrite, snap, warning } from "./page.ts";
import { conformance } from "./servers.ts";

drive("the form sends what was filled in and no more, and curl repeats it", async (page) => {
  await open(page, "describe_parcel");
  assert.match(await call(page, "Tool error"), /INVALID_ARGUMENTS/);

  const region = " Zürich's \"$HOME\" `id` \\ !x\n";
  await field(page, "id").fill("18446744073709551615");
  await field(page, "region").fill(region);
  await field(page, "speed").selectOption("express");
  const sent = page.waitForRequest((request) => request.method() === "POST");
  const result = await call(page);
  assert.deepEqual(Object.keys((await sent).postDataJSON().params.arguments), ["id", "region", "speed"]);
  assert.match(result, /"id": 18446744073709551615,/);
  assert.equal(JSON.parse(result).region, region);
  assert.match((await page.locator(".time").textContent()) ?? "", /^[\d.]+ m?s$/);
  const replayed = await replay(page);
  assert.match(replayed, /"id":18446744073709551615,/);
  assert.deepEqual(JSON.parse(replayed).result.structuredContent, JSON.parse(result));

  await field(page, "id").fill("7");
  await field(page, "region").fill("north");
  await field(page, "fragile").selectOption("false");
  await field(page, "kilos").fill(".5");
  for (const label of ["gift", "wrong", "urgent"]) {
    await button(page, "Add to labels").click();
    await page.keyboard.type(label);
  }
  await button(page, "Remove labels 2").click();
  await button(page, "Fill in to").click();
  await page.keyboard.type("Oslo");
  await field(page, "extra").fill('{"a": [1]}');
  const expected = {
    id: 7,
    region: "north",
    speed: "express",
    fragile: false,
    kilos: 0.5,
    labels: ["gift", "urgent"],
    to: { city: "Oslo", floor: null },
    extra: { a: [1] },
  };
  assert.deepEqual(JSON.parse(await call(page)), expected);
  await snap(page, "form");

  await button(page, "JSON").click();
  await button(page, "Form").click();
  assert.equal(await field(page, "city").inputValue(), "Oslo");
  await button(page, "Reload").click();
  assert.deepEqual(JSON.parse(await call(page)), expected);

  await field(page, "kilos").fill("1,5");
  await button(page, "Call").click();
  await warning(page, "kilos must be a number");
  await field(page, "kilos").fill("1.5");
  assert.equal(JSON.parse(await call(page)).kilos, 1.5);
});

drive("raw JSON keeps its digits, and is never lost to the form", async (page) => {
  await open(page, "describe_parcel");
  await button(page, "JSON").click();
  const editor = field(page, "Arguments as JSON");
  await editor.fill('{"id": 9007199254740993, "region": "", "speed": "standard"}');
  assert.match(await call(page), /"id": 9007199254740993,/);

  await editor.fill('{"id": 1, "colour": "red"}');
  await button(page, "Form").click();
  assert.match(await editor.inputValue(), /"colour": "red"/);
  await editor.fill("{oops");
  await button(page, "Call").click();
  await warning(page, "not JSON");
});

drive("HTML in descriptions and results stays text, and a picture shows", async (page) => {
  await open(page, "show_markup");
  const markup = '<script>document.title = "broken"</script><img src=x onerror="alert(1)"><b>bold</b>';
  await field(page, "markup").fill(markup);
  assert.equal(await call(page), markup);
  await page.getByText("Returns <b>markup</b> as <img").waitFor();
  await page.getByText("Some <i>markup</i>.").waitFor();
  assert.equal(await page.locator("main :is(script, b, i, img:not([src^='data:']))").count(), 0);
  const width = await page.locator(".result img").evaluate((image: HTMLImageElement) => {
    return image.decode().then(() => image.naturalWidth);
  });
  assert.equal(width, 48);
  await snap(page, "markup");
});

drive("progress shows while a call runs, the list marks it, and cancelling stops the tool", async (page) => {
  await open(page, "wait_halfway");
  await button(page, "Call").click();
  await page.getByText("2 of 4 · half <b>way</b>").waitFor();
  assert.equal(await page.getByRole("progressbar").getAttribute("value"), "0.5");
  assert.equal(await page.locator(".log pre").textContent(), "info: setting <b>out</b>\n");
  await snap(page, "progress");

  await open(page, "count_waiters");
  assert.equal(JSON.parse(await call(page)).result, 1);
  await page.getByRole("link", { name: "wait_halfway running" }).waitFor();
  await open(page, "wait_halfway");
  await button(page, "Cancel").click();
  await ended(page, "Cancelled");
  await open(page, "count_waiters");
  for (let tries = 0; JSON.parse(await call(page)).result !== 0; tries++) assert.ok(tries < 100, "it still runs");
});

drive("it follows the colour scheme and fits a narrow screen", async (page) => {
  await open(page, "describe_parcel");
  await field(page, "id").fill("1");
  await field(page, "region").fill("w".repeat(60));
  await field(page, "speed").selectOption("standard");
  await call(page);
  const background = (): Promise<string> => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const light = await background();
  await page.emulateMedia({ colorScheme: "dark" });
  assert.notEqual(await background(), light);
  await snap(page, "dark");

  await page.setViewportSize({ width: 320, height: 700 });
  for (const selector of ["html", "main"]) {
    assert.ok((await page.locator(selector).evaluate((element) => element.scrollWidth)) <= 320, selector);
  }
  await snap(page, "narrow");
});

drive("a result shows both its picture and its structured content", async (page) => {
  await rewrite(page, "tools/call", (result: object) => Object.assign(result, { structuredContent: { radius: 20 } }));
  await open(page, "show_markup");
  await field(page, "markup").fill("A circle.");
  assert.match(await call(page), /"radius": 20.*A circle/s);
  await page.locator(".result img").waitFor();
});

drive("a new result starts at its top, and a long curl command scrolls", async (page) => {
  await open(page, "echo_text");
  await field(page, "text").fill("line\n".repeat(500));
  await call(page);
  const result = page.locator(".result");
  assert.equal(await result.evaluate((element) => ((element.scrollTop = 900), element.scrollTop)), 900);
  await call(page);
  assert.equal(await result.evaluate((element) => element.scrollTop), 0);
  assert.ok((await page.locator(".curl").evaluate((element) => element.clientHeight)) < 300);
});

drive("an example's button fills in the form or the JSON, and does not call", async (page) => {
  await open(page, "test_narrowed_page", conformance);
  const calls = requestsOf(page, "tools/call");
  assert.equal(await page.locator(".description").textContent(), "Gives a page of teas.");
  await field(page, "offset").fill("1");
  await button(page, "Name the first tea.").click();
  assert.equal(await field(page, "limit").inputValue(), "1");
  await snap(page, "example");
  assert.deepEqual(JSON.parse(await call(page)).items, [{ name: "Sencha" }]);
  const example = { limit: 1, fields: ["name"] };
  assert.deepEqual(calls.map((sent) => sent.arguments), [example]);

  await page.locator(".show-json").click();
  await field(page, "Arguments as JSON").fill("{");
  await button(page, "Name the first tea.").click();
  assert.deepEqual(JSON.parse(await field(page, "Arguments as JSON").inputValue()), example);
});
