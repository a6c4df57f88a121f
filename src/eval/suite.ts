import { basename, dirname, resolve } from "node:path";
import { z } from "zod";
import type { Env } from "../base/environment.js";
import { UsageError } from "../base/errors.js";
import { isWithin } from "../base/paths.js";
import { isOpinion } from "../job/check-kinds.js";
import { checksSchema } from "../job/checks.js";
import { amount, anyObject, positive } from "../job/fields.js";
import { readJobFile, readKeys } from "../job/file.js";
import { describeProblem, JobError, jobJsonSchema, parseJob, problemsOf, tidy } from "../job/parse.js";
import type { Job } from "../job/schema.js";
import { preflight } from "../threads/preflight.js";
import { checksOfLoop } from "./loop.js";

const share = z
  .preprocess(
    (value) => (typeof value === "string" && /^[\d.]+ ?%$/.test(value) ? Number.parseFloat(value) / 100 : value),
    z.number(),
  )
  .pipe(z.number().min(0).max(1, "expected a share from 0 to 1, or one like 90%"));
const chance = share.pipe(z.number().max(0.5)).default(0);
const label = z.string().regex(/^\w[\w.-]{0,39}$/, "use up to 40 letters, digits, - _ and .");

const entrySchema = z.strictObject({
  file: z.string(),
  name: label.optional(),
  vars: z.record(z.string(), z.coerce.string()).default({}),
  grade: checksSchema.refine((checks) => !checks.some(isOpinion), "takes no judge or human").default([]),
  actions: z.string().optional(),
});

const suiteSchema = z.strictObject({
  jobs: z
    .array(z.preprocess((value) => (typeof value === "string" ? { file: value } : value), entrySchema))
    .min(1)
    .max(1000),
  trials: positive.pipe(z.number().max(1000)).default(3),
  variants: z
    .record(
      label,
      z.preprocess((value) => value ?? {}, anyObject),
    )
    .default({}),
  budget: z
    .strictObject({ tokens: positive.default(20_000_000), cost: amount.optional(), steps: positive.optional() })
    .prefault({}),
  faults: z
    .strictObject({
      seed: z.int().default(1),
      kill: chance,
      provider_error: chance,
      tool_timeout: chance,
      retry: chance,
    })
    .prefault({}),
  test_doubles: z.boolean().default(false),
  require: z
    .strictObject({ completion: share, recovery: share, duplicates: share, false_done: share })
    .partial()
    .default({}),
});
const shape = z.toJSONSchema(suiteSchema, { io: "input" });

export type SuiteEntry = z.output<typeof entrySchema> & { name: string };
export type Suite = Omit<z.output<typeof suiteSchema>, "jobs"> & {
  file: string;
  jobs: SuiteEntry[];
  againstLoop?: true;
};
export type Faults = Suite["faults"];

/** Reads a suite. Anything that would stop a trial from starting is rejected here, before anything is spent. */
export async function readSuite(file: string, env: Env, againstLoop?: true): Promise<{ suite: Suite; jobs: Job[] }> {
  const parsed = suiteSchema.safeParse(tidy(await readKeys(file), shape), { reportInput: true });
  if (!parsed.success)
    throw new UsageError(
      problemsOf(parsed.error.issues, shape)
        .map((problem) => `${file}: ${describeProblem(problem)}`)
        .join("\n"),
    );
  const entries = parsed.data.jobs.map((entry) => {
    const path = resolve(dirname(file), entry.file);
    const stem = basename(path).replace(/\.\w+$/, "");
    return { ...entry, file: path, name: entry.name ?? (stem === "longhaul" ? basename(dirname(path)) : stem) };
  });
  const twice = entries.find(({ name }, index) => entries.findIndex((other) => other.name === name) !== index);
  if (twice) throw new UsageError(`${file}: two jobs are called "${twice.name}". Give each a name.`);
  const variants = Object.keys(parsed.data.variants).length > 0 ? parsed.data.variants : { default: {} };
  const suite = { ...parsed.data, file: resolve(file), jobs: entries, variants, againstLoop };
  if (againstLoop && "loop" in variants)
    throw new UsageError(`${file}: a variant cannot be called "loop" beside --against loop.`);

  const jobs: Job[] = [];
  for (const entry of entries) {
    for (const [variant, changes] of Object.entries(variants)) {
      try {
        const job = await jobFor(entry.file, entry, changes);
        preflight(job, { budget: { cost: suite.budget.cost ?? job.budget.cost } }, { env });
        assertActionsAreSafe(suite, job);
        if (againstLoop) {
          const written = await jobFor(entry.file, entry, {});
          checksOfLoop(written);
          preflight(written, { budget: { cost: suite.budget.cost ?? written.budget.cost } }, { env });
        }
        jobs.push(job);
      } catch (error) {
        throw error instanceof UsageError
          ? new UsageError(`${file}: ${entry.name}, ${variant}: ${error.message}`)
          : error;
      }
    }
  }
  if (new Set(jobs.map(({ budget }) => budget.currency)).size > 1)
    throw new UsageError(`${file}: its jobs must use one currency.`);
  return { suite, jobs };
}

/** A job as a trial runs it: with a variant's changes, without `notify`, and sharing no memory with other trials. */
export async function jobFor(file: string, { vars }: SuiteEntry, changes: object): Promise<Job> {
  const folder = dirname(file);
  const { job: written } = await readJobFile(file, vars);
  const { notify: _nobody, project: _own, ...job } = parseJob(merged(written, tidy(changes, jobJsonSchema)), folder);
  if (!isWithin(folder, job.workspace.path ?? folder)) {
    throw new JobError([
      {
        path: ["workspace", "path"],
        message: "must be relative and inside the job file's folder, which each trial copies",
      },
    ]);
  }
  // A trial's folder is a copy already, and its grader reads the folder, not a branch.
  return job.workspace.isolation === "copy" ? { ...job, workspace: { ...job.workspace, isolation: "merge" } } : job;
}

function merged(base: unknown, changes: unknown): unknown {
  if (base?.constructor !== Object || changes?.constructor !== Object) return changes;
  return {
    ...base,
    ...Object.fromEntries(Object.entries(changes).map(([key, value]) => [key, merged(Object(base)[key], value)])),
  };
}

/**
 * Refuses risky actions unless the tools are test doubles. Every trial has its own idempotency keys, so each trial
 * would really send, pay or deploy.
 */
function assertActionsAreSafe({ faults: { seed: _, ...faults }, test_doubles }: Suite, job: Job): void {
  if (test_doubles) return;
  const tools = Object.entries(job.mcp).flatMap(([server, config]) =>
    Object.entries(config.tools ?? { "*": {} }).map(([name, tool]) => ({ ...tool, name: `${server}__${name}` })),
  );
  const actions = tools.filter(({ effect }) => effect !== "read" && effect !== "workspace");
  const injecting = Object.values(faults).some((each) => each > 0);
  const [risky] = injecting ? actions : actions.filter(({ approve, undo }) => approve === false && !undo);
  if (!risky) return;
  const danger = injecting ? "faults would be injected into it" : "every trial would call it unasked";
  throw new UsageError(
    `${risky.name} may act on the world, and ${danger}. If the job's tools are test doubles, say so with \`test_doubles: true\`.`,
  );
}
