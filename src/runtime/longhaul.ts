import { realpath } from "node:fs/promises";
import type { StructuredToolInterface } from "@langchain/core/tools";
import { type Env, homeFolder } from "../base/environment.js";
import { BusyError, UsageError } from "../base/errors.js";
import { canonicalJson } from "../base/text.js";
import type { CustomCheck } from "../checks/outcome.js";
import type { Logged } from "../db/entries.js";
import { isCancel, liftHolds, postSteering, setHold } from "../db/inbox.js";
import { openDatabase } from "../db/open.js";
import { createThread, findByName, findThread, listThreads } from "../db/threads.js";
import { type LogPage, readLog } from "../db/transcript.js";
import { MAX_NOTE_CHARS } from "../engine/decisions.js";
import { asMarkdown, readReport } from "../engine/report.js";
import type { ThreadStatus } from "../engine/status.js";
import { assembleGraph, type LonghaulGraph } from "../graph/build.js";
import { loadThread, readStatus, type Thread } from "../graph/threads.js";
import { parseJob } from "../job/parse.js";
import type { JobInput } from "../job/schema.js";
import type { Settings } from "../job/settings.js";
import { type Fact, forgetFact, listFacts } from "../memory/facts.js";
import type { SuppliedModels } from "../models/resolve.js";
import { redactor } from "../models/secrets.js";
import type { OutsideTool } from "../tools/action.js";
import { asOutsideTool } from "../tools/define.js";
import { assertFolderFree } from "../workspace/folders.js";
import { inPlace } from "../workspace/location.js";
import { type Context, openThread, statusOf } from "./context.js";
import { type DecisionInput, recordDecision } from "./decide.js";
import { detach } from "./detach.js";
import { drive } from "./drive.js";
import { type DriveOptions, sleepUntil } from "./follow.js";
import { type Checkpoint, type Difference, diffBetween, listHistory, type Moment, momentAt } from "./history.js";
import { preflight } from "./preflight.js";
import { type Pruned, prune } from "./prune.js";
import { recheck, type Verdict } from "./recheck.js";
import { remove } from "./remove.js";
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
  /** Told of a wait that belongs to no thread, such as the creation of the embedded database. */
  onNotice?(text: string): void;
}

export interface RunOptions extends Omit<DriveOptions, "budget"> {
  /** Unique in the database. Running the same job under the same name continues its thread. */
  name?: string;
  /** Lists outside actions instead of making them. It holds for the thread's whole life. */
  dryRun?: boolean;
}

type Watching = Pick<DriveOptions, "onLog" | "onActivity">;

const MAX_NAME_CHARS = 200;

export function checkName(name: string | undefined): void {
  if (name !== undefined && (!name.trim() || name.length > MAX_NAME_CHARS)) {
    throw new UsageError(`A name has 1 to ${MAX_NAME_CHARS} characters.`);
  }
}

const contexts = new WeakMap<Longhaul, Context>();

/** For the server and the workers. It is kept off the class, which is public. */
export const contextOf = (longhaul: Longhaul): Context => contexts.get(longhaul) as Context;

/**
 * The operations on threads. A thread is given by its id, a unique prefix of it, or its name.
 * A point is `step:N`, `milestone:ID` or a checkpoint's id.
 */
export class Longhaul {
  readonly #context: Context;

  /** Connects to nothing until it is used. */
  constructor({ env = process.env, tools = [], checks, models, onNotice }: LonghaulOptions = {}) {
    const services = {
      db: openDatabase(env, onNotice),
      home: homeFolder(env),
      env,
      tools: tools.map(asOutsideTool),
      checks,
      models,
    };
    this.#context = { ...services, graph: assembleGraph(services) };
    contexts.set(this, this.#context);
  }

  /** The compiled graph, with its Postgres saver. Driving it directly keeps every promise. */
  get graph(): LonghaulGraph {
    return this.#context.graph;
  }

  /** Starts a job and drives it until it ends or waits. A stop is a status, not an error. */
  async run(input: JobInput, options: RunOptions = {}): Promise<ThreadStatus> {
    const { query } = this.#context.db;
    const { name, model, price, dryRun = false } = options;
    checkName(name);
    const job = parseJob(input);
    let row = name === undefined ? undefined : await findByName(query, name);
    if (!row) {
      preflight(job, { model, price }, this.#context);
      const folder = inPlace(job);
      if (folder) await assertFolderFree(query, "", await realpath(folder));
      row = await createThread(query, name, JSON.stringify(job), JSON.stringify({ dryRun } satisfies Settings));
    }
    // Parsed again, so that a default added by a later release does not count as a change.
    if (!row.job || canonicalJson(parseJob(JSON.parse(row.job))) !== canonicalJson(job)) {
      throw new UsageError(`The job has changed since "${name}" started. Resume that thread, or choose another name.`);
    }
    if (dryRun !== Boolean(JSON.parse(row.settings).dryRun)) {
      throw new UsageError(`"${name}" is ${dryRun ? "not " : ""}a dry run. Choose another name.`);
    }
    return row.hold === "pause" ? this.status(row.id) : this.#driveOn(row.id, options);
  }

  /** Continues a thread. Throws `BusyError` if another live process has it or its folder. */
  async resume(thread: string, options: DriveOptions = {}): Promise<ThreadStatus> {
    const { id, live } = await findThread(this.#context.db.query, thread);
    if (!live) await liftHolds(this.#context.db.query, id, ["pause"]);
    return this.#driveOn(id, options);
  }

  /** Records a decision, for the next `resume` to act on. Sending the same one twice is harmless. */
  async decide(thread: string, decision: DecisionInput): Promise<ThreadStatus> {
    await recordDecision(this.#context, await openThread(this.#context, thread), decision);
    return this.status(thread);
  }

  /** Adds a note that every later prompt repeats. A running thread takes it in before its next call. */
  async steer(thread: string, text: string): Promise<ThreadStatus> {
    if (!text.trim() || text.length > MAX_NOTE_CHARS)
      throw new UsageError(`A note has 1 to ${MAX_NOTE_CHARS} characters.`);
    const { row, state } = await this.#unfinished(thread);
    await postSteering(this.#context.db.query, row.id, redactor(state.job, this.#context.env)(text));
    return this.status(row.id);
  }

  /** Stops a thread once its call in flight has finished. Only `resume` lifts this. */
  async pause(thread: string): Promise<ThreadStatus> {
    const { row } = await this.#unfinished(thread);
    await setHold(this.#context.db.query, row.id, "pause");
    return this.status(row.id);
  }

  /** Ends a thread, cutting off its call in flight. If another process is running it, that one winds it up. */
  async cancel(
    thread: string,
    { undo = false, ...watching }: { undo?: boolean } & Watching = {},
  ): Promise<ThreadStatus> {
    const loaded = await openThread(this.#context, thread);
    if (loaded.state.status !== "cancelled") await this.#unfinished(thread);
    await setHold(this.#context.db.query, loaded.row.id, undo ? "undo" : "cancel");
    await drive(this.#context, loaded, watching).catch((error) => {
      if (!(error instanceof BusyError)) throw error;
    });
    return this.status(loaded.row.id);
  }

  status(thread: string): Promise<ThreadStatus> {
    return statusOf(this.#context, thread);
  }

  /** The newest threads first. */
  async list({ limit = 50 } = {}): Promise<ThreadStatus[]> {
    const statuses: ThreadStatus[] = [];
    for (const row of await listThreads(this.#context.db.query, limit)) {
      const thread = await loadThread(this.#context, row);
      if (thread) statuses.push(await readStatus(this.#context, thread));
    }
    return statuses;
  }

  /** A page of the thread's log, oldest first. */
  async logs(thread: string, page: LogPage = {}): Promise<Logged[]> {
    return readLog(this.#context.db.query, await this.#id(thread), page);
  }

  /** The status, with the report in Markdown. */
  async report(thread: string): Promise<ThreadStatus & { report: string }> {
    const loaded = await openThread(this.#context, thread);
    const current = await readStatus(this.#context, loaded);
    const { status, reason, budget } = current;
    const report = await readReport(
      this.#context.db.query,
      current.thread,
      { ...loaded.state, status, reason },
      budget.currency,
    );
    return { ...current, report: asMarkdown(report) };
  }

  /** Runs the final checks again, on the files as they are now. */
  async verify(thread: string): Promise<Verdict> {
    const { row, state } = await openThread(this.#context, thread);
    if (row.live) throw new BusyError("The thread is running, so its files may change under the checks.", row.id);
    return recheck(this.#context, row.id, state);
  }

  /** Checkpoints, newest first. `before` is a point. */
  async history(
    thread: string,
    { limit = 50, before }: { limit?: number; before?: string } = {},
  ): Promise<Checkpoint[]> {
    return listHistory(this.#context, await this.#id(thread), limit, before);
  }

  /** The state at a point, and the exact prompt that led to it. */
  async show(thread: string, point: string): Promise<Moment> {
    return momentAt(this.#context, await this.#id(thread), point);
  }

  /** How the files changed between two points, or from one to the head. */
  async diff(thread: string, from: string, to?: string): Promise<Difference> {
    return diffBetween(this.#context, await openThread(this.#context, thread), from, to);
  }

  /** Takes plan, conversation and files back to a point, undoes later reversible actions, and leaves it paused. */
  async rewind(thread: string, point: string, watching: Watching = {}): Promise<ThreadStatus> {
    await rewind(this.#context, await openThread(this.#context, thread), point, watching);
    return this.status(thread);
  }

  /** Branches into a new, paused thread with a folder of its own. It undoes nothing. */
  async fork(
    thread: string,
    point: string,
    { name, ...watching }: { name?: string } & Watching = {},
  ): Promise<ThreadStatus> {
    checkName(name);
    return this.status(await fork(this.#context, await openThread(this.#context, thread), point, name, watching));
  }

  /** Deletes a thread and its private folder. Its forks, and the record of its actions and its spend, stay. */
  async remove(thread: string): Promise<{ thread: string }> {
    const id = await this.#id(thread);
    await remove(this.#context, id);
    return { thread: id };
  }

  /** Thins out the checkpoints, snapshots and stream logs of a thread, or of all. The newest `keep` checkpoints stay. */
  async prune(thread?: string, { keep = 20 } = {}): Promise<Pruned[]> {
    if (!Number.isInteger(keep) || keep < 1) throw new UsageError("At least one checkpoint must be kept.");
    const ids =
      thread === undefined
        ? (await listThreads(this.#context.db.query, null)).map(({ id }) => id)
        : [await this.#id(thread)];
    return prune(this.#context, ids, keep);
  }

  /** What threads have remembered, newest first. A project is a job's `project`, or its workspace's absolute path. */
  memories({ project, limit = 200 }: { project?: string; limit?: number } = {}): Promise<Fact[]> {
    return listFacts(this.#context.db.query, project, limit);
  }

  forget(id: string): Promise<void> {
    return forgetFact(this.#context.db.query, id);
  }

  close(): Promise<void> {
    return this.#context.db.close();
  }

  /** A long sleep is waited out between two runs, holding neither the lease nor the folder. */
  async #driveOn(id: string, given: DriveOptions): Promise<ThreadStatus> {
    for (let options = given; ; options = { ...given, model: undefined, budget: undefined, price: undefined }) {
      const thread = await openThread(this.#context, id);
      const before = await readStatus(this.#context, thread);
      if (before.status === "complete" || before.status === "cancelled") return before;
      await (options.detach ? detach : drive)(this.#context, thread, options);
      const after = await this.status(id);
      if (!after.wake_at || options.wait === false || options.detach) return after;
      if (!(await sleepUntil(this.#context, id, after.wake_at, after.budget, options))) return this.#awoken(id);
    }
  }

  /** The status after a person has cut a sleep short. Whoever cancelled it may still be winding it up. */
  async #awoken(id: string): Promise<ThreadStatus> {
    const { hold } = await findThread(this.#context.db.query, id);
    const status = await this.status(id);
    return isCancel(hold)
      ? { ...status, status: "cancelled", reason: "It was cancelled on request.", waiting: [] }
      : status;
  }

  async #id(thread: string): Promise<string> {
    return (await findThread(this.#context.db.query, thread)).id;
  }

  async #unfinished(reference: string): Promise<Thread> {
    const thread = await openThread(this.#context, reference);
    const { status } = await readStatus(this.#context, thread);
    if (status === "complete" || status === "cancelled") throw new UsageError(`The thread is ${status}.`);
    return thread;
  }
}
