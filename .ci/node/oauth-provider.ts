// An authorization server that registers any client, and issues access tokens for any resource.
//
//   node oauth-provider.ts ISSUER jwt|opaque

import { generateKeyPairSync } from "node:crypto";
import Provider from "oidc-provider";

const issuer = process.argv[2];
const accessTokenFormat = process.argv[3] === "opaque" ? "opaque" : "jwt";
const scopes = ["lens:write"];
const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });

const provider = new Provider(issuer, {
  jwks: { keys: [privateKey.export({ format: "jwk" })] },
  scopes: ["openid", "offline_access", ...scopes],
  clients: [{ client_id: "mcp-server", client_secret: "a secret: with+signs", grant_types: [], response_types: [] }],
  features: {
    introspection: { enabled: true },
    registration: { enabled: true },
    resourceIndicators: {
      getResourceServerInfo: (_context, resource) => ({
        scope: scopes.join(" "),
        audience: resource,
        accessTokenFormat,
      }),
    },
  },
});
provider.listen(Number(new URL(issuer).port), "127.0.0.1");
