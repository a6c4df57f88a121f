import type { StructuredToolInterface } from "@langchain/core/tools";
import { type Env, homeFolder } from "../base/environment.js";
import { BusyError, UsageError } from "../base/errors.js";
import type { CustomCheck } from "../check-results/outcome.js";
import type { FileChange } from "../db/changes.js";
import type { Logged } from "../db/entries.js";
import { setHold } from "../db/inbox.js";
import { type LogPage, readLog } from "../db/log.js";
import { openDatabase } from "../db/open.js";
import { assertNoChild, findThread, listThreads } from "../db/threads.js";
import { assembleGraph, type LonghaulGraph } from "../graph/build.js";
import type { DriveOptions } from "../graph/drive.js";
import { type JobPatch, mergeJob } from "../job/merge.js";
import { parseJob } from "../job/parse.js";
import type { Job, JobInput } from "../job/schema.js";
import { withSandbox } from "../job/shell.js";
import { type Fact, forgetFact, listFacts } from "../memory/facts.js";
import type { SuppliedModels } from "../models/resolve.js";
import type { Services } from "../run/context.js";
import type { ThreadStatus } from "../status/describe.js";
import { openThread, statusOf } from "../status/read.js";
import type { OutsideTool } from "../tools/action.js";
import { asOutsideTool } from "../tools/define.js";
import { type Amended, type Amendment, amend, amendmentBy } from "./amend.js";
import { apply, finishCutOffLanding } from "./apply.js";
import { type CommittedWork, commit } from "./commit/commit.js";
import { type DecisionInput, decide, openUnfinished, pause, steer } from "./decide.js";
import { type Difference, diffSnapshots, historyOfFile, snapshotsAround } from "./differences.js";
import { createFollowUp, type FollowUp } from "./follow-up.js";
import { runInForeground } from "./foreground.js";
import { type Checkpoint, listHistory } from "./history.js";
import { listStatuses, statusWithReport } from "./inspect.js";
import { type JobInForce, jobInForce } from "./job-in-force.js";
import { afterLettingGo } from "./letting-go.js";
import { type Moment, momentAt } from "./moments.js";
import { checkName } from "./names.js";
import { type Pruned, prune } from "./prune.js";
import { recheck, type Verdict } from "./recheck.js";
import { remove } from "./remove.js";
import { resume, runUnlessPaused } from "./run-to-stop.js";
import type { ThreadServices } from "./services.js";
import { findOrStart } from "./start.js";
import { tasksOfItems } from "./tasks/items.js";
import { runTasks } from "./tasks/run-tasks.js";
import type { Outcome } from "./tasks/task.js";
import { fork, rewind } from "./travel.js";

export interface LonghaulOptions {
  /** Where `LONGHAUL_HOME`, `LONGHAUL_DATABASE_URL`, the model and its key are read from. Default: `process.env`. */
  env?: Env;
  /** From `defineTool`, or LangChain tools, which count as irreversible. Every job gets them. */
  tools?: (OutsideTool | StructuredToolInterface)[];
  /** From `defineCheck`. */
  checks?: CustomCheck[];
  /** LangChain chat models by role, in place of the job's endpoints. */
  models?: SuppliedModels;
  /** Receives notices of waits that belong to no thread, such as the creation of the embedded database. */
  onNotice?(text: string): void;
}

export interface RunOptions extends Omit<DriveOptions, "budget"> {
  /** Unique in the database. Running the same job under the same name continues its thread. */
  name?: string;
  /** Lists outside actions instead of performing them. This applies for the thread's whole life. */
  dryRun?: boolean;
  /** Starts a new thread although an unfinished one has this job and folder. */
  again?: boolean;
}

type Watching = Pick<DriveOptions, "onLog" | "onActivity">;

type AmendOptions = Pick<Amendment, "model" | "price" | "version" | "dryRun" | "by"> & { replace?: boolean };
type FollowUpOptions = Omit<RunOptions, "again"> & Pick<FollowUp, "key">;
type FollowUpKeys = JobPatch & { goal: string };

/** What Longhaul's own commands may set, and programs may not. */
type Internals = Pick<Services, "outage" | "wrap">;

const INTERNALS = Symbol("internals");
const servicesByInstance = new WeakMap<Longhaul, ThreadServices>();

/* `servicesOf` and `longhaulWith` are kept off the class, which is public. */
export const servicesOf = (longhaul: Longhaul): ThreadServices => servicesByInstance.get(longhaul) as ThreadServices;
export const longhaulWith = (options: LonghaulOptions, internals: Internals): Longhaul =>
  new Longhaul({ ...options, [INTERNALS]: internals } as LonghaulOptions);

/**
 * The operations on threads. A thread is given by its id, a unique prefix of it, or its name.
 * A point is `step:N`, `milestone:ID` or a checkpoint's id.
 */
export class Longhaul {
  readonly #services: ThreadServices;

  /** Connects to nothing until it is used. */
  constructor(options: LonghaulOptions = {}) {
    const { env = process.env, tools = [], checks, models, onNotice } = options;
    const services = {
      ...(options as { [INTERNALS]?: Internals })[INTERNALS],
      db: openDatabase(env, onNotice),
      home: homeFolder(env),
      env,
      tools: tools.map(asOutsideTool),
      checks,
      models,
    };
    this.#services = { ...services, graph: assembleGraph(services) };
    servicesByInstance.set(this, this.#services);
  }

  /** The compiled graph, with its Postgres saver. Longhaul's guarantees also hold when you drive it directly. */
  get graph(): LonghaulGraph {
    return this.#services.graph;
  }

  /**
   * Starts a job and drives it until it ends or waits. A stop is a status, not an error. If an unfinished thread has
   * this job and folder, that thread goes on.
   */
  async run(input: JobInput, options: RunOptions = {}): Promise<ThreadStatus> {
    const { row } = await findOrStart(this.#services, { ...options, written: parseJob(input) });
    return runUnlessPaused(this.#services, row, options);
  }

  /** Continues a thread. Throws `BusyError` if another live process has it or its folder. */
  resume(thread: string, options: DriveOptions = {}): Promise<ThreadStatus> {
    return resume(this.#services, thread, options);
  }

  /** Runs a job with `deliver: each`, with a thread and a branch for each item. A second call resumes those threads. */
  async runEach(input: JobInput, options: Omit<RunOptions, "detach"> = {}): Promise<Outcome[]> {
    return runTasks(this.#services, await tasksOfItems(this.#services, parseJob(input), options), options);
  }

  /**
   * Changes a stopped thread's job, for the next `resume` to go on with.
   * @param changes Some of a job's keys, which are merged into it. With `replace`, a whole job.
   */
  async amend(thread: string, changes: JobPatch, { replace, ...options }: AmendOptions = {}): Promise<Amended> {
    return amend(this.#services, thread, { ...options, ...amendmentBy(changes, replace) });
  }

  /** The job in force, with the flags of every run and the planner's approved checks in it. */
  async job(thread: string): Promise<JobInForce> {
    return jobInForce(await openThread(this.#services, thread));
  }

  /**
   * Runs a further goal on a finished thread, as a new thread that has its folder, its settings and what it learned.
   * @param goal Or some of a job's keys, such as `{ goal, done_when, budget }`.
   */
  async continue(thread: string, goal: string | FollowUpKeys, options: FollowUpOptions = {}): Promise<ThreadStatus> {
    checkName(options.name);
    const changes = typeof goal === "string" ? { goal } : goal;
    const job = (inherited: Job) => mergeJob({ ...inherited, goal: "" }, changes);
    const row = await createFollowUp(this.#services, thread, { ...options, job });
    return runUnlessPaused(this.#services, row, options);
  }

  /** Makes the work of a thread, and of those that it follows, a branch in the owner's repository. */
  commit(thread: string, { branch }: { branch?: string } = {}): Promise<CommittedWork> {
    return commit(this.#services, thread, branch);
  }

  /** Lands a stopped thread's verified work in the owner's folder now or, with `unverified`, all of its work. */
  async apply(
    thread: string,
    { unverified = false, ...watching }: { unverified?: boolean } & Watching = {},
  ): Promise<ThreadStatus & { applied: string[] }> {
    const opened = await openThread(this.#services, (await afterLettingGo(this.#services, thread)).id);
    const applied = await apply(this.#services, opened, unverified, watching);
    return { ...(await this.status(opened.row.id)), applied };
  }

  /** Records a decision, for the next `resume` to act on. Sending the same one twice is harmless. */
  decide(thread: string, decision: DecisionInput): Promise<ThreadStatus> {
    return decide(this.#services, thread, decision);
  }

  /** Adds a note that every later prompt repeats. A running thread reads the note before its next call. */
  steer(thread: string, text: string): Promise<ThreadStatus> {
    return steer(this.#services, thread, text);
  }

  /** Stops a thread once its call in flight has finished. Only `resume` lifts the pause. */
  pause(thread: string): Promise<ThreadStatus> {
    return pause(this.#services, thread);
  }

  /**
   * Ends a thread, cutting off its call in flight. If another process is running it, that process carries out the
   * cancellation.
   */
  async cancel(
    thread: string,
    { undo = false, ...watching }: { undo?: boolean } & Watching = {},
  ): Promise<ThreadStatus> {
    const loaded = await openThread(this.#services, thread);
    assertNoChild(loaded.row);
    if (loaded.state.status !== "cancelled") await openUnfinished(this.#services, thread);
    await finishCutOffLanding(this.#services, loaded.row);
    await setHold(this.#services.db.query, loaded.row.id, undo ? "undo" : "cancel");
    await runInForeground(this.#services, loaded, watching).catch((error) => {
      if (!(error instanceof BusyError)) throw error;
    });
    return this.status(loaded.row.id);
  }

  status(thread: string): Promise<ThreadStatus> {
    return statusOf(this.#services, thread);
  }

  /** The newest threads first. */
  list({ limit = 50 } = {}): Promise<ThreadStatus[]> {
    return listStatuses(this.#services, limit);
  }

  /** A page of the thread's log, oldest first. */
  async logs(thread: string, page: LogPage = {}): Promise<Logged[]> {
    return readLog(this.#services.db.query, await this.#id(thread), page);
  }

  /** The status, with the report in Markdown. */
  report(thread: string): Promise<ThreadStatus & { report: string }> {
    return statusWithReport(this.#services, thread);
  }

  /** Runs the final checks again, on the files as they are now. With `sandbox: false` they run without one. */
  async verify(thread: string, { sandbox = true }: { sandbox?: boolean } = {}): Promise<Verdict> {
    const { row, state } = await openThread(this.#services, thread);
    assertNoChild(row);
    if (row.live) throw new BusyError("The thread is running, so its files may change under the checks.", row.id);
    const { job } = state;
    const shell = sandbox ? job.tools.shell : withSandbox(job, "off");
    return recheck(this.#services, row.id, { ...state, job: { ...job, tools: { ...job.tools, shell } } });
  }

  /** Checkpoints, newest first. `before` is a point. */
  async history(
    thread: string,
    { limit = 50, before }: { limit?: number; before?: string } = {},
  ): Promise<Checkpoint[]> {
    return listHistory(this.#services, await this.#id(thread), limit, before);
  }

  /** The state at a point, and the exact prompt that led to it. */
  async show(thread: string, point: string): Promise<Moment> {
    return momentAt(this.#services, await this.#id(thread), point);
  }

  /** Lists the steps and other events that changed a file on the present branch, newest first. */
  async fileHistory(thread: string, path: string, { limit = 50 } = {}): Promise<FileChange[]> {
    return historyOfFile(this.#services, await openThread(this.#services, thread), path, limit);
  }

  /** Compares the files at two points, or at one point and the head. With no point, it shows the whole job's work. */
  async diff(thread: string, from?: string, to?: string): Promise<Difference> {
    const opened = await openThread(this.#services, thread);
    return diffSnapshots(this.#services, opened.row.id, await snapshotsAround(this.#services, opened, from, to));
  }

  /** Restores the plan, conversation and files of a point, undoes later reversible actions, and pauses the thread. */
  async rewind(thread: string, point: string, watching: Watching = {}): Promise<ThreadStatus> {
    await rewind(this.#services, await openThread(this.#services, thread), point, watching);
    return this.status(thread);
  }

  /**
   * Branches into a new, paused thread with a folder of its own. It undoes nothing.
   * @param key An idempotency key. The same fork with the same key, or the same name, is created only once.
   */
  async fork(
    thread: string,
    point: string,
    { name, key, ...watching }: { name?: string; key?: string } & Watching = {},
  ): Promise<ThreadStatus> {
    checkName(name);
    return this.status(
      await fork(this.#services, await openThread(this.#services, thread), point, { name, key }, watching),
    );
  }

  /** Deletes a thread and its private folder. Its forks, and the record of its actions and its spend, stay. */
  async remove(thread: string): Promise<{ thread: string }> {
    const row = await findThread(this.#services.db.query, thread);
    await finishCutOffLanding(this.#services, row);
    await remove(this.#services, row.id);
    return { thread: row.id };
  }

  /**
   * Thins out the checkpoints, snapshots and stream logs of a thread, or of all. The newest `keep` checkpoints stay.
   */
  async prune(thread?: string, { keep = 20 } = {}): Promise<Pruned[]> {
    if (!Number.isInteger(keep) || keep < 1) throw new UsageError("At least one checkpoint must be kept.");
    const { query } = this.#services.db;
    const rows = thread === undefined ? await listThreads(query, null) : [await findThread(query, thread)];
    rows.forEach(assertNoChild);
    return prune(
      this.#services,
      rows.map(({ id }) => id),
      keep,
    );
  }

  /** What threads have remembered, newest first. A project is a job's `project`, or its workspace's absolute path. */
  memories({ project, limit = 200 }: { project?: string; limit?: number } = {}): Promise<Fact[]> {
    return listFacts(this.#services.db.query, project, limit);
  }

  forget(id: string): Promise<void> {
    return forgetFact(this.#services.db.query, id);
  }

  close(): Promise<void> {
    return this.#services.db.close();
  }

  async #id(thread: string): Promise<string> {
    return (await findThread(this.#services.db.query, thread)).id;
  }
}
