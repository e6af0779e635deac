// node oidc_provider.cjs PORT REDIRECT_URI ACCOUNTS_FILE: the certified oidc-provider, with its own development pages.
// Any password signs in the subject that is typed. Its claims are read from the file each time.
const { readFileSync } = require("node:fs");
const { pathToFileURL } = require("node:url");

const [port, redirect, accounts] = process.argv.slice(2);
import(pathToFileURL(require.resolve("oidc-provider"))).then(({ default: Provider }) => {
  const provider = new Provider(`http://localhost:${port}`, {
    clients: [{ client_id: "nodefit", client_secret: "$client-secret", redirect_uris: [redirect] }],
    claims: { openid: ["sub"], profile: ["preferred_username", "groups"], email: ["email", "email_verified"] },
    cookies: { keys: ["only-for-tests"] },
    findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub, ...JSON.parse(readFileSync(accounts))[sub] }) }),
  });
  provider.listen(port, "127.0.0.1", () => console.log("The provider listens"));
});
