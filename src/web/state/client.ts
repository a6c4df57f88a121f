/* Requests to the server. Paths are relative, so that the page also works under a proxy's prefix. */

const TOKEN = "longhaul-token";
const READ_LIMIT_MS = 30_000;
/** What a header can carry. No other text can be the token. */
const SENDABLE = /^[\x20-\x7e\xa0-\xff]*$/;

/** The token is kept for this tab alone. A cookie would also go to every other port of the host. */
export const keepToken = (token: string) => sessionStorage.setItem(TOKEN, SENDABLE.test(token) ? token : "");

/** The server refused a request, or with status 0, did not answer it. */
export class Refusal extends Error {
  /** @param fields What is wrong, by the name of the field. */
  constructor(
    message: string,
    readonly status = 422,
    readonly fields: Record<string, string> = {},
  ) {
    super(message);
  }

  get isOffline(): boolean {
    return this.status === 0 || this.status > 501;
  }
}

export const refusalAt = (field: string, message: string) => new Refusal(message, 422, { [field]: message });

const LOST = "The server's answer did not come, so this may or may not have been done.";

async function send(path: string, init: RequestInit): Promise<Response> {
  const token = sessionStorage.getItem(TOKEN) ?? "";
  const headers = { "content-type": "application/json", "x-api-key": token, ...init.headers };
  const response = await fetch(path, { ...init, headers }).catch(() => undefined);
  if (!response) throw new Refusal(init.method ? LOST : "The server did not answer.", 0);
  if (response.ok) return response;
  const answer: { detail?: string; problems?: { path: unknown[]; message: string }[] } = await response
    .json()
    .catch(() => ({}));
  const fields = Object.fromEntries((answer.problems ?? []).map(({ path, message }) => [String(path.at(-1)), message]));
  throw new Refusal(answer.detail ?? "The server could not answer.", response.status, fields);
}

export const get = async <T>(path: string, limitMs = READ_LIMIT_MS): Promise<T> =>
  (await send(path, { signal: AbortSignal.timeout(limitMs) })).json();

/** @param key Sent again under the same key, a request makes no second thread. */
export async function post<T>(path: string, body: object = {}, key?: string): Promise<T> {
  const headers: HeadersInit = key ? { "idempotency-key": key } : {};
  return (await send(path, { method: "POST", headers, body: JSON.stringify(body) })).json();
}

/** Saves what a path answers as a file. A plain link would not carry the token. */
export async function download(path: string, name: string): Promise<void> {
  const href = URL.createObjectURL(await (await send(path, {})).blob());
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

export type SearchParams = Record<string, string | number | boolean | undefined>;

export function withQuery(path: string, query: SearchParams = {}): string {
  const given = Object.entries(query).flatMap(([key, value]) =>
    value === undefined || value === "" ? [] : [[key, String(value)]],
  );
  return given.length > 0 ? `${path}?${new URLSearchParams(given)}` : path;
}

export const viewOf = (thread: string, rest = "", query?: SearchParams) =>
  withQuery(`page/threads/${encodeURIComponent(thread)}${rest}`, query);
export const apiOf = (thread: string, rest: string, query?: SearchParams) =>
  withQuery(`longhaul/threads/${encodeURIComponent(thread)}${rest}`, query);
