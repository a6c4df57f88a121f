import { setTimeout as sleep } from "node:timers/promises";
import pg from "pg";
import { BusyError, codeOf, DatabaseError, messageOf } from "../base/errors.js";
import { oneLine } from "../base/text.js";
import { migrate } from "./migrations.js";
import type { Query } from "./query.js";
import { LEASE_LOST } from "./schema/1-threads.js";

export type { Query };

/** How to reach a Postgres. This is all that differs between the embedded database and a server. */
export interface Address {
  /** For messages. Holds no password. */
  label: string;
  /** Called again after each lost connection, as the embedded helper comes back on a new socket. */
  locate(): Promise<pg.PoolConfig>;
  /** Whether to retry if the very first connection fails. For a server, that failure usually means a wrong URL. */
  startsOnDemand: boolean;
}

const OUTAGE_LIMIT_MS = 60_000;
const STATEMENT_LIMIT_MS = 120_000;
const RECONNECT_PAUSE_MS = 200;

class ConnectionLost extends Error {}
/**
 * A statement timed out. It may still be running, so its connection cannot be reused, and sending it again would only
 * add to the load.
 */
class TimedOut extends ConnectionLost {}

/**
 * A pool that connects and migrates on first use, and rides out an outage by sending the statement again.
 * A lost connection hides whether a statement committed, so every statement must be safe to run twice.
 */
export class Database {
  readonly label: string;
  readonly #address: Address;
  #pool: Promise<pg.Pool> | undefined;
  #retriesConnection: boolean;
  #downSince: number | undefined;

  constructor(address: Address) {
    this.label = address.label;
    this.#address = address;
    this.#retriesConnection = address.startsOnDemand;
  }

  readonly query: Query = (sql, values) => this.#retrying((query) => query(sql, values));

  /** `work` must use the query it is given: the embedded database serves nobody else until it returns. */
  transaction<T>(work: (query: Query) => Promise<T>): Promise<T> {
    return this.#retrying((query) => inTransaction(query, work));
  }

  /** For SQL that may open a transaction of its own, which a failure would leave open on a pooled connection. */
  readonly script: Query = (sql, values) => this.#retrying((query) => orRollBack(query, () => query(sql, values)));

  /** Connects and migrates, or throws why it cannot. */
  async check(): Promise<void> {
    await this.query("select 1");
  }

  async close(): Promise<void> {
    const pool = this.#pool;
    this.#pool = undefined;
    await pool?.then(retire).catch(() => {});
  }

  async #retrying<T>(work: (query: Query) => Promise<T>): Promise<T> {
    // Each statement times its own failures too: if it alone keeps breaking its connection, the others' successes reset
    // `#downSince`.
    let failingSince: number | undefined;
    for (;;) {
      // A failure to open is not cached, because its cause may be fixed while this process is running.
      this.#pool ??= this.#open().catch((error) => {
        if (this.#pool === pool) this.#pool = undefined;
        throw error;
      });
      const pool: Promise<pg.Pool> = this.#pool;
      try {
        const result = await withClient(await pool, work);
        this.#retriesConnection = true;
        this.#downSince = undefined;
        return result;
      } catch (error) {
        if (!(error instanceof ConnectionLost)) throw error;
        if (this.#pool === pool) void this.close();
        if (error instanceof TimedOut) {
          throw new DatabaseError(
            `A statement got no answer in time from ${this.label}. Check its load and its locks.`,
          );
        }
        this.#downSince ??= performance.now();
        failingSince ??= this.#downSince;
        if (!this.#retriesConnection || performance.now() - failingSince > OUTAGE_LIMIT_MS) {
          throw new DatabaseError(`Cannot reach ${this.label}: ${error.message}`, { cause: error.cause });
        }
        await sleep(RECONNECT_PAUSE_MS);
      }
    }
  }

  async #open(): Promise<pg.Pool> {
    const pool = new pg.Pool({
      max: 8,
      keepAlive: true,
      query_timeout: STATEMENT_LIMIT_MS,
      idleTimeoutMillis: 0,
      allowExitOnIdle: true,
      application_name: "longhaul",
      ...(await this.#address.locate()),
    });
    // Without both listeners a dropped connection is an uncaught exception. The next statement finds out anyway.
    pool.on("error", () => {});
    pool.on("connect", (client) => client.on("error", () => {}));
    try {
      await withClient(pool, (query) => inTransaction(query, migrate));
      return pool;
    } catch (error) {
      void pool.end();
      throw error;
    }
  }
}

/** The callers that wait for a connection. An ended pool never answers them, so `retire` rejects them itself. */
const waiting = new WeakMap<pg.Pool, Set<(error: Error) => void>>();

function retire(pool: pg.Pool): Promise<void> {
  for (const reject of waiting.get(pool) ?? []) reject(new Error("the connection was lost"));
  waiting.delete(pool);
  return pool.end();
}

function connect(pool: pg.Pool): Promise<pg.PoolClient> {
  const queue = waiting.get(pool) ?? new Set();
  return new Promise((resolve, reject) => {
    waiting.set(pool, queue.add(reject));
    pool.connect((error, client) => {
      queue.delete(reject);
      if (!client) return reject(error);
      if (!pool.ending) return resolve(client);
      client.release(true);
      reject(new Error("the connection was lost"));
    });
  });
}

async function withClient<T>(pool: pg.Pool, work: (query: Query) => Promise<T>): Promise<T> {
  const client = await connect(pool).catch(rethrow);
  let broken = false;
  try {
    return await work(async (sql, values) =>
      [await client.query(sql, values).catch(rethrow)].flat().flatMap(({ rows }) => rows),
    );
  } catch (error) {
    broken = error instanceof ConnectionLost;
    throw error;
  } finally {
    client.release(broken);
  }
}

function inTransaction<T>(query: Query, work: (query: Query) => Promise<T>): Promise<T> {
  return orRollBack(query, async () => {
    await query("begin");
    const result = await work(query);
    await query("commit");
    return result;
  });
}

async function orRollBack<T>(query: Query, work: () => Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (error) {
    if (!(error instanceof ConnectionLost)) await query("rollback");
    throw error;
  }
}

function rethrow(cause: unknown): never {
  // The driver marks its time limit by this message alone.
  if (messageOf(cause) === "Query read timeout") throw new TimedOut();
  if (/SELF_SIGNED|UNABLE_TO_(VERIFY|GET_ISSUER)|CERT_ALTNAME/.test(codeOf(cause) ?? "")) {
    throw new DatabaseError(
      `The Postgres server's certificate is not trusted (${oneLine(messageOf(cause))}). Add sslrootcert=FILE to LONGHAUL_DATABASE_URL, or use sslmode=no-verify to encrypt without checking, as psql does.`,
    );
  }
  // Class 08 is a connection failure, 57P a shutdown or a start-up, and 53300 too many clients.
  if (!(cause instanceof pg.DatabaseError) || /^(08|57P|53300)/.test(cause.code ?? "")) {
    throw new ConnectionLost(messageOf(cause), { cause });
  }
  if (cause.code === LEASE_LOST) throw new BusyError("Another process owns this thread.", cause.detail ?? "");
  throw new DatabaseError(`The database refused: ${cause.message}`, { cause });
}
