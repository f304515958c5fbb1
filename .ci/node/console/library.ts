// Prompts, resources and the completion of their arguments.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { button, call, drive, ended, field, focused, listed, open, replay, snap, warning } from "./page.ts";

drive("a prompt is filled in with the server's suggestions, and shows its messages", async (page) => {
  await open(page, "prompt:draft_letter");
  await field(page, "to").fill("Ada");
  await field(page, "tone").fill("f");
  await button(page, "friendly").waitFor();
  for (const key of ["ArrowDown", "ArrowDown", "Enter"]) await page.keyboard.press(key);
  await focused(field(page, "tone"));
  assert.equal(await call(page), "userAda Some(Friendly) 1 Regards None");
  assert.match(await replay(page), /Ada Some/);
  await snap(page, "prompt");

  await field(page, "to").fill("nobody");
  assert.match(await call(page, "Refused"), /No such person/);
  await field(page, "Filter").fill("prompt motto");
  assert.deepEqual(await listed(page), ["recite_motto"]);
});

drive("a resource is read as text, as bytes, or after a question", async (page) => {
  await open(page, "resource:desk://motto");
  assert.equal(await call(page), "desk://motto · text/markdown# Tidy");

  await open(page, "resource:desk://stamp");
  await call(page);
  const download = page.waitForEvent("download");
  await page.getByRole("link", { name: "Save 2 bytes" }).click();
  assert.equal(readFileSync(await (await download).path(), "hex"), "00ff");

  await open(page, "resource:desk://diary");
  await call(page, "Waiting for you");
  await field(page, "confirm").selectOption("true");
  await button(page, "Answer").click();
  assert.match(await ended(page, "OK"), /Dear diary/);
});

drive("a template's variables are completed in context, and encoded", async (page) => {
  await open(page, "resource:desk://drawers/{drawer}/{sheet}");
  await field(page, "sheet").focus();
  await page.getByText("and 138 more").waitFor();
  await button(page, "Read").click();
  await warning(page, "drawer is required.");
  await page.keyboard.type("top");
  await field(page, "sheet").fill("1");
  await button(page, "2").waitFor({ state: "detached" });
  assert.deepEqual(await page.locator(".suggestions button").allTextContents(), ["1", "10", "11", "12"]);
  await button(page, "11").click();
  assert.match(await call(page), /"top",\s*11/);
  await snap(page, "resource");

  await field(page, "drawer").fill("a/b ü?");
  assert.match(await call(page), /"a\/b ü\?"/);
  await open(page, "resource:desk://drawers/{+path}");
  await field(page, "path").fill("a/b/c 100%");
  assert.match(await call(page), /clutter at a\/b\/c 100%$/);
});
