import { setTimeout as sleep } from "node:timers/promises";
import { Stop, sleepFor } from "../base/errors.js";
import { clip } from "../base/text.js";
import type { CustomCheck } from "../checks/outcome.js";
import { type Sizes, sizesFor } from "../context/sizes.js";
import type { Database, Query } from "../db/database.js";
import { EffectLedger } from "../db/effects.js";
import type { Event, Logged } from "../db/entries.js";
import { isCancel } from "../db/inbox.js";
import { Lease } from "../db/lease.js";
import { ATTEMPT_KINDS } from "../db/schema/5-page.js";
import { readSpent, SpendLedger } from "../db/spend.js";
import { findThread, saveSettings, type ThreadRow } from "../db/threads.js";
import { secondsSinceProgress, Transcript } from "../db/transcript.js";
import { watch } from "../db/watch.js";
import type { Budget, Job } from "../job/schema.js";
import type { Settings } from "../job/settings.js";
import type { Guidance } from "../memory/guidance.js";
import type { Chat } from "../models/chat.js";
import { type Model, type Providers, type Role, resolveModel } from "../models/resolve.js";
import { redactor } from "../models/secrets.js";
import type { Item } from "../plan/plan.js";
import { Telemetry } from "../run/telemetry.js";
import type { OutsideTool } from "../tools/action.js";
import type { Connected } from "../tools/mcp/tools.js";
import type { Shell } from "../workspace/shell.js";
import type { Workspace } from "../workspace/workspace.js";

/** What all the runs of one process share. */
export interface Services extends Providers {
  db: Database;
  home: string;
  tools?: readonly OutsideTool[];
  checks?: readonly CustomCheck[];
  /** `budget.outage` for a job that sets none. Without either, a failing call is tried seven times. */
  outage?: string;
  /** Stands between a run and the outside. An evaluation puts its faults here. */
  wrap?: { chat(chat: Chat): Chat; tool(tool: OutsideTool): OutsideTool };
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
  readonly telemetry: Telemetry;
  /** Set by the first node that needs the files, once they agree with state. See files.ts. */
  place: { workspace: Workspace; shell: Shell } | undefined;
  /** Read when the files are opened. */
  guidance: Guidance = { agents: "", skills: [] };
  /** The end of the transcript's branch when this superstep began. */
  head: number | null = null;
  /** The id of the milestone that was current then. */
  milestone = "";
  /** The list that `for_each` is going through. */
  items: { row: number; list: Item[] } | undefined;
  /** Set once a pause has been asked for. */
  pausing: Stop | undefined;
  /** Aborted when a worker wants its place back. */
  leave: AbortSignal | undefined;
  /** By model: how much more than its listed price a gateway has charged, to reserve for the next call by. */
  readonly markups = new Map<string, number>();
  /** Set once Ollama has been asked for the windows of its models. */
  askedForWindows = false;
  /** Each role's last prompt as the provider counted it, to reserve for the next one by. */
  readonly counted = new Map<Role, { bytes: number; tokens: number }>();

  readonly effects: EffectLedger;
  /** Set once state has been compared with the effect ledger. */
  arrived = false;
  /** The last X-Balance-Available of each endpoint. */
  readonly balances = new Map<string, number>();
  /** The stored copy of the last prompt's opening and tools. */
  frame: { digest: string; id: number } | undefined;
  /** Work that need not hold up a step, but must end before the run does. It never rejects. */
  background: Promise<unknown> = Promise.resolve();

  /** As of the checkpoint that was saved a moment ago. */
  inboxIsEmpty = false;
  /** Its id, if it is an attempt at a queued run. */
  queuedAs: string | undefined;
  /** Awaited once, when the run is ready for its first node. */
  beforeWork: (() => Promise<void>) | undefined;
  readonly #unwatch: () => void;
  #servers: Connected | undefined;
  readonly #controller = new AbortController();
  readonly #pauseAsked = new AbortController();
  readonly #final = new AbortController();
  #job: Job | undefined;
  #models = new Map<Role, Model>();

  private constructor(
    readonly services: Services,
    readonly row: ThreadRow,
    readonly lease: Lease,
    readonly ledger: SpendLedger,
    public settings: Settings,
    readonly observer: Observer,
  ) {
    this.transcript = new Transcript(lease, (line) => observer.onLog?.(line));
    this.effects = new EffectLedger(lease);
    this.telemetry = new Telemetry(row.id, () => secondsSinceProgress(lease.db.query, row.id));
    this.#unwatch = watch(lease.db, row.id, ({ hold, cancelledRun }) => {
      if (isCancel(hold)) this.abort(new Stop("cancelled", "It was cancelled."));
      if (hold === "pause") this.#pauseAsked.abort();
      if (cancelledRun === this.queuedAs && !this.pausing) this.pause(true);
    });
  }

  /** Throws `BusyError` if another live process has the thread. */
  static async open(services: Services, thread: string, observer: Observer = {}): Promise<Run> {
    const { db } = services;
    let run: Run | undefined;
    const lease = await Lease.claim(db, thread, (error) => run?.abort(error));
    const ledger = new SpendLedger(lease, await readSpent(db.query, thread));
    const row = await findThread(db.query, thread);
    run = new Run(services, row, lease, ledger, JSON.parse(row.settings), observer);
    if (lease.tookOver)
      await run.transcript.record({
        kind: "crash",
        text: "Taken over from a process that died.",
        step: ledger.spent.steps,
      });
    return run;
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
    return this.#controller.signal;
  }

  /** As `signal`, but not for a pause or a spent budget: those let an action finish, or it would be in doubt. */
  get finalSignal(): AbortSignal {
    return this.#final.signal;
  }

  get workspace(): Workspace {
    return this.#place().workspace;
  }

  get shell(): Shell {
    return this.#place().shell;
  }

  /** The tools of the host program and, once `connect` has been called, of the job's MCP servers. */
  get outside(): OutsideTool[] {
    return [...(this.services.tools ?? []), ...(this.#servers?.tools ?? [])];
  }

  async connect(signal?: AbortSignal): Promise<void> {
    if (this.#servers || Object.keys(this.job.mcp).length === 0) return;
    this.observer.onActivity?.("starting MCP servers");
    const { connectServers } = await import("../tools/mcp/tools.js");
    const { tools, close } = await connectServers(this.job, this.services.env, signal);
    this.#servers = { tools: tools.map((tool) => this.services.wrap?.tool(tool) ?? tool), close };
  }

  model(role: Role): Model {
    const model = this.#models.get(role) ?? resolveModel(role, this.job, this.settings, this.services);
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
    const milestone = ATTEMPT_KINDS.includes(kind) ? this.milestone : undefined;
    return this.transcript.record({ kind, text: safe(text), detail: detail ? safe(detail) : undefined, milestone });
  }

  async changeSettings(change: Settings): Promise<void> {
    this.settings = { ...this.settings, ...change };
    this.#models.clear();
    await saveSettings(this.lease, JSON.stringify(this.settings));
  }

  abort(reason: unknown): void {
    this.#controller.abort(reason);
    if (!(reason instanceof Stop) || reason.status === "cancelled") this.#final.abort(reason);
  }

  /** @param soon Cuts the call in flight off after a few seconds, instead of letting it finish. */
  pause(soon: boolean): void {
    this.pausing ??= new Stop("paused", "It was paused on request.");
    this.#pauseAsked.abort();
    if (soon) setTimeout(() => this.abort(this.pausing), PAUSE_GRACE_MS).unref();
  }

  /** Waits between two calls. Whatever would end the run ends the wait at once, and a worker hands the thread on. */
  async wait(ms: number, reason: string): Promise<void> {
    const endsAt = Date.now() + ms;
    const signals = [this.signal, this.#pauseAsked.signal, ...(this.leave ? [this.leave] : [])];
    await sleep(ms, undefined, { signal: AbortSignal.any(signals) }).catch(() => {});
    this.signal.throwIfAborted();
    if (this.#pauseAsked.signal.aborted) this.pause(false);
    if (this.pausing) throw this.pausing;
    if (this.leave?.aborted) throw sleepFor(endsAt - Date.now(), reason);
  }

  /** A run travels in the graph's config, which streams may print, and it holds the environment. */
  toJSON(): undefined {}

  /** @param last Commits together with the release of the lease. */
  async close(last?: (query: Query) => Promise<unknown>): Promise<void> {
    this.#unwatch();
    this.telemetry.close();
    this.abort(new Error("The run has ended."));
    await Promise.all([this.background, this.#servers?.close()]);
    await this.lease.release(last);
  }

  #place() {
    if (!this.place) throw new Error("The run has not opened its workspace yet.");
    return this.place;
  }
}
