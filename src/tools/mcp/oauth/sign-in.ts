import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer, type Server } from "node:http";
import type { AddressInfo } from "node:net";
import { auth, type OAuthClientProvider } from "@modelcontextprotocol/client";
import type { Env } from "../../../base/environment.js";
import { type OAuthGrant, readSignIn, signInFile, writeSignIn } from "../../../base/sign-ins.js";
import { oauthFetch } from "../fetch.js";
import { withLock } from "./lock.js";

const WAIT_MINUTES = 10;

/**
 * Signs the owner in to an MCP server through their browser, and stores the tokens. A failure leaves an earlier sign-in
 * as it was.
 * @param show Gives the owner the address to open.
 */
export async function signIn(serverUrl: string, env: Env, show: (address: string) => void): Promise<void> {
  const file = signInFile(env, serverUrl);
  const { scope, resourceMetadataUrl: metadataAt } = readSignIn(file).challenge ?? {};
  const resourceMetadataUrl = metadataAt ? new URL(metadataAt) : undefined;
  const options = { serverUrl, scope, resourceMetadataUrl, fetchFn: oauthFetch(env) };

  const listener = createServer();
  await once(listener.listen(0, "127.0.0.1"), "listening");
  try {
    const state = randomUUID();
    const redirectUrl = `http://127.0.0.1:${(listener.address() as AddressInfo).port}/callback`;
    const { provider, grant } = providerInMemory(redirectUrl, state, show);
    await auth(provider, options);
    const answer = await browserReturns(listener, state);
    const authorizationCode = answer.get("code");
    if (!authorizationCode) throw new Error("the authorization server did not grant access");
    await auth(provider, { ...options, authorizationCode, iss: answer.get("iss") ?? undefined });

    const { tokens, client, discovery } = grant;
    if (!tokens || !client || !discovery) throw new Error("the authorization server gave no tokens");
    // A server need not repeat the scope when it grants all that was asked for.
    await withLock(file, () => writeSignIn(file, { grant: { tokens: { scope, ...tokens }, client, discovery } }));
  } finally {
    listener.close().closeAllConnections();
  }
}

/** The provider starts empty, so each sign-in registers anew. An older registration would name another port. */
function providerInMemory(redirectUrl: string, state: string, show: (address: string) => void) {
  const grant: Partial<OAuthGrant> = {};
  let codeVerifier = "";
  const provider: OAuthClientProvider = {
    redirectUrl,
    clientMetadata: {
      client_name: "Longhaul",
      redirect_uris: [redirectUrl],
      grant_types: ["authorization_code", "refresh_token"],
      response_types: ["code"],
      token_endpoint_auth_method: "none",
    },
    state: () => state,
    redirectToAuthorization: (address) => void show(address.href),
    tokens: () => grant.tokens,
    saveTokens: (tokens) => void Object.assign(grant, { tokens }),
    clientInformation: () => grant.client,
    saveClientInformation: (client) => void Object.assign(grant, { client }),
    discoveryState: () => grant.discovery,
    saveDiscoveryState: (discovery) => void Object.assign(grant, { discovery }),
    codeVerifier: () => codeVerifier,
    saveCodeVerifier(verifier) {
      codeVerifier = verifier;
    },
  };
  return { provider, grant };
}

/** Waits for the browser's redirect and returns its query. A request without this sign-in's `state` is rejected. */
function browserReturns(listener: Server, state: string): Promise<URLSearchParams> {
  return new Promise((resolve, reject) => {
    const giveUp = () => reject(new Error(`nobody signed in within ${WAIT_MINUTES} minutes`));
    setTimeout(giveUp, WAIT_MINUTES * 60_000).unref();
    listener.on("request", (request, response) => {
      const query = new URLSearchParams(request.url?.replace(/^[^?]*/, ""));
      if (query.get("state") !== state) return void response.writeHead(404).end();
      response.once("close", () => resolve(query));
      response
        .writeHead(200, { "content-type": "text/plain" })
        .end("You can close this page and return to Longhaul.\n");
    });
  });
}
