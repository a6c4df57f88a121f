import { useSyncExternalStore } from "preact/compat";

/** Something outside Preact that components are drawn from. */
export class Store {
  readonly #listeners = new Set<() => void>();

  readonly changed = (): void => {
    for (const listener of this.#listeners) listener();
  };

  readonly subscribe = (listener: () => void): (() => void) => {
    this.#listeners.add(listener);
    return () => void this.#listeners.delete(listener);
  };
}

/** Draws its component again when what `read` gives has changed. */
export const useStore = <T>(store: Store, read: () => T): T => useSyncExternalStore(store.subscribe, read);
