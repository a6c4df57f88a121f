import { BusyError, Stop } from "../base/errors.js";
import { clip, sameJson } from "../base/text.js";
import { Estimates } from "../budget/estimates.js";
import { SpendLedger } from "../budget/ledger.js";
import { FolderSecrets } from "../checkout/secrets/folder-secrets.js";
import type { Query } from "../db/database.js";
import { EffectLedger } from "../db/effects.js";
import { EMPTY_INBOX, type Inbox, isCancel, readInbox } from "../db/inbox.js";
import { Lease } from "../db/lease.js";
import { markAtWork } from "../db/runs.js";
import type { BackgroundSave } from "../db/saver.js";
import { ATTEMPT_KINDS } from "../db/schema/5-page.js";
import { loseOpenCalls, readSpending, type Spending } from "../db/spend.js";
import { assertNoChild, findThread, type ThreadRow } from "../db/threads.js";
import { secondsSinceProgress, Transcript } from "../db/transcript.js";
import { watch } from "../db/watch.js";
import { type Event, MAX_FIELD_CHARS, wordEvent } from "../events/events.js";
import type { Job } from "../job/schema.js";
import type { Grant } from "../job/settings.js";
import { budgetOf } from "../job/settings.js";
import type { Role } from "../models/resolve.js";
import { hasOwnModel } from "../models/roles.js";
import { redactor } from "../models/secrets.js";
import { sizesFor } from "../models/sizes.js";
import { withGrants } from "../plan/grants.js";
import type { Plan } from "../plan/plan.js";
import { currentMilestone } from "../plan/plan.js";
import type { RunContext, Services } from "../run/context.js";
import { RunFolder } from "../run/folder.js";
import { RunSettings } from "../run/settings.js";
import { takeShare } from "../run/shared-budget.js";
import { Telemetry } from "../run/telemetry.js";
import { asAmendment, type State, type Update } from "../state.js";
import { watchForCrash } from "../status/crash-watch.js";
import { describeState } from "../status/describe.js";
import type { LastKnown } from "../status/notify.js";
import type { Connected } from "../tools/mcp/tools.js";
import { ChildRunner } from "./child-runs.js";
import type { Observer } from "./observer.js";
import { Stopper } from "./stopper.js";

export interface RunHooks extends Observer {
  /** Aborting this signal ends the run between two supersteps, so that another process can continue the thread. */
  handOff?: AbortSignal;
  /** Set when a parent, or a worker to which the parent offered a child, opens the child. No one else may. */
  forParent?: boolean;
}

/** One stretch of driving a thread. A run holds the lease and the connections, and gives each superstep its context. */
export class Run {
  readonly transcript: Transcript;
  readonly effects: EffectLedger;
  readonly ledger: SpendLedger;
  readonly telemetry: Telemetry;
  readonly settings: RunSettings;
  readonly children: ChildRunner<Run>;
  readonly #folder = new RunFolder();
  readonly #estimates = new Estimates();
  readonly #unwatch: () => void;
  readonly #done = new Set<string>();
  /** The job as its owner last amended it. */
  readonly #amended: Job | undefined;
  /** Caches the last job in the state that was found to be up to date, with the grants at that time. */
  #upToDate: { job: Job; granted?: Grant[] } | undefined;
  #servers: Connected | undefined;
  #secrets: FolderSecrets | undefined;
  #background: Promise<unknown> = Promise.resolve();
  #queued: string | undefined;
  #inboxIsEmpty = false;
  #latest: State | undefined;
  #dismissCrashWatch: (() => void) | undefined;

  private constructor(
    readonly services: Services,
    readonly row: ThreadRow,
    readonly lease: Lease,
    readonly stopper: Stopper,
    spending: Spending,
    private readonly observer: Observer,
  ) {
    this.#amended = row.amendedJob === null ? undefined : JSON.parse(row.amendedJob);
    this.transcript = new Transcript(lease, (line) => observer.onLog?.(line));
    this.effects = new EffectLedger(lease);
    this.ledger = new SpendLedger(lease, spending);
    this.settings = new RunSettings(lease, services, row.settings);
    this.telemetry = new Telemetry(row.id, () => secondsSinceProgress(lease.db.query, row.id));
    const openChild = (child: string) =>
      Run.open({ ...services, mcpTools: this.#servers?.tools }, child, { handOff: stopper.handOff, forParent: true });
    this.children = new ChildRunner<Run>(this, openChild, observer);
    this.#unwatch = watch(lease.db, row.id, ({ hold, cancelledRun }) => {
      if (isCancel(hold)) stopper.abort(new Stop("cancelled", "It was cancelled."));
      if (cancelledRun === this.#queued) this.once("cut short", () => stopper.pauseSoon());
      if (hold === "pause") stopper.pause();
    });
  }

  /** Throws `BusyError` if another live process has the thread. */
  static async open(services: Services, thread: string, options: RunHooks = {}): Promise<Run> {
    const { handOff, forParent } = options;
    const { db } = services;
    const stopper = new Stopper(handOff);
    const lease = await Lease.claim(db, thread, (error) => stopper.abort(error));
    let run: Run | undefined;
    try {
      const row = await takeShare(db, await findThread(db.query, thread));
      if (!forParent) assertNoChild(row);
      if (row.retired) throw new BusyError("Its parent is done with this thread.", thread);
      const spending = await readSpending(db.query, thread);
      run = new Run(services, row, lease, stopper, spending, options);
      await loseOpenCalls(lease.query);
      if (lease.tookOver) await run.transcript.record({ type: "taken_over", step: spending.own.steps });
      return run;
    } catch (error) {
      // Report the original error. A lease that cannot be released stops being renewed, so it expires.
      await (run?.close() ?? lease.release()).catch(() => {});
      throw error;
    }
  }

  /**
   * Returns the update for a state that predates the owner's last amendment or grant. The update applies to whichever
   * checkpoint a run starts from.
   */
  amendmentTo({ job, formerJob, plan }: Pick<State, "job" | "formerJob" | "plan">): Update | undefined {
    const { granted } = this.settings.current;
    if (job === this.#upToDate?.job && granted === this.#upToDate.granted) return undefined;
    const inForce = this.#jobInForce(job, plan);
    if (inForce === job || sameJson(job, inForce)) {
      this.#upToDate = { job, granted };
      return undefined;
    }
    // A grant does not change the work, so the planner need not be told of it.
    const isOnlyGranted = sameJson(withGrants(job, plan, granted), inForce);
    return { job: asAmendment(inForce), formerJob: isOnlyGranted ? formerJob : (formerJob ?? job) };
  }

  #jobInForce(saved: Job, plan: Plan): Job {
    return withGrants(this.#amended ?? saved, plan, this.settings.current.granted);
  }

  contextFor({ job: saved, plan, window }: Pick<State, "job" | "plan" | "window">): RunContext {
    const job = this.#jobInForce(saved, plan);
    const { services, lease, transcript, settings, stopper } = this;
    const folder = this.#folder;
    const outside = () =>
      [...(services.tools ?? []), ...(services.mcpTools ?? this.#servers?.tools ?? [])].filter(
        ({ effect }) => effect === "read" || !settings.current.isRacer,
      );
    const model = (role: Role, requested?: string) =>
      settings.model(role, job, currentMilestone(plan)?.escalations, requested);
    this.#secrets ??= new FolderSecrets(job.workspace);
    const secrets = this.#secrets;
    const redact = (text: string) => secrets.redact(redactor(job, services.env)(text));
    const record = (event: Event) => transcript.record(asRecorded(event, currentMilestone(plan)?.id ?? "", redact));
    return {
      ...{ services, job, plan, lease, transcript, folder, secrets, redact },
      ...{ effects: this.effects, ledger: this.ledger, estimates: this.#estimates, telemetry: this.telemetry },
      thread: this.row,
      children: this.children,
      head: window.head,
      query: services.db.query,
      get settings() {
        return settings.current;
      },
      saveFindings: (change) => settings.change(change),
      get budget() {
        return budgetOf(job, settings.current);
      },
      model,
      hasOwnModel: hasOwnModel(job, settings.current, services),
      sizes: (role) => sizesFor(job, model(role)),
      get checkout() {
        return folder.checkout;
      },
      get outside() {
        return outside();
      },
      connect: (signal) => this.#connect(job, record, signal),
      once: (task, work) => this.once(task, work),
      record,
      showActivity: (text) => this.observer.onActivity?.(text),
      signal: stopper.signal,
      finalSignal: stopper.finalSignal,
      wait: (ms, reason) => stopper.wait(ms, reason),
    };
  }

  /** Keeps the latest state, so that the owner's hook can be told however this run ends. */
  remember(state: State): void {
    this.#latest = state;
    if (state.job.notify) this.#dismissCrashWatch ??= watchForCrash(this.services, this.row.id);
  }

  get lastKnown(): LastKnown | undefined {
    const { services, row, settings, ledger } = this;
    const state = this.#latest;
    return (
      state && { job: state.job, status: describeState(services.home, row, state, settings.current, ledger.spent) }
    );
  }

  once<T>(task: string, work: () => T): T | undefined {
    if (this.#done.has(task)) return undefined;
    this.#done.add(task);
    return work();
  }

  /** Runs work that need not delay a step but must finish before the run ends. A failure of the work is ignored. */
  inBackground(work: () => Promise<unknown>): void {
    this.#background = this.#background.then(work).catch(() => {});
  }

  /** Links this run to the queued run that it serves, so that cancelling the queued run pauses this run. */
  attemptFor(queued: string): void {
    this.#queued = queued;
  }

  /** Marks the queued run as at work, so that a later crash counts against it and not against the worker's startup. */
  async beginWork(): Promise<void> {
    const queued = this.#queued;
    if (queued) await this.once("begin work", () => markAtWork(this.lease, queued));
  }

  /** Saving a checkpoint also finds out whether the inbox is empty, which spares most supersteps a query. */
  async readInbox(): Promise<Inbox> {
    return this.#inboxIsEmpty ? EMPTY_INBOX : readInbox(this.services.db.query, this.row.id);
  }

  /** Returns the function through which the saver writes checkpoints during one call of the graph. */
  backgroundSave(): BackgroundSave {
    this.#inboxIsEmpty = false;
    return (write) => {
      const entries = this.transcript.takeUnsaved();
      return this.lease.writeInBackground(async () => {
        this.#inboxIsEmpty = (await write(entries))[0]?.inboxIsEmpty === true;
      });
    };
  }

  /** Keeps the run out of JSON. A run holds the environment and is in the graph's config, which streams may print. */
  toJSON(): undefined {}

  /** @param last Commits together with the release of the lease. */
  async close(last?: (query: Query) => Promise<unknown>): Promise<void> {
    // Errors are ignored: a child that does not stop cleanly is aborted, and the next run removes leftover checkouts.
    if (!this.row.parent) await this.children.close().catch(() => {});
    this.#unwatch();
    this.telemetry.close();
    this.stopper.abort(new Error("The run has ended."));
    await Promise.allSettled([this.#folder.close(), this.#background, this.#servers?.close()]);
    await this.lease.release(last).finally(this.#dismissCrashWatch);
  }

  async #connect(job: Job, record: RunContext["record"], signal?: AbortSignal): Promise<void> {
    if (this.#servers || this.services.mcpTools || Object.keys(job.mcp).length === 0) return;
    this.observer.onActivity?.("starting MCP servers");
    const { connectServers } = await import("../tools/mcp/tools.js");
    const { tools, problems, close } = await connectServers(job, this.services.env, signal);
    this.#servers = { tools: tools.map((tool) => this.services.wrap?.tool(tool) ?? tool), problems, close };
    for (const problem of problems) await record({ type: "tool_left_out", problem });
  }
}

/** Prepares an event for storage: redacts and clips it, and adds the current milestone if it reports on an attempt. */
function asRecorded(event: Event, milestone: string, redact: (text: string) => string): Event {
  const fields = Object.entries(event).map(([key, value]) => [
    key,
    typeof value === "string" && key !== "type" ? clip(redact(value), MAX_FIELD_CHARS) : value,
  ]);
  return { ...Object.fromEntries(fields), ...(ATTEMPT_KINDS.includes(wordEvent(event).kind) && { milestone }) };
}
