import { Store, useStore } from "./store.js";

/*
 * What the owner has typed or ticked, and not sent yet. It is kept in the browser's storage, so that it outlasts polling, a
 * reload and signing in, and every tab shows the same. No answer of the server's ever changes it.
 */

const PREFIX = "longhaul-draft ";
const KEPT_MS = 30 * 86_400_000;

const drafts = new Store();

/** Follows other tabs, and clears out what was left long ago. */
export function watchDrafts(): void {
  addEventListener("storage", drafts.changed);
  for (const key of keysUnder(""))
    if (JSON.parse(localStorage[key]).at < Date.now() - KEPT_MS) localStorage.removeItem(key);
}

const keysUnder = (start: string) => Object.keys(localStorage).filter((key) => key.startsWith(PREFIX + start));

export const readDraft = <T>(key: string): T | undefined =>
  JSON.parse(localStorage.getItem(PREFIX + key) ?? "{}").value;

export function writeDraft(key: string, value: unknown): void {
  localStorage.setItem(PREFIX + key, JSON.stringify({ value, at: Date.now() }));
  drafts.changed();
}

export function dropDrafts(start: string): void {
  for (const key of keysUnder(start)) localStorage.removeItem(key);
  drafts.changed();
}

export function useDrafts<T>(keys: string[]): (T | undefined)[] {
  useStore(drafts, () => keys.map((key) => localStorage.getItem(PREFIX + key)).join("\n"));
  return keys.map((key) => readDraft<T>(key));
}
