import { computeScopeUnion, OAuthError, OAuthErrorCode, refreshAuthorization } from "@modelcontextprotocol/client";
import type { Env } from "../../../base/environment.js";
import { type Challenge, readSignIn, writeSignIn } from "../../../base/sign-ins.js";
import { oauthFetch } from "../fetch.js";
import { withLock } from "./lock.js";

/* Renews tokens and records sign-in challenges during a run, when nobody is there to sign in. */

/** The authorization server is down or busy. The sign-in may still be good, and the MCP server has not acted. */
export class RenewalFailed extends Error {}

const PASSING_FAILURES: string[] = [
  OAuthErrorCode.ServerError,
  OAuthErrorCode.TemporarilyUnavailable,
  OAuthErrorCode.TooManyRequests,
];

/**
 * Returns an access token to replace a refused one, or undefined if the owner must sign in again. Renewals are
 * serialized, because a server may revoke the whole sign-in when a refresh token is used twice.
 */
export function renewTokens(file: string, refused: string, env: Env): Promise<string | undefined> {
  return withLock(file, async () => {
    const { grant, challenge } = readSignIn(file);
    if (grant?.tokens.access_token !== refused) return grant?.tokens.access_token;
    const { tokens, client, discovery } = grant;
    if (!tokens.refresh_token) return undefined;
    try {
      const renewed = await refreshAuthorization(discovery.authorizationServerUrl, {
        metadata: discovery.authorizationServerMetadata,
        resource: discovery.resourceMetadata?.resource,
        clientInformation: client,
        refreshToken: tokens.refresh_token,
        fetchFn: oauthFetch(env),
      });
      writeSignIn(file, { grant: { ...grant, tokens: { scope: tokens.scope, ...renewed } }, challenge });
      return renewed.access_token;
    } catch (error) {
      if (error instanceof OAuthError && !PASSING_FAILURES.includes(error.code)) return undefined;
      // The error's message is left out, as it may quote a reply that holds new tokens.
      throw new RenewalFailed(`its sign-in could not be renewed at ${discovery.authorizationServerUrl}`);
    }
  });
}

/** Records the scope that the server asked for. The next sign-in requests it, along with all earlier scopes. */
export function noteChallenge(file: string, { scope, resourceMetadataUrl }: Challenge): Promise<void> {
  return withLock(file, () => {
    const { grant, challenge } = readSignIn(file);
    const wanted = computeScopeUnion(grant?.tokens.scope, challenge?.scope, scope);
    writeSignIn(file, { grant, challenge: { scope: wanted, resourceMetadataUrl } });
  });
}
