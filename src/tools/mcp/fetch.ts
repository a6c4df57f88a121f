import type { FetchLike } from "@modelcontextprotocol/client";
import { fetch, type RequestInit } from "undici";
import type { Env } from "../../base/environment.js";
import { dispatcherFor } from "../../models/connections.js";

/** The longest that an authorization server may take over one request. */
export const OAUTH_LIMIT_MS = 20_000;

/** A `fetch` that obeys the proxy, and has no time limit of its own. Node's gives up after five minutes. */
export function patientFetch(env: Env): FetchLike {
  return async (url, init) => {
    const response = await fetch(url, { ...(init as RequestInit), dispatcher: dispatcherFor(new URL(url), env) });
    const { body, status, statusText, headers } = response;
    // The SDK reads an OAuth error only from an instance of Node's own `Response`.
    return new Response(body as ReadableStream | null, { status, statusText, headers: [...headers] });
  };
}

/** The `fetch` for an authorization server. It carries none of the headers that the job gives the MCP server. */
export function oauthFetch(env: Env): FetchLike {
  return (url, init) => patientFetch(env)(url, { ...init, signal: AbortSignal.timeout(OAUTH_LIMIT_MS) });
}
