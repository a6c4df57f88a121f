import { statSync, utimesSync } from "node:fs";
import { readJsonFile, writeJsonFile } from "../base/files.js";
import { nearestStatus, statusIn } from "./paths.js";

const BEAT_MS = 1000;
/** A file that changed up to this long after the last beat counts as the work of the call in flight. */
const GRACE_MS = 3000;
/** A process that misses its beats for as long as a lease lasts was frozen, and cannot vouch for what came after. */
const FROZEN_AFTER_MS = 15_000;

interface Stored {
  /** What the owner's repository had checked out when the call began. */
  head: string;
  /** The run ended in order, and its call with it. */
  ended?: boolean;
}

/** What is known of the run that left a call in flight. */
export interface LastSign extends Stored {
  /** When that run, and its call with it, must have ended. */
  until: number;
  /** Whether a file changed after that. */
  isLater(path: string): boolean;
}

/**
 * Keeps a file's time fresh while a call is in flight, so that a later run can tell which changes came after the call.
 * The lease's time would not do, as it is by the database's clock and the files' times are by this machine's.
 */
export class Heartbeat {
  #timer: NodeJS.Timeout | undefined;
  #lastBeat = 0;
  #head = "";

  constructor(
    private readonly file: string,
    private readonly folder: string,
  ) {}

  start(head: string): void {
    this.stop();
    writeJsonFile(this.file, { head } satisfies Stored);
    this.#head = head;
    this.#lastBeat = Date.now();
    this.#timer = setInterval(() => this.#beat(), BEAT_MS).unref();
  }

  stop(): void {
    clearInterval(this.#timer);
    this.#timer = undefined;
  }

  /** For a run that ends in order but could not undo its call. Whatever changes from now on is a person's doing. */
  markEnded(): void {
    try {
      if (this.#isBeating()) writeJsonFile(this.file, { head: this.#head, ended: true } satisfies Stored);
    } catch {
      // The disk may be full. Without the mark, the next run takes this end for a crash.
    }
    this.stop();
  }

  /** Undefined if the call was begun by a release that kept no heartbeat. */
  lastSign(): LastSign | undefined {
    if (this.#isBeating()) return { head: this.#head, until: Number.POSITIVE_INFINITY, isLater: () => false };
    const stored = readJsonFile<Stored>(this.file);
    if (!stored) return undefined;
    const until = statSync(this.file).mtimeMs + (stored.ended ? 0 : GRACE_MS);
    const statusOf = statusIn(this.folder);
    const isLater = (path: string) => {
      const stats = nearestStatus(statusOf, path);
      return stats !== undefined && Math.max(stats.mtimeMs, stats.ctimeMs) > until;
    };
    return { ...stored, until, isLater };
  }

  #isBeating(): boolean {
    return this.#timer !== undefined && Date.now() - this.#lastBeat < FROZEN_AFTER_MS;
  }

  #beat(): void {
    if (!this.#isBeating()) return void this.stop();
    this.#lastBeat = Date.now();
    try {
      utimesSync(this.file, new Date(), new Date());
    } catch {
      // With the file gone, a later run knows nothing of this one, and undoes its call without a question.
    }
  }
}
