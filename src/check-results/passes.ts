/** The commands that have just passed. One that comes up again, with no call and no change between, is not run again. */
export class Passes<Result> {
  #snapshot: string | undefined;
  readonly #results = new Map<string, Result>();

  find(snapshot: string, id: string): Result | undefined {
    return snapshot === this.#snapshot ? this.#results.get(id) : undefined;
  }

  /** Records that these commands began on one snapshot, passed, and left another. */
  keep(before: string, after: string, ids: string[], results: Map<string, Result>): void {
    // Those that passed earlier have not seen what these have changed.
    if (before !== this.#snapshot || (before !== after && !ids.every((id) => this.#results.has(id)))) this.clear();
    this.#snapshot = after;
    for (const id of ids) this.#results.set(id, results.get(id) as Result);
  }

  /** A call may change what no snapshot shows. */
  clear(): void {
    this.#results.clear();
  }
}
