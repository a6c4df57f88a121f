import { useEffect, useState } from "preact/hooks";

const TOKEN = "longhaul-token";
const READ_LIMIT_MS = 30_000;

export type Link = "up" | "down" | "locked";

/** `link` tells how the last request fared, and `change` that something was changed from this page. */
export const pageEvents = new EventTarget();

/** The token is kept for this tab alone. A cookie would also go to every other port of the host. */
export const keepToken = (token: string) => sessionStorage.setItem(TOKEN, token);

function linkAfter(response: Response | undefined): Link {
  if (!response || response.status > 501) return "down";
  return response.status === 401 ? "locked" : "up";
}

/** Paths are relative, so that the page also works under a proxy's prefix. With a body it is a POST. */
export async function request<T>(path: string, body?: object): Promise<T> {
  const response = await fetch(path, {
    headers: { "content-type": "application/json", "x-api-key": sessionStorage.getItem(TOKEN) ?? "" },
    ...(body ? { method: "POST", body: JSON.stringify(body) } : { signal: AbortSignal.timeout(READ_LIMIT_MS) }),
  }).catch(() => undefined);
  pageEvents.dispatchEvent(new CustomEvent("link", { detail: linkAfter(response) }));
  const answer = await response?.json().catch(() => undefined);
  if (body) pageEvents.dispatchEvent(new Event("change"));
  if (response?.ok && answer !== undefined) return answer;
  throw new Error(answer?.detail ?? "The server did not answer.");
}

export interface Loaded<T> {
  data?: T;
  error?: string;
}

const RETRY_MS = 2000;

/**
 * Reads a path, and again every `everyMs` and after each change. A failure keeps the last answer and is tried again,
 * which is all that it takes to outlast a restart of the server.
 */
export function useLoaded<T>(path: string, everyMs?: number): Loaded<T> {
  const [loaded, setLoaded] = useState<Loaded<T> & { path?: string }>({});
  useEffect(() => {
    let timer: number | undefined;
    let latest = 0;
    async function load() {
      clearTimeout(timer);
      const turn = ++latest;
      const result: Loaded<T> = await request<T>(path).then(
        (data) => ({ data }),
        (error: Error) => ({ error: error.message }),
      );
      if (turn !== latest) return;
      setLoaded((old) => ({ path, data: old.path === path ? old.data : undefined, ...result }));
      const waitMs = everyMs ?? (result.error && RETRY_MS);
      if (waitMs) timer = window.setTimeout(load, waitMs);
    }
    void load();
    pageEvents.addEventListener("change", load);
    return () => {
      latest++;
      clearTimeout(timer);
      pageEvents.removeEventListener("change", load);
    };
  }, [path, everyMs]);
  return loaded.path === path ? loaded : {};
}

export const viewOf = (thread: string, rest = "") => `page/threads/${encodeURIComponent(thread)}${rest}`;
export const apiOf = (thread: string, rest: string) => `longhaul/threads/${encodeURIComponent(thread)}${rest}`;
export const linkTo = (...parts: string[]) => `#/${parts.map(encodeURIComponent).join("/")}`;
