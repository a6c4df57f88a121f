import { setTimeout as sleep } from "node:timers/promises";
import { Stop, sleepFor } from "../base/errors.js";
import { halt, timeLeft } from "../budget/limits.js";
import { MAX_TIMER_MS } from "../job/units.js";
import type { Using } from "../run/context.js";

/** How long `pauseSoon` waits for the call in flight before aborting it. */
const PAUSE_GRACE_MS = 5000;

/** Ends a run from outside its nodes, either at once or before the next node. */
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

  /** The stop that the next node throws instead of doing its work. */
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

  /** Pauses before the next node, so the call in flight can finish. */
  pause(): void {
    this.stopBeforeNextNode(new Stop("paused", "It was paused on request."));
  }

  /** Pauses, and aborts the call in flight if it takes more than a few seconds. */
  pauseSoon(): void {
    this.pause();
    setTimeout(() => this.abort(this.#pending), PAUSE_GRACE_MS).unref();
  }

  /**
   * Waits between two calls. At a hand-off the thread sleeps for the rest of the wait, and the next worker wakes it.
   * @param early Ends the wait early, without stopping the run.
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
 * Throws if the time budget is spent, and aborts the node when the budget runs out. An outage does not count as running
 * time, so the timer checks the budget again when it fires.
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
