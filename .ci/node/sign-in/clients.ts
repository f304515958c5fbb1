// Each official client signs in, in both ways, at both providers.

import assert from "node:assert/strict";
import { drive } from "../console/page.ts";
import { consent, runSigningIn } from "./browser.ts";
import { CLIENT_NAME, sendNote, signIn } from "./session.ts";
import { documents, SITES } from "./sites.ts";

for (const [name, start] of SITES) {
  for (const way of ["registration", "metadata document"]) {
    const documentOf = async (client: string): Promise<string | undefined> =>
      way === "registration" ? undefined : `${await documents()}/${client}.json`;

    drive(`TypeScript signs in at ${name} by ${way}, and refreshes`, async (page) => {
      const [{ url, provider }, document] = [await start(), await documentOf("typescript")];
      const { client, session } = await signIn(page, url, "ada", { document });
      assert.equal(session.clientInformation()?.client_id === document, way !== "registration");
      assert.deepEqual((await client.listTools()).tools.map((tool) => tool.name), ["send_note"]);
      assert.equal(await sendNote(client, provider.service), provider.callerOf("ada"));

      const tokens = session.tokens();
      assert.ok(tokens?.refresh_token);
      session.saveTokens({ ...tokens, access_token: "lost" });
      assert.equal(await sendNote(client, provider.service), provider.callerOf("ada"));
      assert.notEqual(session.tokens()?.refresh_token, tokens.refresh_token);
      await client.close();
    });

    drive(`Python signs in at ${name} by ${way}`, async (page) => {
      const [{ url, provider }, document] = [await start(), await documentOf("python")];
      const command = ["python", ".ci/python/sign_in.py", `${url}/mcp`, provider.service, ...(document ? [document] : [])];
      const printed = await runSigningIn(command, (link) => consent(page, link, document ? "Documented client" : CLIENT_NAME, "bob"));
      assert.deepEqual(printed, [provider.callerOf("bob")]);
    });
  }
}
