// The console's Sign in button.

import assert from "node:assert/strict";
import type { Page } from "playwright-core";
import { button, call, drive, field, focused, snap, warning } from "../console/page.ts";
import { guardedFixture } from "../console/servers.ts";
import { logIn } from "./browser.ts";
import { asOtherSite } from "./provider.ts";
import { withGitHub } from "./sites.ts";

async function pressSignIn(page: Page): Promise<Page> {
  const [popup] = await Promise.all([page.context().waitForEvent("page"), button(page, "Sign in").click()]);
  return popup;
}

/** The window closes itself, which may be before Playwright has seen the end of the click. */
async function lastStep(popup: Page, step: Promise<void>): Promise<void> {
  await step.catch((error) => assert.ok(popup.isClosed(), error));
}

drive("the console signs in, after a refusal too, and stores nothing", async (page) => {
  const { url, provider } = await withGitHub();
  await page.goto(`${url}/console#send_note`);
  await warning(page, /needs a token. Press Sign in/);
  await focused(button(page, "Sign in"));
  await snap(page, "console-signed-out");

  const denied = await pressSignIn(page);
  await lastStep(denied, button(denied, "Deny").click());
  await warning(page, /You are not signed in/);

  const popup = await pressSignIn(page);
  await button(popup, "Allow").click();
  await lastStep(popup, logIn(popup, "ada"));
  await field(page, "service").fill("github");
  await field(page, "note").fill("from the console");
  assert.equal(await call(page), provider.callerOf("ada"));
  await snap(page, "console-signed-in");
  if (!popup.isClosed()) await popup.waitForEvent("close");
  assert.equal(await page.evaluate(() => localStorage.length + sessionStorage.length + document.cookie.length), 0);
  assert.equal(page.url(), `${url}/console#send_note`);
});

drive("under another name the console says where to sign in", async (page) => {
  const { url } = await withGitHub();
  await page.goto(`${asOtherSite(url)}/console`);
  await warning(page, /needs a token/);
  await button(page, "Sign in").click();
  await warning(page, `open the console at ${url}/console`);
});

drive("a server that signs nobody in has no button", async (page) => {
  await page.goto(`${await guardedFixture()}/console`);
  await warning(page, /needs a token. Paste/);
  assert.equal(await button(page, "Sign in").count(), 0);
});
