import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { Job, PgBoss } from "pg-boss";
import { BusyError, messageOf } from "../../base/errors.js";
import { sweepAllCopies } from "../../checkout/scratch/pool.js";
import { countOverdue, requestWorker } from "../../db/due.js";
import { expireEvents } from "../../db/run-events.js";
import { announceRoom } from "../../db/workers.js";
import { announceFailure } from "../../status/notify.js";
import { statusOf } from "../../status/read.js";
import type { ThreadServices } from "../services.js";
import { attempt, type OpenStream } from "./attempt.js";
import { fireCron } from "./crons.js";
import { nextRun } from "./next-run.js";
import { CRONS, dispatch, openQueue, TAKEOVER, THREADS } from "./queue.js";

const POLL_MS = 250;
/** A worker takes only a few runs at a time, as a start costs far more than a step and other workers need some too. */
const AT_ONCE = 3;
const TOUCH_MS = 3000;
/** How often the checkouts of items are swept. Their parents may run on other machines. */
const SWEEP_MS = 10_000;
const UPKEEP_MS = 3_600_000;
/** A run is handed back this often, so that its job never expires and waiting runs get a turn. */
const ASSIGNMENT_MS = 3_600_000;
const SUSPECT_WAIT_MS = 2000;

type QueueJob = Job<{ thread: string }>;

/** Drives up to `slots` threads at once, until it is stopped. */
export class Worker {
  readonly #busy = new Map<QueueJob, Promise<void>>();
  readonly #assignments = new Set<AbortController>();
  /** This worker's threads that only wait for children on other workers. They use no slot. */
  readonly #idle = new Set<string>();
  /** The threads whose failure has been announced. A retry that fails without progress is not announced again. */
  readonly #failing = new Set<string>();
  readonly #id = randomUUID();
  #announced = { room: -1, at: 0 };
  #stopping = false;
  /** The one thread here whose worker has died twice at the same step. It is cleared once it passes that step. */
  #suspect: string | undefined;
  #nudge = new AbortController();
  readonly #loop: Promise<void>;
  readonly #timers: NodeJS.Timeout[];

  private constructor(
    private readonly services: ThreadServices,
    private readonly boss: PgBoss,
    private readonly slots: number,
    private readonly openStream: OpenStream,
    private readonly say: (text: string) => void,
  ) {
    const every = (ms: number, work: () => Promise<unknown>) => setInterval(() => work().catch(this.#logError), ms);
    this.#timers = [
      every(TOUCH_MS, async () => this.#busy.size > 0 && boss.touch(THREADS, [...this.#busy.keys()])),
      every(SWEEP_MS, this.#sweep),
      every(UPKEEP_MS, () => expireEvents(services.db.query)),
    ];
    this.#loop = this.#poll();
  }

  static async start(
    services: ThreadServices,
    slots: number,
    openStream: OpenStream,
    say: (text: string) => void,
  ): Promise<Worker> {
    const boss = await openQueue(services.db, "worker", say);
    await expireEvents(services.db.query);
    await boss.work<{ cron: string }>(CRONS, async (jobs) => {
      for (const { id, data } of jobs) await fireCron(services.db, boss, data.cron, id);
    });
    return new Worker(services, boss, slots, openStream, say);
  }

  /** Looks for work now, and not at the next poll. */
  readonly nudge = (): void => this.#nudge.abort();

  /** Lets each run finish its current call, and then returns the run to the queue. */
  async stop(): Promise<void> {
    this.#stopping = true;
    for (const assignment of this.#assignments) assignment.abort();
    this.nudge();
    await this.#loop;
    await this.#announce(0).catch(this.#logError);
    await Promise.all(this.#busy.values());
    await this.#sweep().catch(this.#logError);
    for (const timer of this.#timers) clearInterval(timer);
    await this.boss.stop();
  }

  readonly #logError = (error: unknown) => this.say(messageOf(error));

  readonly #sweep = () => sweepAllCopies(this.services.db.query, this.services.home);

  async #announce(room: number): Promise<void> {
    if (room === this.#announced.room && Date.now() - this.#announced.at < TOUCH_MS) return;
    await announceRoom(this.services.db.query, this.#id, room);
    this.#announced = { room, at: Date.now() };
  }

  async #poll(): Promise<void> {
    while (!this.#stopping) {
      this.#nudge = new AbortController();
      await this.#fetch().catch(this.#logError);
      await sleep(POLL_MS, undefined, { signal: this.#nudge.signal }).catch(() => {});
    }
  }

  async #fetch(): Promise<void> {
    await dispatch(this.services.db, this.boss);
    const take = async (room: number, minPriority?: number) =>
      room > 0 ? this.boss.fetch<QueueJob["data"]>(THREADS, { batchSize: Math.min(AT_ONCE, room), minPriority }) : [];
    // Slots are reserved for a dead worker's threads. If none is free, takeovers may use up to twice the slots.
    const free = this.slots - this.#busy.size + this.#idle.size;
    await this.#announce(Math.max(0, free));
    const room = free > 0 ? free - (await countOverdue(this.services.db.query)) : 0;
    for (const job of await (room > 0 ? take(room) : take(free + this.slots, TAKEOVER))) {
      const working = this.#workOn(job.data.thread)
        .then(() => this.boss.complete(THREADS, job))
        // pg-boss redelivers a job whose heartbeat has stopped, so an error is only logged.
        .then(() => {}, this.#logError)
        .finally(() => {
          this.#busy.delete(job);
          this.nudge();
        });
      this.#busy.set(job, working);
    }
  }

  async #workOn(id: string): Promise<void> {
    const services = { ...this.services, worker: this.#id };
    const next = await nextRun(services, id);
    if (!next) return;
    // Runs that crashed together are retried serially, so that only the run that kills its worker is stopped for the
    // crashes.
    if (next.run.status === "running" && next.run.crashes > 0) {
      if (this.#suspect) return requestWorker(services.db.query, id, SUSPECT_WAIT_MS);
      this.#suspect = id;
    }
    const clearSuspect = () => {
      if (this.#suspect === id) this.#suspect = undefined;
    };
    if (next.run.attempts === 0 && !next.run.request.unasked) this.#failing.delete(id);
    const assignment = new AbortController();
    const timer = setTimeout(() => assignment.abort(), ASSIGNMENT_MS);
    this.#assignments.add(assignment);
    if (this.#stopping) assignment.abort();
    try {
      await attempt(services, {
        thread: next.thread,
        pending: next.run,
        openStream: this.openStream,
        handOff: assignment.signal,
        onProgress: () => {
          clearSuspect();
          this.#failing.delete(id);
        },
        onFailure: async (known, error) => {
          if (this.#failing.has(id)) return;
          this.#failing.add(id);
          await announceFailure(services, known, error);
        },
        onIdle: (isIdle) => (isIdle ? this.#idle.add(id) : this.#idle.delete(id)),
      });
      const { status, reason } = await statusOf(services, id);
      this.say(`${id} ${status}${reason && `: ${reason}`}`);
    } catch (error) {
      if (!(error instanceof BusyError)) throw error;
      await requestWorker(services.db.query, id);
    } finally {
      clearTimeout(timer);
      this.#assignments.delete(assignment);
      clearSuspect();
    }
  }
}
