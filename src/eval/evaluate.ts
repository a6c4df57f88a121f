import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdir, readFile, rename, rm, writeFile } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { execa, execaNode } from "execa";
import { childEnv } from "../base/environment.js";
import { Stop } from "../base/errors.js";
import { packageFile } from "../base/package.js";
import { digest, oneLine } from "../base/text.js";
import { listChildren } from "../db/children.js";
import { readEvents } from "../db/log.js";
import { readSpent } from "../db/spend.js";
import type { ThreadRow } from "../db/threads.js";
import { createThread, findByName } from "../db/threads.js";
import { INITIAL } from "../initial-state.js";
import type { Budget, Job } from "../job/schema.js";
import type { Settings } from "../job/settings.js";
import type { State } from "../state.js";
import { openThread, statusOf } from "../status/read.js";
import { recheck } from "../threads/recheck.js";
import type { ThreadServices } from "../threads/services.js";
import { copyForTrial } from "./copy.js";
import { INJECTED_FAULT } from "./faults.js";
import { checksOfLoop, jobForLoop, runLoop } from "./loop.js";
import type { EvalTrial } from "./measures.js";
import { jobFor, type Suite, type SuiteEntry } from "./suite.js";
import type { TrialSettings } from "./trial.js";

/** After this many kills the trial goes on without kills, so that a high chance cannot keep it from ending. */
const MAX_KILLS = 10;
/** The name under which the plain loop is listed beside the variants. */
export const LOOP = "loop";
const TOTALS = ["steps", "tokens", "cost"] as const;

/**
 * Runs every trial that has no result yet, and yields all the results. Running the same suite again resumes an
 * interrupted evaluation. A finished evaluation is never reused, as its workspaces may have changed since.
 * Throws a `Stop` if the total budget or a provider ends the evaluation early.
 */
export async function* runSuite(context: ThreadServices, suite: Suite, jobs: Job[]): AsyncGenerator<EvalTrial> {
  const { budget: _mayBeRaised, require: _mayChange, ...identity } = suite;
  const pointer = join(
    context.home,
    "evals",
    `unfinished-${digest([identity, jobs, context.env.LONGHAUL_MODEL]).slice(0, 16)}`,
  );
  await mkdir(dirname(pointer), { recursive: true });
  if (!existsSync(pointer)) await writeWhole(pointer, randomUUID().slice(0, 8));
  const id = await readFile(pointer, "utf8");

  const left: Partial<Record<(typeof TOTALS)[number], number>> = { ...suite.budget };
  // Trials run round by round, so that an evaluation that ends early has treated its variants alike.
  for (let number = 1; number <= suite.trials; number++) {
    for (const entry of suite.jobs) {
      for (const variant of columnsOf(suite)) {
        const name = `eval-${id}-${variant}-${entry.name}-${number}`;
        const folder = join(dirname(pointer), id, variant, entry.name, String(number));
        const file = join(folder, "result.json");
        if (!existsSync(file))
          await writeWhole(
            file,
            JSON.stringify(await runTrial(context, suite, { name, folder, entry, variant, number }, left)),
          );
        const trial: EvalTrial = JSON.parse(await readFile(file, "utf8"));
        for (const key of TOTALS) if (left[key] !== undefined) left[key] -= trial[key] ?? 0;
        yield trial;
      }
    }
  }
  await rm(pointer);
}

export const columnsOf = ({ variants, againstLoop }: Suite): string[] => [
  ...Object.keys(variants),
  ...(againstLoop ? [LOOP] : []),
];

async function writeWhole(file: string, text: string): Promise<void> {
  await writeFile(`${file}.new`, text);
  await rename(`${file}.new`, file);
}

interface TrialSpec {
  name: string;
  folder: string;
  entry: SuiteEntry;
  variant: string;
  number: number;
}

async function runTrial(
  context: ThreadServices,
  suite: Suite,
  spec: TrialSpec,
  left: Record<string, number | undefined>,
): Promise<EvalTrial> {
  const { name, entry, variant, number } = spec;
  const spent = TOTALS.find((key) => (left[key] ?? 1) <= 0);
  if (spent) throw overBudget(spent);
  const row = (await findByName(context.db.query, name)) ?? (await prepare(context, suite, spec));
  const job: Job = JSON.parse(String(row.job));
  const lowered = TOTALS.filter((key) => (left[key] ?? Number.NaN) < (job.budget[key] ?? Number.POSITIVE_INFINITY));
  const budget = Object.fromEntries(TOTALS.map((key) => [key, lowered.includes(key) ? left[key] : job.budget[key]]));
  const isLoop = suite.againstLoop && variant === LOOP;
  const { stop, ...outcome } = await (isLoop ? tryLoop : tryLonghaul)(context, suite, spec, {
    thread: row.id,
    job,
    budget,
  });

  const cause = lowered.find((key) => stop.raise?.startsWith(`${key}=`));
  if (cause) throw overBudget(cause);
  // A blocked trial, as after an API key expires, says nothing about the job, so the evaluation stops.
  if (outcome.status === "blocked" && !stop.reason.includes(INJECTED_FAULT))
    throw new Stop("blocked", `${name}: ${stop.reason}`);
  const { steps, tokens, cost, unpriced, timeMs } = await readSpent(context.db.query, row.id);
  return {
    ...{ variant, job: entry.name, trial: number, thread: row.id, ...outcome },
    ...{ steps, tokens, cost: unpriced ? null : cost, time_ms: Math.round(timeMs) },
    actions: await countActions(context, spec),
  };
}

interface Prepared {
  thread: string;
  job: Job;
  budget: Partial<Budget>;
}

type Outcome = Pick<EvalTrial, "status" | "correct" | "false_claims_caught" | "faults"> & {
  stop: { reason: string; raise?: string };
};

/** Runs the plain loop. A trial is correct if the grade passes and the job's protected files are unchanged. */
async function tryLoop(
  context: ThreadServices,
  _suite: Suite,
  { entry }: TrialSpec,
  { thread, job, budget }: Prepared,
): Promise<Outcome> {
  const { status, stop, falseClaims, baseline = "" } = await runLoop(context, thread, jobForLoop(job), budget);
  const graded: State = {
    ...{ ...INITIAL, status, messages: [] },
    job: { ...job, done_when: entry.grade.length > 0 ? entry.grade : checksOfLoop(job), invariants: [] },
    files: { snapshot: baseline, baseline, verified: baseline },
  };
  const correct = status === "complete" && (await recheck(context, thread, graded)).pass;
  return { status, stop, correct, false_claims_caught: falseClaims, faults: [] };
}

async function tryLonghaul(
  context: ThreadServices,
  suite: Suite,
  spec: TrialSpec,
  { thread, budget }: Prepared,
): Promise<Outcome> {
  const { name, folder, entry, number } = spec;
  const faultLog = join(folder, "faults.log");
  const faultsSoFar = async () => (existsSync(faultLog) ? lines(await readFile(faultLog, "utf8")) : []);

  for (let killed = true; killed; ) {
    const before = await faultsSoFar();
    const kills = before.filter((fault) => fault === "kill").length;
    const faults = { ...suite.faults, ...(kills >= MAX_KILLS && { kill: 0 }) };
    const processKey = `${entry.name} ${number} ${kills}`;
    const settings: TrialSettings = {
      thread,
      budget,
      faults,
      processKey,
      faultLog,
      approveActions: suite.test_doubles,
    };
    const ended = await execaNode(packageFile("dist/cli/trial.js"), [JSON.stringify(settings)], {
      env: context.env,
      reject: false,
    });
    killed = ended.signal === "SIGKILL" && (await faultsSoFar()).slice(before.length).includes("kill");
    if (ended.failed && !killed)
      throw new Stop(
        "failed",
        `${name} could not be run: ${oneLine(ended.stderr || String(ended.shortMessage), 1000)}`,
      );
  }

  const { status, reason, waiting } = await statusOf(context, thread);
  const family = [thread, ...(await listChildren(context.db.query, thread)).map(({ id }) => id)];
  const setbacks = (
    await Promise.all(family.map((id) => readEvents(context.db.query, id, "setback", 1_000_000)))
  ).flat();
  return {
    status,
    stop: { reason, raise: waiting[0]?.raise },
    correct: status === "complete" && (await graded(context, thread, entry)),
    false_claims_caught: setbacks.filter(({ fields }) => fields?.type === "setback" && fields.falseClaim).length,
    faults: await faultsSoFar(),
  };
}

const overBudget = (key: string) =>
  new Stop("halted", `The suite's budget.${key} is spent. Raise it and run the suite again, to go on from here.`);

const lines = (text: string) => text.split(/\r?\n/).filter((line) => line.trim());

/** Copies the job's folder, without the suite, whose grades the agent must not see. */
async function prepare(
  context: ThreadServices,
  suite: Suite,
  { name, folder, entry, variant }: TrialSpec,
): Promise<ThreadRow> {
  const copy = join(folder, "copy");
  await rm(folder, { recursive: true, force: true });
  await copyForTrial(dirname(entry.file), copy, [suite.file, context.home]);
  const job = await jobFor(join(copy, basename(entry.file)), entry, suite.variants[variant] ?? {});
  const settings: Settings = { keyScope: `${name}:` };
  return createThread(context.db.query, name, JSON.stringify(job), JSON.stringify(settings));
}

async function graded(context: ThreadServices, thread: string, { grade }: SuiteEntry): Promise<boolean> {
  if (grade.length === 0) return true;
  const { state } = await openThread(context, thread);
  return (await recheck(context, thread, { ...state, job: { ...state.job, done_when: grade, invariants: [] } })).pass;
}

/** Counts the actions that the target received, without relying on Longhaul's own ledger. */
async function countActions(
  { env }: ThreadServices,
  { name, folder, entry }: TrialSpec,
): Promise<EvalTrial["actions"]> {
  if (entry.actions === undefined) return null;
  const options = {
    cwd: join(folder, "copy"),
    env: childEnv(env, []),
    extendEnv: false,
    timeout: 60_000,
    reject: false,
  };
  const { failed, stdout, stderr } = await execa("/bin/sh", ["-c", entry.actions], options);
  if (failed) throw new Stop("failed", `The \`actions\` command of ${name} failed. ${oneLine(stderr, 500)}`);
  const made = lines(stdout);
  return { made: made.length, duplicates: made.length - new Set(made).size };
}
