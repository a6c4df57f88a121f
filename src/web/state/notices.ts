import { Store, useStore } from "./store.js";

/* How an action ended, where its button may be gone by the time that anyone reads it. */

export interface Notice {
  text: string;
  refused: boolean;
}

const DONE_SHOWN_MS = 8000;
const MAX_SHOWN = 4;

const store = new Store();
let notices: Notice[] = [];

/** A refusal stays until it is dismissed. */
export function notify(notice: Notice): void {
  const others = notices.filter(({ text, refused }) => refused && text !== notice.text);
  notices = [...others, notice].slice(-MAX_SHOWN);
  store.changed();
  if (!notice.refused) setTimeout(dismiss, DONE_SHOWN_MS, notice);
}

export function dismiss(notice: Notice): void {
  notices = notices.filter((other) => other !== notice);
  store.changed();
}

export const useNotices = (): Notice[] => useStore(store, () => notices);
