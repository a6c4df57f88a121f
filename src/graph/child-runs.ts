import { AsyncLocalStorage } from "node:async_hooks";
import { setTimeout as sleep } from "node:timers/promises";
import { BusyError, Stop } from "../base/errors.js";
import type { SpendLedger } from "../budget/ledger.js";
import { sweepCopies } from "../checkout/scratch/pool.js";
import type { Sharing } from "../checkout/storage.js";
import { type ChildRow, liveLeases, readChildren, withdrawChild } from "../db/children.js";
import { holdChildren } from "../db/inbox.js";
import type { Lease } from "../db/lease.js";
import { insertRun } from "../db/runs.js";
import { roomAtWorkers } from "../db/workers.js";
import type { ChildRuns, ChildStatus } from "../run/child-runs.js";
import { type Services, suitsAnyWorker } from "../run/context.js";
import type { Observer } from "./observer.js";
import type { Stopper } from "./stopper.js";

/** The part of a parent's or a child's run that this file uses. */
interface OpenRun {
  services: Services;
  row: { id: string };
  lease: Lease;
  ledger: SpendLedger;
  stopper: Stopper;
  close(): Promise<void>;
}

/** Drives a child until it ends or waits. */
export type DriveChild<Run> = (run: Run) => Promise<unknown>;

const POLL_MS = 400;
/** The parent withdraws its offer of a child if no worker has taken the child within this time. */
const OFFER_MS = 3000;
/** After workers have ignored a child or failed to run it, they are offered no children for this long. */
const SHUN_WORKERS_MS = 60_000;
/** How long a parent waits for its children on workers to stop. A dead worker's lease has run out by then. */
const REMOTE_STOP_MS = 16_000;

export class ChildRunner<Run extends OpenRun> implements ChildRuns {
  /** Set by the graph, because a run has no reference to the graph. */
  driveChild: DriveChild<Run> | undefined;
  readonly #here = new Map<string, { run?: Run; ended: Promise<void> }>();
  readonly #haveRunHere = new Set<string>();
  readonly #offeredAt = new Map<string, number>();
  /** Children run outside the nodes' async context, where LangGraph would mistake them for subgraphs of the node. */
  readonly #outsideTheNodes = AsyncLocalStorage.snapshot();
  #change = new AbortController();
  #failure: { error: unknown } | undefined;
  #shunWorkersUntil = 0;
  #sharing: Promise<Sharing> | undefined;
  #mayBeRunning = false;

  constructor(
    private readonly parent: Run,
    private readonly openChild: (thread: string) => Promise<Run>,
    private readonly observer: Observer,
  ) {
    parent.stopper.signal.addEventListener("abort", () => this.#cutOff());
  }

  started(): { here: Set<string>; offered: Set<string> } {
    for (const [thread, at] of this.#offeredAt) if (Date.now() - at > OFFER_MS) this.#offeredAt.delete(thread);
    return { here: new Set(this.#here.keys()), offered: new Set(this.#offeredAt.keys()) };
  }

  hasRunHere(thread: string): boolean {
    return this.#haveRunHere.has(thread);
  }

  async start({ thread, status, queued }: Pick<ChildRow, "thread" | "status" | "queued">): Promise<void> {
    const { services, row, stopper } = this.parent;
    const { db, home } = services;
    if (stopper.handOff?.aborted) return;
    this.#mayBeRunning = true;
    if (status === "running") await sweepCopies(db.query, home, row.id);
    // A child may have stopped because its worker lacked something, such as a key, so its next run is in this process.
    const hasStopped = status === "blocked" || status === "failed" || status === "halted";
    if (hasStopped || (queued && status === null)) this.#shunWorkersUntil = Date.now() + SHUN_WORKERS_MS;
    const mayOffer = !queued && Date.now() > this.#shunWorkersUntil && suitsAnyWorker(services);
    if (mayOffer && (await roomAtWorkers(db.query, services.worker)) > 0) {
      await db.transaction((query) => insertRun(query, { thread, request: {} }));
      this.#offeredAt.set(thread, Date.now());
      return;
    }
    if (queued) await withdrawChild(db.query, thread);
    this.#here.set(thread, { ended: this.#outsideTheNodes(() => this.#runHere(thread)) });
  }

  async waitForChange(): Promise<void> {
    this.observer.onIdle?.(this.#here.size === 0);
    try {
      await this.parent.stopper.wait(POLL_MS, "It is waiting for its items.", this.#change.signal);
    } finally {
      this.observer.onIdle?.(false);
      this.#change = new AbortController();
    }
    if (this.#failure) throw this.#failure.error;
  }

  async stop(): Promise<void> {
    if (!this.#mayBeRunning) return;
    const { services, row, stopper, ledger } = this.parent;
    const { query } = services.db;
    // At a hand-off, local children end by themselves between two supersteps, and children on other workers continue.
    if (!stopper.handOff?.aborted) await holdChildren(query, row.id, "pause");
    for (const { run } of this.#here.values()) run?.stopper.pause();
    await Promise.all([...this.#here.values()].map(({ ended }) => ended));
    const rows = stopper.handOff?.aborted ? [] : await readChildren(query, row.id);
    for (const { thread } of rows.filter(({ queued, live }) => queued && !live)) await withdrawChild(query, thread);
    await this.#untilNoneIsLive(rows.filter(({ live }) => live).map(({ thread }) => thread));
    this.#mayBeRunning = false;
    await ledger.refresh();
  }

  async cancel(threads: string[]): Promise<void> {
    await holdChildren(this.parent.services.db.query, this.parent.row.id, "cancel", threads);
    // Abort the local children directly, so that they need not wait until they next poll their rows.
    for (const thread of threads)
      this.#here.get(thread)?.run?.stopper.abort(new Stop("cancelled", "It was cancelled."));
    await Promise.all(threads.map((thread) => this.#here.get(thread)?.ended));
    await this.#untilNoneIsLive(threads);
  }

  show(children: ChildStatus[]): void {
    const open = new Set(children.map(({ thread }) => thread));
    for (const thread of this.#haveRunHere) if (!open.has(thread)) this.#haveRunHere.delete(thread);
    this.#mayBeRunning ||= children.length > 0;
    this.observer.onChildren?.(children);
  }

  sharing(share: () => Promise<Sharing>): Promise<Sharing> {
    this.#sharing ??= this.putAwayCopies().then(share);
    return this.#sharing;
  }

  async putAwayCopies(): Promise<void> {
    const { services, row } = this.parent;
    this.#sharing = undefined;
    await sweepCopies(services.db.query, services.home, row.id, "all");
  }

  /** Stops the children when the parent's run ends, for whatever reason. */
  async close(): Promise<void> {
    if (!this.parent.stopper.handOff?.aborted) for (const { run } of this.#here.values()) run?.stopper.pauseSoon();
    try {
      // A parent that has lost its lease must not pause the children of the run that took over.
      if (this.#mayBeRunning) await this.parent.lease.assertHeld();
      await this.stop();
      await this.putAwayCopies();
    } finally {
      for (const { run } of this.#here.values()) run?.stopper.abort(new Error("Its parent's run has ended."));
      await Promise.all([...this.#here.values()].map(({ ended }) => ended));
    }
  }

  async #runHere(thread: string): Promise<void> {
    try {
      const run = await this.openChild(thread);
      try {
        Object.assign(this.#here.get(thread) ?? {}, { run });
        if (this.parent.stopper.signal.aborted) this.#cutOff();
        await this.driveChild?.(run);
        this.#haveRunHere.add(thread);
      } finally {
        await run.close();
      }
    } catch (error) {
      // A `BusyError` only means that a worker is running the child.
      if (!(error instanceof BusyError)) this.#failure ??= { error };
    } finally {
      this.#here.delete(thread);
      this.#change.abort();
    }
  }

  /** Aborts the local children when the parent is aborted. A cancellation reaches them through their own holds. */
  #cutOff(): void {
    const { reason } = this.parent.stopper.signal;
    if (reason instanceof Stop && reason.status === "cancelled") return;
    const stop = reason instanceof Stop ? new Stop("paused", "Its parent has stopped.") : undefined;
    for (const { run } of this.#here.values()) {
      if (stop) run?.stopper.stopBeforeNextNode(stop);
      run?.stopper.abort(stop ?? reason);
    }
  }

  async #untilNoneIsLive(threads: string[]): Promise<void> {
    const giveUpAt = Date.now() + REMOTE_STOP_MS;
    while (threads.length > 0 && Date.now() < giveUpAt) {
      if ((await liveLeases(this.parent.services.db.query, threads)).size === 0) return;
      await sleep(POLL_MS / 4);
    }
  }
}
