import { Command, isGraphDrained, RunControl, type StateSnapshot } from "@langchain/langgraph";
import { UsageError } from "../base/errors.js";
import type { Logged } from "../db/entries.js";
import { readDecision, type ThreadRow } from "../db/threads.js";
import type { Decision } from "../engine/people.js";
import { Run } from "../engine/run.js";
import { isProven } from "../engine/verify.js";
import { RUN_KEY } from "../graph/owned.js";
import { parseJob } from "../job/parse.js";
import type { Budget, Job, JobInput } from "../job/schema.js";
import type { Settings } from "../job/settings.js";
import { ROLES, resolveModel } from "../models/resolve.js";
import type { State } from "../state.js";
import { type Context, describeState, type ThreadStatus } from "./status.js";

export interface DriveOptions {
  /** Replaces the job's default model, from now on. */
  model?: string;
  /** New totals, such as `{ steps: 2000, time: "12h" }`. */
  budget?: JobInput["budget"];
  /** Approves plans and milestones without asking, from now on. */
  yes?: boolean;
  /** Aborting it pauses the thread. */
  signal?: AbortSignal;
  /** Each line that is added to the thread's log. */
  onLog?(line: Logged): void;
  /** What is about to take time. */
  onActivity?(text: string): void;
  /** After each superstep. */
  onStatus?(status: ThreadStatus): void;
}

/** LangGraph's heap grows a little with each superstep of one call, so a long run is many calls. */
const SLICE_SUPERSTEPS = 500;

/** Drives a thread until it is complete or waits for something. */
export async function drive(context: Context, row: ThreadRow, job: Job, options: DriveOptions): Promise<void> {
  const run = await Run.open(context, row.id, options);
  const pause = () => run.pause();
  options.signal?.addEventListener("abort", pause);
  if (options.signal?.aborted) pause();
  try {
    run.job = job;
    await run.changeSettings(settingsFor(run, options));
    const configurable = { thread_id: row.id, [RUN_KEY]: run };
    let snapshot = await context.graph.getState({ configurable });
    // Only what was waiting before this run is lifted by it: a stop that it comes to itself ends it.
    const lifted = (snapshot.values as Partial<State>).waiting?.[0]?.id;

    for (;;) {
      const input = await nextInput(run, snapshot, lifted, options);
      if (input === undefined) return;
      const control = new RunControl();
      let supersteps = 0;
      try {
        for await (const state of await context.graph.stream(input as null, {
          configurable,
          control,
          streamMode: "values",
        })) {
          if (state.job) options.onStatus?.(describeState(context.home, row, state, run.settings, run.ledger.spent));
          if (++supersteps >= SLICE_SUPERSTEPS) control.requestDrain();
        }
      } catch (error) {
        if (!isGraphDrained(error)) throw error;
      }
      snapshot = await context.graph.getState({ configurable });
    }
  } finally {
    options.signal?.removeEventListener("abort", pause);
    await run.close();
  }
}

/** What to give the graph next. `null` carries on from the checkpoint, and `undefined` means that the run is over. */
async function nextInput(run: Run, snapshot: StateSnapshot, lifted: string | undefined, options: DriveOptions) {
  const { db, thread } = run.lease;
  const state: State = snapshot.values;
  if (!snapshot.createdAt) return { job: run.job };
  if (snapshot.tasks.length === 0) {
    const finished = state.status === "complete" && (await isProven(db.query, thread, state));
    return finished ? undefined : new Command({ goto: "reporter" });
  }
  const [waiting] = state.waiting ?? [];
  if (!waiting || snapshot.tasks.every(({ interrupts }) => interrupts.length === 0)) return null;

  const { id, kind } = waiting;
  const resume = (decision: Decision) => new Command({ resume: decision });
  const filed = await readDecision(db.query, thread, id);
  if (filed) return resume(JSON.parse(filed));
  if (run.settings.yes && (kind === "plan" || kind === "milestone")) return resume({ id, decision: "approve" });
  // Trying a stuck thread again unchanged would only spend more, for instance at every tick of a cron job.
  const goesOn = kind === "stopped" || (kind === "stuck" && (options.budget || options.model));
  return id === lifted && goesOn ? resume({ id, decision: "continue" }) : undefined;
}

/** The settings of this run, refused before they are saved if they leave the thread without a usable model. */
function settingsFor({ job, settings, services: { env } }: Run, options: DriveOptions): Settings {
  const changed: Settings = {
    ...settings,
    model: options.model ?? settings.model,
    yes: options.yes ?? settings.yes,
    budget: options.budget ? raised(job, settings.budget, options.budget) : settings.budget,
    environment: {
      model: env.LONGHAUL_MODEL || settings.environment?.model,
      baseUrl: env.OPENAI_BASE_URL || settings.environment?.baseUrl,
    },
  };
  for (const role of ROLES) resolveModel(role, job, changed, env);
  return changed;
}

function raised(job: Job, earlier: Partial<Budget> | undefined, totals: NonNullable<JobInput["budget"]>): Budget {
  const { budget } = parseJob({ goal: job.goal, budget: { ...job.budget, ...earlier, ...totals } });
  if (budget.currency !== job.budget.currency) throw new UsageError("A thread's currency cannot be changed.");
  if (totals.deadline && Date.parse(budget.deadline ?? "") <= Date.now()) {
    throw new UsageError(`The deadline ${budget.deadline} is in the past.`);
  }
  return budget;
}
