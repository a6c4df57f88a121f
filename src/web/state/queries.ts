import { QueryCache, QueryClient, useQuery } from "@tanstack/preact-query";
import type { ServerSetup } from "../../server/job-form.js";
import { get, Refusal } from "./client.js";

/* The server's state, as TanStack Query keeps it. Nothing that the owner types or ticks is in here: see drafts.ts. */

const SETUP = "page/setup";
const RETRY_MS = 2000;
const HEARTBEAT_MS = 1500;
const HEARTBEAT_LIMIT_MS = 8000;

export const queries: QueryClient = new QueryClient({
  // The server is often on this machine, and can be reached whatever the browser thinks of the network.
  defaultOptions: {
    queries: { networkMode: "always", retry: false, refetchIntervalInBackground: true },
  },
  queryCache: new QueryCache({
    onError(error, { queryKey }) {
      const isAboutLink = error instanceof Refusal && (error.isOffline || error.status === 401);
      if (isAboutLink && queryKey[0] !== SETUP)
        void queries.refetchQueries({ queryKey: [SETUP] }, { cancelRefetch: false });
    },
  }),
});

export interface Loaded<T> {
  data?: T;
  error: Error | null;
}

/**
 * Reads a path, and again after each change from this page. A failure keeps the last answer, and is tried again.
 * @param again How often to read it, or "never" for an answer that cannot change.
 */
export function useView<T>(path: string, again?: number | "never"): Loaded<T> {
  const everyMs = typeof again === "number" && again;
  return useQuery({
    queryKey: [path],
    queryFn: () => get<T>(path),
    staleTime: again === "never" ? "static" : 0,
    refetchInterval: ({ state }) => everyMs || (state.error ? RETRY_MS : false),
  });
}

/** Asked on every view, so that what the page says of its link to the server is always true. */
export function useLink(): { link: "up" | "down" | "locked"; setup?: ServerSetup } {
  const { data: setup, error } = useQuery({
    queryKey: [SETUP],
    queryFn: () => get<ServerSetup>(SETUP, HEARTBEAT_LIMIT_MS),
    refetchInterval: HEARTBEAT_MS,
  });
  // While a first read is tried again, the library forgets its error.
  const failure = error ?? (setup ? null : lastFailure);
  lastFailure = failure;
  if (!failure) return { link: "up", setup };
  return { link: failure instanceof Refusal && failure.status === 401 ? "locked" : "down", setup };
}

let lastFailure: Error | null = null;
