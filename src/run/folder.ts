import type { Evaluated } from "../check-results/outcome.js";
import { Passes } from "../check-results/passes.js";
import type { HeldCheckout } from "../checkout/held-checkout.js";
import type { Job } from "../job/schema.js";
import { type Guidance, readGuidance } from "../tools/guidance.js";

const NO_GUIDANCE: Guidance = { agents: "", skills: [], problems: [] };

/** The folder that a run works in. The first node that needs the files opens it. */
export class RunFolder {
  readonly passes = new Passes<Evaluated>();
  /** Whether the checkout must catch up with the owner's folder before the next node's work. */
  isBehind = true;
  /** How many times the checkout has caught up before the final checks, since the model's last call. */
  catchUps = 0;
  /** Whether any facts had been remembered in this project when the folder was opened. */
  hasFacts = false;
  #open: HeldCheckout | undefined;
  #guidance = NO_GUIDANCE;
  #withEdits: string | undefined;
  readonly #mentioned = new Set<string>();

  get isOpen(): boolean {
    return this.#open !== undefined;
  }

  get checkout(): HeldCheckout {
    if (!this.#open) throw new Error("The run has not opened its checkout yet.");
    return this.#open;
  }

  /** The project's AGENTS.md and skills, as they were when the folder was opened. */
  get guidance(): Guidance {
    return this.#guidance;
  }

  /** Records that this snapshot has just taken in a person's edits. */
  tookInEdits(snapshot: string): void {
    this.#withEdits = snapshot;
  }

  /** False right after edits were taken in. A program that writes all the time would otherwise hold up every call. */
  mayLookForEdits(snapshot: string): boolean {
    const justLooked = this.#withEdits === snapshot;
    this.#withEdits = undefined;
    return !justLooked;
  }

  /** Returns the paths that were not passed to the previous call. */
  notYetMentioned(paths: string[]): string[] {
    const news = paths.filter((path) => !this.#mentioned.has(path));
    this.#mentioned.clear();
    for (const path of paths) this.#mentioned.add(path);
    return news;
  }

  /** Returns when none of the model's processes is left. */
  async close(): Promise<void> {
    const checkout = this.#open;
    this.#open = undefined;
    await checkout?.close();
  }

  /**
   * @param recover Makes the disk and the state agree. If it throws, the folder stays closed, so that nothing can
   * record them as agreeing.
   */
  async open<T>(job: Job, checkout: HeldCheckout, recover: () => Promise<T>): Promise<T> {
    this.#open = checkout;
    try {
      const result = await recover();
      this.#guidance = await readGuidance(job, checkout);
      return result;
    } catch (error) {
      await this.close();
      throw error;
    }
  }
}
