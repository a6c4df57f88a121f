import { Stop, sleepFor } from "../base/errors.js";
import { slowChildrenDown } from "../db/rates.js";
import { durationMs, formatDuration } from "../job/units.js";
import type { CallFailure } from "../models/chat.js";
import type { Model } from "../models/resolve.js";
import type { RunContext } from "../run/context.js";
import { describeOutage } from "./outage.js";
import { LONGEST_WAIT_MS } from "./reserve.js";

const TRIES = 7;
const BUSY_STATUSES = [429, 503, 529];
const FIRST_BACKOFF_MS = 500;
const LONGEST_BACKOFF_MS = 30_000;
/** An outage continues across a sleep or a crash. It counts as over if it was last seen longer ago than this. */
const SAME_OUTAGE_MS = 5 * 60_000;

/**
 * The wait after this many failures in a row. A provider's hint is followed exactly at first, and later only as
 * a minimum, or a hint of a moment would mean thousands of calls an hour.
 * @param jitter From 0 to 1. It keeps threads that failed together from trying again together.
 */
export function backoffMs(failures: number, hintMs: number | undefined, jitter: number): number {
  const doubled = (times: number) => Math.min(LONGEST_BACKOFF_MS, FIRST_BACKOFF_MS * 2 ** times) * (0.75 + jitter / 4);
  if (hintMs === undefined) return Math.ceil(doubled(failures - 1));
  return Math.ceil(failures < TRIES ? hintMs : Math.max(hintMs, doubled(failures - TRIES)));
}

/** The retry policy for one call's transient failures: how long to wait after each, and when to give up. */
export class Retries {
  networkIsDown = false;
  #failures = 0;
  #paidFailures = 0;

  /** @param tries If set, the call gives up after this many tries and does not wait for an outage to end. */
  constructor(
    private readonly run: RunContext,
    private readonly model: Model,
    private readonly tries?: number,
  ) {}

  /** Returns when it is time to try again, and throws a `Stop` if it never will be. */
  async waitAfter(failure: CallFailure): Promise<void> {
    const { run, model } = this;
    this.#failures++;
    if (failure.usage?.input !== 0 && !(failure.network && this.networkIsDown)) this.#paidFailures++;
    this.networkIsDown = failure.network !== undefined;

    const now = Date.now();
    const earlier = run.settings.outage;
    const since = earlier && now - Date.parse(earlier.next_try) < SAME_OUTAGE_MS ? Date.parse(earlier.since) : now;
    const problem = run.redact(`${model.name} at ${model.baseUrl}: ${failure.message}`);
    const outageLimitMs = this.#outageLimitMs(failure);
    const leftMs = outageLimitMs === undefined ? Number.POSITIVE_INFINITY : since + outageLimitMs - now;
    const backoff = backoffMs(this.#failures, failure.waitMs, Math.random());
    // The last try is made as the allowed outage ends, unless the provider has asked for a longer wait.
    const waitMs = Math.max(Math.min(backoff, leftMs), Math.ceil(failure.waitMs ?? 0));

    const why = this.#reasonToGiveUp(failure, outageLimitMs, leftMs, waitMs);
    if (why) {
      await this.end(false);
      throw new Stop("blocked", `${why} ${problem}`);
    }
    const outage = { since: new Date(since).toISOString(), next_try: new Date(now + waitMs).toISOString(), problem };
    await run.saveFindings({ outage });
    if (run.thread.parent && BUSY_STATUSES.includes(failure.status ?? 0))
      await slowChildrenDown(run.query, run.thread.parent, waitMs);
    const wait = formatDuration(waitMs);
    if (waitMs > LONGEST_WAIT_MS)
      throw sleepFor(waitMs, `The provider asks for a wait of ${wait}. ${describeOutage(outage)}`);
    await run.record({ type: "retrying", wait, problem });
    run.showActivity(`waiting for ${model.name}, which has been failing since ${outage.since}`);
    await run.lease.offTheClock(() => run.wait(waitMs, describeOutage(outage)));
  }

  /** Ends the outage, because the provider has stopped failing or has been given up on. */
  async end(answered: boolean): Promise<void> {
    const { outage, answered: known = [] } = this.run.settings;
    const { baseUrl } = this.model;
    if (answered && !known.includes(baseUrl)) await this.run.saveFindings({ answered: [...known, baseUrl] });
    if (outage) await this.run.saveFindings({ outage: undefined });
  }

  get #outage(): string | undefined {
    return this.tries === undefined ? (this.run.budget.outage ?? this.run.services.outage) : undefined;
  }

  /** A thread saved before addresses were recorded counts as answered if it has taken a step. */
  get #hasAnswered(): boolean {
    return this.run.settings.answered?.includes(this.model.baseUrl) ?? this.run.ledger.shared.steps > 0;
  }

  /**
   * How long an outage is waited out. Undefined if the tries are counted instead. A job that sets `outage` also waits
   * for a first answer from a busy provider.
   */
  #outageLimitMs({ status = 0 }: CallFailure): number | undefined {
    const isBusy = this.run.budget.outage !== undefined && BUSY_STATUSES.includes(status);
    return this.#outage && (this.#hasAnswered || isBusy) ? durationMs(this.#outage) : undefined;
  }

  #reasonToGiveUp(failure: CallFailure, outageLimitMs: number | undefined, leftMs: number, waitMs: number) {
    if (failure.network === "unreachable" && this.#outage && !this.#hasAnswered) {
      return "The provider cannot be reached, and has never answered this thread. Check its address, and that its server is running.";
    }
    if (leftMs <= 0)
      return `The provider has been failing for ${this.#outage}, which is all that budget.outage allows.`;
    // Failures that cost money are not waited out, as hours of them would spend the budget on nothing.
    const counted = outageLimitMs === undefined ? this.#failures : this.#paidFailures;
    const usedUp = counted >= (this.tries ?? TRIES) && waitMs <= LONGEST_WAIT_MS;
    return usedUp ? `${this.#failures} calls in a row failed.` : undefined;
  }
}
