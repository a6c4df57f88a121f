/** Caches the commands that just passed, so that none runs again until a tool call or a change to the files. */
export class Passes<Result> {
  #snapshot: string | undefined;
  readonly #results = new Map<string, Result>();

  find(snapshot: string, id: string): Result | undefined {
    return snapshot === this.#snapshot ? this.#results.get(id) : undefined;
  }

  /** Records that these commands began on one snapshot, passed, and left another. */
  keep(before: string, after: string, ids: string[], results: Map<string, Result>): void {
    // Commands that passed earlier have not been run on the files as these commands left them.
    if (before !== this.#snapshot || (before !== after && !ids.every((id) => this.#results.has(id)))) this.clear();
    this.#snapshot = after;
    for (const id of ids) this.#results.set(id, results.get(id) as Result);
  }

  /** Empties the cache after a tool call, which may have changed something that no snapshot shows. */
  clear(): void {
    this.#results.clear();
  }
}
