import { randomUUID } from "node:crypto";
import { DemoInMemoryAuthProvider } from "@modelcontextprotocol/sdk/examples/server/demoInMemoryOAuthProvider.js";
import { InvalidGrantError, InvalidTokenError, ServerError } from "@modelcontextprotocol/sdk/server/auth/errors.js";
import { requireBearerAuth } from "@modelcontextprotocol/sdk/server/auth/middleware/bearerAuth.js";
import { mcpAuthRouter } from "@modelcontextprotocol/sdk/server/auth/router.js";
import { createMcpExpressApp } from "@modelcontextprotocol/sdk/server/express.js";
import { mcpListener, READ_ONLY, says } from "./mcp.js";
import { serving } from "./web.js";

/** The SDK's example of an authorization server, with refresh tokens that work once. Its user consents to everything. */
class Authority extends DemoInMemoryAuthProvider {
  secrets = [];
  refreshTokens = new Map();
  renewals = 0;
  failingRenewals = 0;

  async exchangeAuthorizationCode(...args) {
    const { access_token } = await super.exchangeAuthorizationCode(...args);
    return this.#issue(this.tokens.get(access_token));
  }

  async exchangeRefreshToken(_client, refreshToken, _scopes, resource) {
    this.renewals++;
    if (this.failingRenewals-- > 0) throw new ServerError("Try later.");
    const granted = this.refreshTokens.get(refreshToken);
    if (!granted || String(granted.resource) !== String(resource)) throw new InvalidGrantError("Unknown token.");
    this.refreshTokens.delete(refreshToken);
    return this.#issue(granted);
  }

  verifyAccessToken(token) {
    return super.verifyAccessToken(token).catch(() => Promise.reject(new InvalidTokenError("Unknown token.")));
  }

  expire() {
    this.tokens.clear();
  }

  revoke() {
    this.expire();
    this.refreshTokens.clear();
  }

  #issue(granted) {
    const [access_token, refresh_token] = [randomUUID(), randomUUID()];
    this.tokens.set(access_token, granted);
    this.refreshTokens.set(refresh_token, granted);
    this.secrets.push(access_token, refresh_token);
    return { access_token, refresh_token, token_type: "bearer", scope: granted.scopes.join(" ") };
  }
}

/**
 * An MCP server behind OAuth, with its authorization server on another port. `whoami` repeats the caller's token.
 * @param scopeToPay The scope that a call of `pay` needs. Everything else needs `read`.
 */
export async function protectedServer({ scopeToPay = "read", ...options } = {}) {
  const authority = new Authority();
  const payments = [];
  const issuerHeaders = [];
  const [issuerApp, serverApp] = [createMcpExpressApp(), createMcpExpressApp()];
  const issuer = await serving({
    "*": (response, request) => issuerHeaders.push(request.headers) && issuerApp(request, response),
  });
  const server = await serving({ "*": (response, request) => serverApp(request, response) });
  const url = `${server.url}/mcp`;
  const issuerUrl = new URL(issuer.url);
  const resourceMetadataUrl = `${server.url}/about`;

  let token = "";
  const listener = mcpListener((mcp) => {
    mcp.registerTool("whoami", READ_ONLY, () => says(`You sent ${token}`));
    mcp.registerTool("pay", {}, () => payments.push("paid") && says("Paid."));
  }, options);
  issuerApp.use(mcpAuthRouter({ provider: authority, issuerUrl }));
  serverApp.get("/about", (_, response) => response.json({ resource: url, authorization_servers: [issuerUrl] }));
  serverApp.all("/mcp", (request, response) => {
    const requiredScopes = [request.body?.params?.name === "pay" ? scopeToPay : "read"];
    return requireBearerAuth({ verifier: authority, requiredScopes, resourceMetadataUrl })(request, response, () => {
      token = request.auth.token;
      // Express has read the body, and the listener takes it from here.
      if (request.body) request.rawBody = Buffer.from(JSON.stringify(request.body));
      listener(request, response);
    });
  });
  return { url, authority, payments, issuerHeaders };
}
