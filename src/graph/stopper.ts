import { setTimeout as sleep } from "node:timers/promises";
import { Stop, sleepFor } from "../base/errors.js";
import { halt, timeLeft } from "../budget/limits.js";
import { MAX_TIMER_MS } from "../job/units.js";
import type { Using } from "../run/context.js";

/** How long a pause waits for the call in flight before it cuts it off. */
const PAUSE_GRACE_MS = 5000;

/** The ways in which a run is ended from outside its nodes: at once, or before the next node. */
export class Stopper {
  readonly #now = new AbortController();
  readonly #final = new AbortController();
  readonly #wake = new AbortController();
  #pending: Stop | undefined;

  /** @param handOff Aborted when the worker must hand the run to another one. */
  constructor(readonly handOff?: AbortSignal) {}

  /** `RunContext` says when this signal and `finalSignal` fire. */
  get signal(): AbortSignal {
    return this.#now.signal;
  }

  get finalSignal(): AbortSignal {
    return this.#final.signal;
  }

  /** The stop that the next node is to make instead of its work. */
  get pending(): Stop | undefined {
    return this.#pending;
  }

  abort(reason: unknown): void {
    this.#now.abort(reason);
    if (!(reason instanceof Stop) || reason.status === "cancelled") this.#final.abort(reason);
  }

  stopBeforeNextNode(stop: Stop): void {
    this.#pending ??= stop;
    this.#wake.abort();
  }

  /** Lets the call in flight finish. */
  pause(): void {
    this.stopBeforeNextNode(new Stop("paused", "It was paused on request."));
  }

  /** Gives the call in flight a few seconds, and then cuts it off. */
  pauseSoon(): void {
    this.pause();
    setTimeout(() => this.abort(this.#pending), PAUSE_GRACE_MS).unref();
  }

  /**
   * Waits between two calls. At a hand-off the thread is put to sleep for the rest of the wait, and the next worker
   * wakes it.
   * @param early Ends the wait, and nothing else.
   */
  async wait(ms: number, reason: string, early?: AbortSignal): Promise<void> {
    const endsAt = Date.now() + ms;
    const signals = [this.signal, this.#wake.signal, this.handOff, early].filter((signal) => signal !== undefined);
    await sleep(ms, undefined, { signal: AbortSignal.any(signals) }).catch(() => {});
    this.signal.throwIfAborted();
    if (this.#pending) throw this.#pending;
    if (this.handOff?.aborted) throw sleepFor(endsAt - Date.now(), reason);
  }
}

/**
 * Throws if the time budget is spent, and aborts the node when it runs out. Running time stands still in an outage, so
 * the timer checks again when it fires.
 */
export function watchTheClock(context: Using<"budget" | "ledger">, stopper: Stopper): () => void {
  const left = () => timeLeft(context.budget, context.ledger.spent, Date.now());
  if (left().ms <= 0) throw halt(left().limit, context.budget);
  let timer: NodeJS.Timeout | undefined;
  const look = () => {
    const { ms, limit } = left();
    if (ms <= 0) stopper.abort(halt(limit, context.budget));
    else timer = setTimeout(look, Math.min(ms, MAX_TIMER_MS));
  };
  look();
  return () => clearTimeout(timer);
}
