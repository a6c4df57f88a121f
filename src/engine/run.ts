import type { Env } from "../base/environment.js";
import { Stop } from "../base/errors.js";
import { clip } from "../base/text.js";
import { type Sizes, sizesFor } from "../context/sizes.js";
import type { Database } from "../db/database.js";
import type { Event, Logged } from "../db/entries.js";
import { Lease } from "../db/lease.js";
import { findThread, saveSettings } from "../db/threads.js";
import { Transcript } from "../db/transcript.js";
import type { Budget, Job } from "../job/schema.js";
import type { Settings } from "../job/settings.js";
import { readSpent, SpendLedger } from "../ledger/spend.js";
import { type Model, type Role, resolveModel } from "../models/resolve.js";
import { redactor } from "../models/secrets.js";
import type { Shell } from "../workspace/shell.js";
import type { Workspace } from "../workspace/workspace.js";

/** What all the runs of one process share. */
export interface Services {
  db: Database;
  home: string;
  env: Env;
}

export interface Observer {
  onLog?(line: Logged): void;
  /** Says what is about to take time: a model call, a tool or a check. */
  onActivity?(text: string): void;
}

/** How long a pause waits for the call in flight before it cuts it off. */
const PAUSE_GRACE_MS = 5000;
const MAX_DETAIL_CHARS = 4000;

/** One stretch of driving a thread. It holds the lease, and gives the nodes all that is not state. */
export class Run {
  readonly transcript: Transcript;
  /** Set by the first node that needs the files, once they agree with state. See files.ts. */
  place: { workspace: Workspace; shell: Shell } | undefined;
  /** Set once a pause has been asked for. */
  pausing: Stop | undefined;
  /** Each role's last prompt as the provider counted it, to reserve for the next one by. */
  readonly counted = new Map<Role, { bytes: number; tokens: number }>();

  #job: Job | undefined;
  #models = new Map<Role, Model>();

  private constructor(
    readonly services: Services,
    readonly lease: Lease,
    readonly ledger: SpendLedger,
    public settings: Settings,
    readonly observer: Observer,
    private readonly controller: AbortController,
  ) {
    this.transcript = new Transcript(lease, (line) => observer.onLog?.(line));
  }

  /** Throws `BusyError` if another live process has the thread. */
  static async open(services: Services, thread: string, observer: Observer = {}): Promise<Run> {
    const { db } = services;
    const controller = new AbortController();
    const lease = await Lease.claim(db, thread, (error) => controller.abort(error));
    const ledger = new SpendLedger(lease, await readSpent(db.query, thread));
    const { settings } = await findThread(db.query, thread);
    return new Run(services, lease, ledger, JSON.parse(settings), observer, controller);
  }

  /** Known from the first superstep on, as it comes out of state. */
  get job(): Job {
    if (!this.#job) throw new Error("The run has no job yet.");
    return this.#job;
  }

  set job(job: Job) {
    this.#job = job;
  }

  get budget(): Budget {
    return { ...this.job.budget, ...this.settings.budget };
  }

  /** Fires when the call in flight must end at once. Its reason is what to throw. */
  get signal(): AbortSignal {
    return this.controller.signal;
  }

  get workspace(): Workspace {
    return this.#place().workspace;
  }

  get shell(): Shell {
    return this.#place().shell;
  }

  model(role: Role): Model {
    const model = this.#models.get(role) ?? resolveModel(role, this.job, this.settings, this.services.env);
    this.#models.set(role, model);
    return model;
  }

  sizes(role: Role): Sizes {
    return sizesFor(this.job, this.model(role));
  }

  redact(text: string): string {
    return redactor(this.job, this.services.env)(text);
  }

  record({ kind, text, detail }: Event): Promise<void> {
    const safe = (value: string) => clip(this.redact(value), MAX_DETAIL_CHARS);
    return this.transcript.record({ kind, text: safe(text), detail: detail ? safe(detail) : undefined });
  }

  async changeSettings(change: Settings): Promise<void> {
    this.settings = { ...this.settings, ...change };
    this.#models.clear();
    await saveSettings(this.lease, JSON.stringify(this.settings));
  }

  abort(reason: unknown): void {
    this.controller.abort(reason);
  }

  pause(): void {
    this.pausing ??= new Stop("paused", "It was paused on request.");
    setTimeout(() => this.abort(this.pausing), PAUSE_GRACE_MS).unref();
  }

  async close(): Promise<void> {
    this.abort(new Error("The run has ended."));
    await this.lease.release();
  }

  #place() {
    if (!this.place) throw new Error("The run has not opened its workspace yet.");
    return this.place;
  }
}
