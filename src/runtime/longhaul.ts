import { realpath } from "node:fs/promises";
import { type Env, homeFolder } from "../base/environment.js";
import { BusyError, UsageError } from "../base/errors.js";
import type { Logged } from "../db/entries.js";
import { openDatabase } from "../db/open.js";
import { createThread, fileDecision, findByName, findThread, listThreads, readDecision } from "../db/threads.js";
import { type LogPage, readLog } from "../db/transcript.js";
import { type Decision, decisionSchema, MAX_NOTE_CHARS, misfit } from "../engine/people.js";
import { buildReport } from "../engine/report.js";
import { assembleGraph, type LonghaulGraph } from "../graph/build.js";
import { parseJob } from "../job/parse.js";
import type { JobInput } from "../job/schema.js";
import { redactor } from "../models/secrets.js";
import { assertFolderFree } from "../workspace/folders.js";
import { type DriveOptions, drive } from "./drive.js";
import { preflight } from "./preflight.js";
import { recheck, type Verdict } from "./recheck.js";
import { type Context, loadState, readStatus, type ThreadStatus } from "./status.js";

export interface LonghaulOptions {
  /** Where `LONGHAUL_HOME`, `LONGHAUL_DATABASE_URL`, the model and its key are read from. Default: `process.env`. */
  env?: Env;
  /** Told of a wait that belongs to no thread, such as the creation of the embedded database. */
  onNotice?(text: string): void;
}

export interface RunOptions extends Omit<DriveOptions, "budget"> {
  /** Unique in the database. Running the same job under the same name continues its thread. */
  name?: string;
}

const MAX_NAME_CHARS = 200;

/** The operations on threads. Wherever one takes a thread, that is its id, a unique prefix of it, or its name. */
export class Longhaul {
  readonly #context: Context;

  /** Connects to nothing until it is used. */
  constructor({ env = process.env, onNotice }: LonghaulOptions = {}) {
    const services = { db: openDatabase(env, onNotice), home: homeFolder(env), env };
    this.#context = { ...services, graph: assembleGraph(services) };
  }

  /** The compiled graph, with its Postgres saver. Driving it directly keeps every promise. */
  get graph(): LonghaulGraph {
    return this.#context.graph;
  }

  /** Starts a job and drives it until it is complete or waits. A stop is a status, not an error. */
  async run(input: JobInput, options: RunOptions = {}): Promise<ThreadStatus> {
    const { db, env } = this.#context;
    const { name, model } = options;
    if (name !== undefined && (!name.trim() || name.length > MAX_NAME_CHARS)) {
      throw new UsageError(`A name has 1 to ${MAX_NAME_CHARS} characters.`);
    }
    const job = parseJob(input);
    let row = name === undefined ? undefined : await findByName(db.query, name);
    if (!row) {
      await preflight(job, { model }, env);
      if (job.workspace.path) await assertFolderFree(db.query, "", await realpath(job.workspace.path));
      row = await createThread(db.query, name, JSON.stringify(job));
    }
    // Parsed again, so that a default added by a later release does not count as a change.
    if (!row.job || JSON.stringify(parseJob(JSON.parse(row.job))) !== JSON.stringify(job)) {
      throw new UsageError(`The job has changed since "${name}" started. Resume that thread, or choose another name.`);
    }
    return this.resume(row.id, options);
  }

  /** Continues a thread. Throws `BusyError` if another live process has it or its folder. */
  async resume(thread: string, options: DriveOptions = {}): Promise<ThreadStatus> {
    const { row, state } = await this.#load(thread);
    const before = await readStatus(this.#context, row, state);
    if (before.status === "complete") return before;
    await drive(this.#context, row, state.job, options);
    return this.status(row.id);
  }

  /** Records a decision, for the next `resume` to act on. Sending the same one twice is harmless. */
  async decide(thread: string, decision: Omit<Decision, "id"> & { id?: string }): Promise<ThreadStatus> {
    const { db, env } = this.#context;
    const { row, state } = await this.#load(thread);
    const [waiting] = state.waiting;
    const id = decision.id ?? waiting?.id;
    if (id === undefined) throw new UsageError(`Nothing is waiting. See: longhaul status ${row.id}`);
    const text = decision.text && redactor(state.job, env)(decision.text);
    const parsed = decisionSchema.safeParse({ ...decision, id, text });
    if (!parsed.success) throw new UsageError(`That is no decision, or its text is over ${MAX_NOTE_CHARS} characters.`);

    const json = JSON.stringify(parsed.data);
    let standing = await readDecision(db.query, row.id, id);
    if (!standing) {
      const problem = waiting ? misfit(waiting, parsed.data) : `"${id}" is not waiting, and nothing else is.`;
      const hint = waiting?.kind === "stopped" ? ` The thread is ${state.status}: resume it.` : "";
      if (problem) throw new UsageError(problem + hint);
      standing = await fileDecision(db.query, row.id, id, json);
    }
    if (standing !== json) throw new UsageError(`${id} has already been decided: ${JSON.parse(standing).decision}.`);
    return this.status(row.id);
  }

  async status(thread: string): Promise<ThreadStatus> {
    const { row, state } = await this.#load(thread);
    return readStatus(this.#context, row, state);
  }

  /** The newest threads first. */
  async list({ limit = 50 } = {}): Promise<ThreadStatus[]> {
    const statuses: ThreadStatus[] = [];
    for (const row of await listThreads(this.#context.db.query, limit)) {
      const state = await loadState(this.#context, row);
      if (state) statuses.push(await readStatus(this.#context, row, state));
    }
    return statuses;
  }

  /** A page of the thread's log, oldest first. */
  async logs(thread: string, page: LogPage = {}): Promise<Logged[]> {
    const { query } = this.#context.db;
    return readLog(query, (await findThread(query, thread)).id, page);
  }

  /** The status, with the report in Markdown. */
  async report(thread: string): Promise<ThreadStatus & { report: string }> {
    const { row, state } = await this.#load(thread);
    const current = await readStatus(this.#context, row, state);
    const { status, reason, budget } = current;
    const report = await buildReport(this.#context.db.query, row.id, { ...state, status, reason }, budget.currency);
    return { ...current, report };
  }

  /** Runs the final checks again, on the files as they are now. */
  async verify(thread: string): Promise<Verdict> {
    const { row, state } = await this.#load(thread);
    if (row.live) throw new BusyError("The thread is running, so its files may change under the checks.", row.id);
    return recheck(this.#context, row.id, state);
  }

  close(): Promise<void> {
    return this.#context.db.close();
  }

  async #load(thread: string) {
    const row = await findThread(this.#context.db.query, thread);
    const state = await loadState(this.#context, row);
    if (!state) throw new UsageError(`Thread ${row.id} has no checkpoint in this database.`);
    return { row, state };
  }
}
