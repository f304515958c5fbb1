// API keys and OAuth tokens.

import assert from "node:assert/strict";
import { generateKeyPairSync, sign } from "node:crypto";
import { call, drive, field, focused, listed, replay, snap, useToken, warning } from "./page.ts";
import { ANN, BOB, forward, guardedFixture, listen, serve } from "./servers.ts";

drive("with no key or a wrong one, it points to the Token box", async (page) => {
  await page.goto(`${await guardedFixture()}/console`);
  await warning(page, /needs a token.*Token box.*only the secret/);
  await focused(field(page, "Token"));
  assert.doesNotMatch((await page.getByRole("alert").textContent()) ?? "", /Authorization/);
  await snap(page, "no-token");

  await field(page, "Token").fill(`ann:${ANN}`);
  await page.getByRole("button", { name: "Reload" }).click();
  await warning(page, /did not take this token.*Token box.*only the secret/);
  await focused(field(page, "Token"));
  assert.deepEqual(await listed(page), []);
});

drive("another key clears the results, in sight or not, and keeps what was typed", async (page) => {
  const url = await guardedFixture();
  await page.goto(`${url}/console#show_markup`);
  await useToken(page, ANN);
  await field(page, "markup").fill("for Ann");
  await call(page);
  await page.getByRole("link", { name: "echo_text" }).click();
  await field(page, "text").fill("for Ann");
  await call(page);

  await field(page, "Token").fill(BOB);
  await field(page, "text").click();
  for (const [tool, argument] of [["echo_text", "text"], ["show_markup", "markup"]]) {
    await page.getByRole("link", { name: tool }).click();
    assert.equal(await field(page, argument).inputValue(), "for Ann");
    assert.doesNotMatch((await page.locator("main").textContent()) ?? "", /for Ann/);
  }
});

drive("behind a proxy's prefix it takes a token, and keeps it nowhere", async (page) => {
  const [prefix, url] = ["/team/rack", await guardedFixture()];
  const proxy = await listen((incoming, outgoing) => {
    if (incoming.url?.startsWith(`${prefix}/`)) forward(url + incoming.url.slice(prefix.length), incoming, outgoing);
    else outgoing.writeHead(404).end();
  });
  for (const path of ["/console", "/console/"]) {
    await page.goto(`${proxy.url}${prefix}${path}#echo_text`);
    await useToken(page, ANN);
    await field(page, "text").fill("through the proxy");
    assert.equal(await call(page), "through the proxy");
    await page.getByText("Set MCP_TOKEN to your token").waitFor();
    assert.match(await replay(page), /through the proxy/);
    assert.equal(await page.evaluate(() => localStorage.length + sessionStorage.length + document.cookie.length), 0);
    assert.ok(!page.url().includes(ANN));
  }
  await page.reload();
  assert.equal(await field(page, "Token").inputValue(), "");
});

drive("an OAuth token works whether it is for one domain or for all", async (page) => {
  const { publicKey, privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
  const issuer = await listen(({ url }, response) => {
    const keys = [{ ...publicKey.export({ format: "jwk" }), kid: "one", alg: "RS256", use: "sig" }];
    const document = url === "/keys" ? { keys } : { issuer: issuer.url, jwks_uri: `${issuer.url}/keys` };
    response.setHeader("Content-Type", "application/json").end(JSON.stringify(document));
  });
  const url = await serve("toolrack-server --domains basics,lens", (url) => ({
    MCP_PUBLIC_URL: url,
    MCP_OAUTH_ISSUER: issuer.url,
    WORKBENCH_DATABASE_URL: "sqlite://workbench.db",
  }));
  const tokenFor = (route: string, seconds: number): string => {
    const claims = { iss: issuer.url, sub: "ada", aud: url + route, scope: "lens:write", exp: Math.floor(Date.now() / 1000) + seconds };
    const parts = [{ alg: "RS256", typ: "at+jwt", kid: "one" }, claims];
    const signed = parts.map((part) => Buffer.from(JSON.stringify(part)).toString("base64url")).join(".");
    return `${signed}.${sign("sha256", Buffer.from(signed), privateKey).toString("base64url")}`;
  };

  await page.goto(`${url}/console#create_lens`);
  await useToken(page, tokenFor("/mcp", -3600));
  await warning(page, /expired/);
  for (const route of ["/lens/mcp", "/mcp"]) {
    await useToken(page, `Bearer ${tokenFor(route, 3600)}`);
    await page.getByRole("link", { name: "create_lens" }).waitFor();
    assert.equal((await listed(page)).includes("add_numbers"), route === "/mcp");
    await field(page, "title").fill(`Through ${route}`);
    await field(page, "template_body").fill("Answer in plain words, and keep the answer as short as you can.");
    assert.ok((await call(page)).includes(`Through ${route}`));
  }
});
