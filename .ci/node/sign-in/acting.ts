// Tools reach an API with their caller's own token, and with nobody else's.

import assert from "node:assert/strict";
import { button, drive, snap } from "../console/page.ts";
import { logIn } from "./browser.ts";
import type { User } from "./provider.ts";
import { sendNote, signIn } from "./session.ts";
import { SITES, withGitHub } from "./sites.ts";

for (const [name, start] of SITES) {
  drive(`two users of ${name} reach the API with their own tokens`, async (page) => {
    const { url, provider, requests } = await start();
    const ada = await signIn(page, url, "ada");
    await page.context().clearCookies();
    const bob = await signIn(page, url, "bob", { versionNegotiation: { mode: "legacy" } });

    requests.length = 0;
    const users = Object.entries({ ada, bob });
    const calls = Array.from({ length: 10 }, () => users.map(([user, { client }]) => sendNote(client, provider.service, user)));
    await Promise.all(calls.flat());
    assert.equal(requests.length, 20);
    // Only the provider's own tokens have an owner, so no client's token has gone there either.
    for (const { note, token } of requests) assert.equal(await provider.ownerOf(token), note);
    for (const [, { client, session }] of users) {
      assert.ok(requests.every(({ token }) => !JSON.stringify(session.tokens()).includes(token)));
      await client.close();
    }
  });
}

drive("a user connects another account, and its link does nothing for somebody else", async (page) => {
  const { url, calendar, requests } = await withGitHub();
  const bob = await signIn(page, url, "bob");
  await page.context().clearCookies();
  const { client } = await signIn(page, url, "ada", { capabilities: { elicitation: { url: {} } } });

  async function follow(link: string, user: User): Promise<void> {
    await page.context().clearCookies();
    await page.goto(link);
    await snap(page, "connect");
    await button(page, "Connect").click();
    await logIn(page, user);
  }
  client.setRequestHandler("elicitation/create", async ({ params }) => {
    assert.ok(params.mode === "url");
    await follow(params.url, "bob");
    await page.getByRole("heading", { name: "This link is for somebody else" }).waitFor();

    await follow(params.url, "ada");
    await page.waitForURL(`${calendar.url}/**`);
    await logIn(page, "ada");
    await page.getByRole("heading", { name: "Connected", exact: true }).waitFor();
    await snap(page, "connected");
    return { action: "accept" };
  });
  requests.length = 0;
  await sendNote(client, "calendar");
  const unconnected = await bob.client.callTool({ name: "send_note", arguments: { service: "calendar", note: "" } });
  assert.match(JSON.stringify(unconnected.content), /\/oauth\/connect/);
  assert.deepEqual(await Promise.all(requests.map(({ token }) => calendar.ownerOf(token))), ["ada"]);
  await Promise.all([client.close(), bob.client.close()]);
});
