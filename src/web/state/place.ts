import { useEffect } from "preact/hooks";
import { type SearchParams, withQuery } from "./client.js";
import { Store, useStore } from "./store.js";

/* Where the owner is. All of it is in the address, as in #/threads/ID/log?search=error, so Back and a reload keep it. */

export interface Place {
  parts: string[];
  query: Record<string, string | undefined>;
}

const places = new Store();

/** Also notes in the browser's history which link a place is left by. */
export function watchPlace(): void {
  addEventListener("hashchange", places.changed);
  addEventListener("click", ({ target }) => {
    const link = target instanceof Element && target.closest("main a[href^='#']");
    if (link) history.replaceState({ leftBy: link.getAttribute("href") }, "");
  });
}

/** Unlike `decodeURIComponent`, it leaves a stray "%" as it is. */
const decode = (part: string) => new URLSearchParams(`=${part}`).get("") ?? part;

function placeOf(hash: string): Place {
  const [path = "", query] = hash.split("?");
  return { parts: path.split("/").slice(1).map(decode), query: Object.fromEntries(new URLSearchParams(query)) };
}

export const usePlace = (): Place => placeOf(useStore(places, () => location.hash));

export const linkTo = (...parts: string[]) => `#/${parts.map(encodeURIComponent).join("/")}`;

export function go(href: string): void {
  location.hash = href;
}

/** Goes to the same view with these parts of its query changed. */
export function goWith(change: SearchParams): void {
  const { parts, query } = placeOf(location.hash);
  go(withQuery(linkTo(...parts), { ...query, ...change }));
}

export const wasLeftByLink = (): boolean => Boolean(history.state?.leftBy);

/** After Back, gives the focus to the link that was followed, once its list is there. */
export function useReturnFocus(isDrawn: boolean): void {
  const hash = useStore(places, () => location.hash);
  useEffect(() => {
    const href = history.state?.leftBy;
    if (isDrawn && href) document.querySelector<HTMLElement>(`main a[href="${CSS.escape(href)}"]`)?.focus();
  }, [isDrawn, hash]);
}
