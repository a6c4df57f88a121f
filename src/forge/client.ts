import { Octokit } from "@octokit/core";
import { paginateRest } from "@octokit/plugin-paginate-rest";
import { retry } from "@octokit/plugin-retry";
import { throttling } from "@octokit/plugin-throttling";
import { fetch, type RequestInit } from "undici";
import type { Env } from "../base/environment.js";
import { ForgeError, messageOf } from "../base/errors.js";
import { oneLine } from "../base/text.js";
import { dispatcherFor } from "../models/connections.js";
import type { Access } from "./access.js";

const Client = Octokit.plugin(paginateRest, retry, throttling);
export type Client = InstanceType<typeof Client>;

const REQUEST_LIMIT_MS = 60_000;
const MOST_WAITS = 5;
const MOST_CACHED = 2000;

interface Failure {
  status?: number;
  response?: { headers: Record<string, string | number | undefined> };
}

type Answer = Awaited<ReturnType<Client["request"]>>;

/** Octokit, which waits out rate limits, retries what only reads, and fails with a `ForgeError`. */
export function openClient(access: Access, env: Env, onNotice: (text: string) => void): Client {
  const waitOut = (seconds: number, _request: unknown, _client: unknown, waits: number) => {
    if (waits < MOST_WAITS) onNotice(`GitHub's rate limit is reached. Waiting for ${seconds} seconds.`);
    return waits < MOST_WAITS;
  };
  const client = new Client({
    baseUrl: access.api,
    auth: access.token,
    userAgent: "longhaul",
    throttle: { onRateLimit: waitOut, onSecondaryRateLimit: waitOut },
    request: {
      fetch: (url: string, init: RequestInit) =>
        fetch(url, {
          ...init,
          dispatcher: dispatcherFor(new URL(url), env),
          signal: AbortSignal.timeout(REQUEST_LIMIT_MS),
        }),
    },
  });

  // GitHub does not count a request against its limits if the answer is "not modified".
  const cache = new Map<string, Answer>();
  client.hook.wrap("request", async (request, options) => {
    const { method, url } = client.request.endpoint.parse(options);
    const known = method === "GET" ? cache.get(url) : undefined;
    if (known) options.headers["if-none-match"] = known.headers.etag;
    try {
      const answer = await request(options);
      if (method === "GET" && answer.headers.etag && !url.endsWith("/logs") && cache.size < MOST_CACHED)
        cache.set(url, structuredClone(answer));
      return answer;
    } catch (error) {
      if (known && (error as Failure).status === 304) return structuredClone(known);
      throw explain(error, `${method} ${new URL(url).pathname}`, access);
    }
  });
  return client;
}

export class NotFound extends ForgeError {}

function explain(error: unknown, request: string, { host, repository, token }: Access): ForgeError {
  const { status = 500, response } = error as Failure;
  const said = oneLine(
    messageOf(error)
      .replaceAll(token, "[secret GH_TOKEN]")
      .replace(/ - https:\S+$/, ""),
    400,
  );
  if (!response) return new ForgeError(`${host} gave no answer to ${request}: ${said}`, true);
  const refused = `${host} answered ${request} with ${status}: ${said}`;
  if (status === 401) return new ForgeError(`The token for ${host} is wrong, or has expired. ${refused}`);
  if (status === 404 || status === 410)
    return new NotFound(`It does not exist, or the token cannot see ${repository}. ${refused}`);
  const needed = response.headers["x-accepted-github-permissions"] ?? response.headers["x-accepted-oauth-scopes"];
  if (status === 403 && needed && !/rate limit/i.test(said))
    return new ForgeError(`The token has too few rights. It needs ${needed}. ${refused}`);
  return new ForgeError(refused, status >= 500);
}
