import type { Socket } from "node:net";
import type { PGlite } from "@electric-sql/pglite";
import { endsIdle, exchanges, fatalError, simpleQuery, WELCOME } from "./wire.js";

/** A client that freezes inside a transaction would otherwise hold up everyone. */
const IDLE_TRANSACTION_MS = 10_000;

/** The tables whose rows are often rewritten or deleted. The last four are pg-boss's, and need not exist. */
const HOT_TABLES = ["threads", "folders", "runs", "run_events", "job", "queue", "version", "instance"];

/**
 * Lets many clients share PGlite's single backend, as a transaction pooler would: a client keeps the backend
 * from its first exchange until it is outside a transaction again. `pglite-socket` is not used, because its
 * multiplexer interleaves the messages of different clients and hands one the rows of another.
 */
export class Pooler {
  #db: PGlite | undefined;
  #refusal: string | undefined;
  #queue: Promise<unknown>;
  #opened = () => {};
  #closing: Promise<void> | undefined;
  #clients = 0;
  #lastLeftAt = performance.now();

  constructor() {
    this.#queue = new Promise<void>((resolve) => {
      this.#opened = resolve;
    });
  }

  /** Starts answering. Clients that came earlier have been waiting. */
  open(db: PGlite): void {
    this.#db = db;
    this.#opened();
  }

  /** Answers every client with this error, for when the database could not be opened. */
  refuse(why: string): void {
    this.#refusal = why;
    this.#opened();
  }

  get idleMs(): number {
    return this.#clients > 0 ? 0 : performance.now() - this.#lastLeftAt;
  }

  async serve(socket: Socket): Promise<void> {
    socket.on("error", () => {});
    this.#clients++;
    let release: (() => void) | undefined;
    let greeted = false;
    try {
      for await (const exchange of exchanges(socket)) {
        socket.setTimeout(0);
        release ??= await this.#acquire();
        if (this.#refusal) socket.write(fatalError(this.#refusal));
        if (!this.#db) break;
        const response = greeted ? await this.#exec(exchange) : WELCOME;
        if (!greeted) socket.on("timeout", () => socket.destroy());
        greeted = true;
        socket.write(response);
        if (endsIdle(response)) {
          release();
          release = undefined;
        } else {
          socket.setTimeout(IDLE_TRANSACTION_MS);
        }
      }
    } catch {
      // The client went away, which the rollback below deals with.
    } finally {
      if (release) await this.#exec(simpleQuery("rollback")).finally(release);
      socket.destroy();
      this.#clients--;
      // Testing the lock connects too, and must not keep the helper alive.
      if (greeted) this.#lastLeftAt = performance.now();
    }
  }

  async upkeep(): Promise<void> {
    const release = await this.#acquire();
    for (const table of HOT_TABLES) await this.#exec(simpleQuery(`vacuum analyze longhaul.${table}`));
    await this.#exec(simpleQuery("checkpoint"));
    release();
  }

  close(): Promise<void> {
    this.#closing ??= this.#acquire().then(async (release) => {
      const db = this.#db;
      this.#db = undefined;
      await db?.close();
      release();
    });
    return this.#closing;
  }

  /** Waits for the backend, first come first served. Returns a function that releases it. */
  #acquire(): Promise<() => void> {
    return new Promise((granted) => {
      this.#queue = this.#queue.then(() => new Promise<void>((release) => granted(release)));
    });
  }

  async #exec(exchange: Buffer): Promise<Buffer> {
    try {
      // The response is copied, as PGlite reuses the buffer for the next response while the socket may still be sending
      // this one.
      return Buffer.from((await this.#db?.execProtocolRaw(exchange)) ?? []);
    } catch (error) {
      // SQL errors arrive as responses, so the backend itself has died. Clients start a new helper and retry.
      console.error(error);
      process.exit(1);
    }
  }
}
