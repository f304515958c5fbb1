// The pages of consent and refusal, on a phone.

import assert from "node:assert/strict";
import type { Page } from "playwright-core";
import { button, drive, field, NARROW, snap } from "../console/page.ts";
import { consent } from "./browser.ts";
import { begin, CLIENT_NAME, signIn } from "./session.ts";
import { documents, SITES, withGitHub } from "./sites.ts";

async function assertFitsAPhone(page: Page, name: string): Promise<void> {
  await page.setViewportSize({ ...NARROW, width: 320 });
  await snap(page, name);
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 320);
  assert.equal(await page.locator("html[lang] main h1").count(), 1);
  assert.ok(await page.title());
  for (const control of await page.locator("button, a").all()) assert.ok(((await control.boundingBox())?.height ?? 0) >= 44);
}

drive("the consent page says who asks for what, and Deny tells the client", async (page) => {
  const { link, answer } = await begin((await withGitHub()).url, { document: `${await documents()}/pages.json` });
  await page.goto(link);
  const shown = await page.getByRole("main").innerText();
  for (const text of ["Documented client", "127.0.0.1", "diary:write", "read:org"]) assert.ok(shown.includes(text), shown);
  await assertFitsAPhone(page, "consent");
  await page.emulateMedia({ colorScheme: "dark" });
  await snap(page, "consent-dark");

  await button(page, "Deny").press("Enter");
  const query = await answer(page);
  assert.deepEqual([query.get("error"), query.get("code")], ["access_denied", null]);
});

drive("a client's name stays text, however long it is", async (page) => {
  const name = `<b>"Bold"</b>${"W".repeat(60)}`;
  await page.goto((await begin((await withGitHub()).url, { name })).link);
  assert.ok((await page.getByRole("main").innerText()).includes(name));
  await assertFitsAPhone(page, "consent-long-name");
});

drive("a new client needs consent, though the provider would show no page", async (page) => {
  const { url } = await withGitHub();
  await (await signIn(page, url, "ada")).client.close();
  const { link, answer } = await begin(url);
  await page.goto(link);
  await button(page, "Allow").click();
  assert.ok((await answer(page)).get("code"));
});

drive("a sign-in that goes on in another browser gives no code", async (page) => {
  const { url } = await withGitHub();
  await page.goto((await begin(url)).link);
  await button(page, "Allow").click();
  await field(page, "Login").fill("ada");
  await page.context().clearCookies();
  await button(page, "Log in").click();
  await page.waitForURL(`${url}/oauth/callback?*`);
  await assertFitsAPhone(page, "other-browser");
});

for (const [name, start] of SITES) {
  drive(`somebody at ${name} whom no rule admits is told so`, async (page) => {
    await consent(page, (await begin((await start()).url)).link, CLIENT_NAME, "eve");
    await page.getByRole("heading", { name: "You are not allowed to use this server" }).waitFor();
    await assertFitsAPhone(page, `refused-${name}`);
  });
}
