import { randomUUID } from "node:crypto";
import { existsSync, readFileSync, readlinkSync } from "node:fs";
import { hostname } from "node:os";
import { setImmediate } from "node:timers/promises";
import { BusyError, codeOf } from "../base/errors.js";
import type { Database, Query } from "./database.js";

const LEASE_SECONDS = 15;
const RENEW_EVERY_MS = 3000;
export const OVERDUE_WITH_SECONDS_LEFT = LEASE_SECONDS - RENEW_EVERY_MS / 1000 - 1;

interface Holder {
  /** The host and its process namespace: the scope within which `pid` means something. */
  machine: string;
  pid: number;
  /** Tells two claims by one process apart. */
  claim: string;
}

/** The columns that `isLive` needs, for use in a select over `longhaul.threads`. */
export const OWNERSHIP = "owner, lease_expires_at > now() as unexpired";
export interface Ownership {
  owner: Holder | null;
  unexpired: boolean | null;
}

const PID_NAMESPACE = "/proc/self/ns/pid";
const MACHINE = `${hostname()} ${existsSync(PID_NAMESPACE) ? readlinkSync(PID_NAMESPACE) : ""}`;

/**
 * A holder on another machine is live until its lease expires. One on this machine is dead as soon as its process is
 * gone.
 */
export function isLive({ owner, unexpired }: Ownership): boolean {
  return owner !== null && unexpired === true && (owner.machine !== MACHINE || processLives(owner.pid));
}

export function processLives(pid: number): boolean {
  try {
    // A killed process accepts signals until its parent reaps it, which in a container may never happen.
    if (existsSync(PID_NAMESPACE) && /\) Z /.test(readFileSync(`/proc/${pid}/stat`, "latin1"))) return false;
  } catch {
    // The process is gone, or is another user's and hidden. Signal 0 below tells which.
  }
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return codeOf(error) === "EPERM";
  }
}

/**
 * The right to drive a thread. Its number rises with each claim and every write tests it with `longhaul.fence`,
 * so a holder that stalls and wakes after a takeover can change nothing.
 */
export class Lease {
  /** Running time over all of the thread's runs. It is saved with each renewal, so a crash forgets a few seconds. */
  get timeMs(): number {
    return this.#earlierMs + (this.#idleSince ?? performance.now()) - this.#claimedAt;
  }

  readonly #claimedAt = performance.now();
  #earlierMs: number;
  #idleSince: number | undefined;
  readonly #timer: NodeJS.Timeout;

  private constructor(
    readonly db: Database,
    readonly thread: string,
    readonly number: number,
    /** The previous holder never released the lease. */
    readonly tookOver: boolean,
    earlierMs: number,
    onLost: (error: unknown) => void,
  ) {
    this.#earlierMs = earlierMs;
    this.#timer = setInterval(() => this.#renew().catch(onLost), RENEW_EVERY_MS).unref();
  }

  static async claim(db: Database, thread: string, onLost: (error: unknown) => void): Promise<Lease> {
    const owner: Holder = { machine: MACHINE, pid: process.pid, claim: randomUUID() };
    const row = await db.transaction(async (query) => {
      await query("insert into longhaul.threads (id) values ($1) on conflict do nothing", [thread]);
      const [held] = await query<Ownership>(`select ${OWNERSHIP} from longhaul.threads where id = $1 for update`, [
        thread,
      ]);
      if (held && isLive(held) && held.owner?.claim !== owner.claim) {
        throw new BusyError(`Process ${held.owner?.pid} is running this thread.`, thread);
      }
      const [claimed] = await query<{ lease: number; time_ms: number }>(
        `update longhaul.threads set lease = lease + 1, owner = $2, lease_expires_at = now() + make_interval(secs => $3)
         where id = $1 returning lease, time_ms`,
        [thread, owner, LEASE_SECONDS],
      );
      return {
        ...(claimed as NonNullable<typeof claimed>),
        tookOver: ![undefined, owner.claim].includes(held?.owner?.claim),
      };
    });
    return new Lease(db, thread, row.lease, row.tookOver, row.time_ms, onLost);
  }

  /** Runs a statement in which `$1` is the thread and `$2` this lease, for it to pass to `longhaul.fence`. */
  readonly query: Query = async (sql, values) => {
    await this.flush();
    return this.#send(sql, values);
  };

  /**
   * Sends a write after those before it, while this process gets on with its own work. No node starts, and no other
   * statement of this lease is sent, until it has committed. If it fails, so does everything after it.
   */
  async writeInBackground(write: (query: Query) => Promise<unknown>): Promise<void> {
    this.#backgroundWrites = this.#backgroundWrites.then(() => write(this.#send));
    this.#backgroundWrites.catch(() => {});
    // The pool hands out a connection only after the caller has yielded to the event loop.
    await setImmediate();
  }

  /** Throws if the lease has been lost. Call it before work on the disk, which no SQL fence protects. */
  async assertHeld(): Promise<void> {
    await this.query("select longhaul.fence($1, $2)");
  }

  async flush(): Promise<void> {
    await this.#backgroundWrites;
  }

  #backgroundWrites: Promise<unknown> = Promise.resolve();
  readonly #send: Query = (sql, values = []) => this.db.query(sql, [this.thread, this.number, ...values]);

  /** Stops the clock of running time for the length of a wait. */
  async offTheClock<T>(wait: () => Promise<T>): Promise<T> {
    const since = performance.now();
    this.#idleSince = since;
    try {
      return await wait();
    } finally {
      this.#earlierMs -= performance.now() - since;
      this.#idleSince = undefined;
    }
  }

  /** Leaves this whole claim out of the running time, because it was for upkeep and not for the job. */
  countAsIdle(): void {
    this.#idleSince = this.#claimedAt;
  }

  /** @param last Commits together with the release, and not at all if the lease has been lost. */
  async release(last?: (query: Query) => Promise<unknown>): Promise<void> {
    await this.flush().catch(() => {});
    clearInterval(this.#timer);
    const release = async (query: Query) => {
      const held = await query(
        `update longhaul.threads set owner = null, lease_expires_at = null, time_ms = $3
         where id = $1 and lease = $2 and owner is not null returning 1`,
        [this.thread, this.number, this.timeMs],
      );
      if (held.length > 0) await last?.(query);
    };
    await (last ? this.db.transaction(release) : release(this.db.query));
  }

  async #renew(): Promise<void> {
    const renewed = await this.#send(
      `update longhaul.threads set lease_expires_at = now() + make_interval(secs => $3), time_ms = $4
       where id = $1 and lease = $2 and owner is not null returning 1`,
      [LEASE_SECONDS, this.timeMs],
    );
    if (renewed.length === 0) throw new BusyError("Another process has taken over this thread.", this.thread);
  }
}
