import { z } from "zod";
import { agentSchema } from "./agent.js";
import { checksSchema } from "./checks.js";
import {
  anyObject,
  command,
  count,
  duration,
  inside,
  oneOrMore,
  orNone,
  positive,
  protectingPattern,
  reading,
  size,
  smallAmount,
  smallCount,
  text,
  variable,
  word,
} from "./fields.js";
import { readHostEntry } from "./hosts.js";
import { LIMITS } from "./limits.js";
import { metricSchema } from "./metric.js";
import { executorSchema, modelSchema } from "./models.js";
import { readInstant, readSwitch } from "./units.js";

/* Parsing is idempotent: a parsed job is valid input, and two spellings of one job parse to equal values. */

export const patternsSchema = z.array(inside).max(1000);
const protectingSchema = z.array(protectingPattern).max(1000);

const itemCount = positive.pipe(z.number().max(LIMITS.items));
const itemsSchema = z.union(
  [
    inside.transform((glob) => (/^[1-9]\d{0,4}$/.test(glob) ? { count: Number(glob) } : glob)),
    z
      .array(word.pipe(z.string().max(4000)))
      .min(1)
      .max(LIMITS.items),
    z
      .number()
      .pipe(z.int().positive().max(LIMITS.items))
      .transform((count) => ({ count })),
    z.strictObject({ count: itemCount }),
  ],
  "expected a glob inside the workspace, a list, or { count: N } with N up to 200,000",
);

const upTo = (most: number) => positive.pipe(z.number().max(most, `may be at most ${most}`));

/** The keys that a planner may write too. */
export const plainMilestoneSchema = z.strictObject({
  id: word.pipe(z.string().regex(/^[\p{L}\p{N}][\p{L}\p{N}_.-]{0,63}$/u, "use up to 64 letters, digits, - _ and .")),
  title: text.max(500).optional(),
  instructions: z.string().max(20_000).optional(),
  checks: checksSchema.min(1, "a milestone needs at least one check"),
  tools: z.array(z.string()).optional().describe("Limits the milestone to these tools."),
  for_each: itemsSchema
    .optional()
    .describe(
      "Repeats the milestone for each file of a glob, or N times. Write {item} or {stem} in its title and checks.",
    ),
  parallel: upTo(LIMITS.parallel).optional().describe("With for_each: how many items to work on at once."),
  batch: upTo(LIMITS.batch).optional().describe("With for_each: how many tiny items share one conversation."),
  expand: z.boolean().optional().describe("It is large, and is to be planned in detail when it is reached."),
  approve: z.boolean().optional().describe("Wait for a person once the checks have passed."),
});

const raceSchema = z
  .preprocess(
    (value) => (typeof value === "string" && !/^[\s\d.-]*$/.test(value) ? value.split(",") : value),
    z.union([z.array(executorSchema).min(1).max(LIMITS.racers), upTo(LIMITS.racers)]),
  )
  .describe("How many attempts to make at once, or a model for each. The first to pass wins.");

export const milestoneSchema = plainMilestoneSchema.extend({
  checks: checksSchema.default([]),
  race: raceSchema.optional(),
  deliver: z
    .enum(["each"])
    .optional()
    .describe("With for_each: each item becomes a branch of its own, and nothing is merged."),
  minimize: metricSchema.optional().describe("A command whose number is to be made smaller."),
  maximize: metricSchema.optional().describe("A command whose number is to be made larger."),
});

const host = z.string().transform(reading(readHostEntry));

/** An empty list of hosts means no network. */
const networkSchema = z
  .union([z.boolean(), z.string(), z.array(z.string()).max(1000)], "expected true, false or a list of hosts")
  .transform((value) => (typeof value === "string" ? (readSwitch(value) ?? [value]) : value))
  .pipe(z.union([z.boolean(), z.array(host)]))
  .transform((value) => (Array.isArray(value) ? value.length > 0 && [...new Set(value)] : value));

const shellSchema = z.strictObject({
  timeout: duration.prefault("10m"),
  network: networkSchema
    .default(false)
    .describe("`true`, or the hosts that commands and `fetch` may reach, and sockets as unix:PATH."),
  sandbox: z.enum(["auto", "required", "off"]).default("auto").describe("Only `off` lets commands run without one."),
  checks_only: z
    .boolean()
    .optional()
    .describe("The model gets no shell. The other settings hold for checks and `setup`."),
  env: z.array(variable).default([]).describe("Variables that commands may see, beyond the basic ones."),
  paths: oneOrMore(text).optional().describe("Files and folders outside the workspace that commands may read."),
  limits: z
    .strictObject({ memory: size.optional(), processes: positive.optional(), disk: size.optional() })
    .optional()
    .describe("For each sandbox. Its processes are ended when they pass one."),
});

const toolName = z.string().regex(/^[A-Za-z][\w-]{0,30}$/, "use up to 31 letters, digits, - and _");
const otherTool = z.strictObject({ tool: text, args: anyObject.default({}) });
const webAddress = z.string().regex(/^https?:\/\/[^/@\s]+(\/|$)/i, "must be an http(s) URL, with no password in it");
const cwd = text.optional().describe("Where it runs. Default: the job file's folder.");

const headers = z
  .record(z.string().regex(/^[\w-]+$/, "is not a header's name"), variable)
  .optional()
  .describe("With `url`: headers, each with the variable that holds its value.");

const mcpToolSchema = z
  .strictObject({
    effect: z.enum(["read", "workspace", "reversible", "irreversible"]).optional(),
    approve: z.boolean().optional().describe("Default: true for an irreversible tool."),
    key: text.optional().describe("A business key, such as invoice:{customer}. It holds across threads."),
    pass_key_as: text.optional().describe("The argument in which the target takes an idempotency key."),
    reconcile: otherTool
      .optional()
      .describe('Asks whether the call happened. It must answer { "found": true | false }.'),
    undo: otherTool.optional().describe("Its args may use {result.…}."),
  })
  .superRefine(({ effect, ...rest }, context) => {
    if (effect === "reversible" && !rest.undo) context.addIssue("a reversible tool needs `undo`");
    if (effect === "irreversible" && rest.undo) context.addIssue("a tool with `undo` is reversible");
    if ((effect === "read" || effect === "workspace") && Object.keys(rest).length > 0) {
      context.addIssue(`${Object.keys(rest).join(", ")} cannot go with \`effect: ${effect}\``);
    }
  });

const mcpServerSchema = z
  .strictObject({
    command: z.array(command).min(1).optional().describe("A program and its arguments, spoken to over stdio."),
    cwd,
    env: z.array(variable).default([]).describe("Variables that it may see, beyond the basic ones."),
    url: webAddress.optional().describe("A streamable HTTP endpoint."),
    api_key_env: variable.optional().describe("With `url`: the variable that holds a bearer token."),
    headers,
    timeout: duration.prefault("1m").describe("How long a call may go without an answer or a sign of progress."),
    tools: z
      .record(
        z.string(),
        z.preprocess((value) => value ?? {}, mcpToolSchema),
      )
      .optional()
      .describe("Where given, only these exist."),
  })
  .refine(
    ({ command, url }) => (command === undefined) !== (url === undefined),
    "a server has either `command` or `url`",
  )
  .refine(({ headers, url }) => headers === undefined || url !== undefined, "`headers` goes with `url`");

const NOTIFIED = [
  "complete",
  "needs_human",
  "halted",
  "blocked",
  "failed",
  "cancelled",
  "paused",
  "sleeping",
  "budget",
  "pull_request",
] as const;

const notifySchema = z
  .strictObject({
    run: command.optional(),
    cwd,
    url: z
      .string()
      .regex(
        /^(https?:\/\/[^/@\s]+(\/|$)|\$[a-z_]\w*$)/i,
        "must be an http(s) URL, with no password in it, or $VARIABLE",
      )
      .optional()
      .describe("Where to POST, or $VARIABLE for the variable that holds that."),
    headers,
    format: z
      .enum(["json", "slack", "discord", "ntfy"])
      .optional()
      .describe("The body's form. Default: by the URL's host."),
    on: oneOrMore(z.enum(NOTIFIED)).optional().describe("What to tell of. Default: all."),
  })
  .refine(({ run, url }) => run !== undefined || url !== undefined, "needs `run` or `url`");

const oneOrAbove = smallCount.pipe(z.number().positive());

const budgetSchema = z.strictObject({
  steps: oneOrAbove.default(1000),
  tokens: positive.default(20_000_000),
  cost: orNone(smallAmount).describe("An amount, or `none`."),
  currency: text.toUpperCase().default("USD"),
  time: duration.prefault("8h").describe("Running time. Waiting does not count."),
  deadline: orNone(z.string().transform(reading((date) => readInstant(date)))),
  outage: duration.optional().describe("How long a provider that has answered may keep failing. Default: 6h."),
  attempts: oneOrAbove.default(3).describe("Tries at a milestone before a replan."),
  replans: smallCount.default(4).describe("Replans before a person is asked."),
  milestone_steps: oneOrAbove.default(80).describe("Steps for one attempt."),
  parallel: upTo(LIMITS.parallel)
    .optional()
    .describe("The most items at once that the planner may choose. Default: 1."),
});

export const jobSchema = z.strictObject({
  $schema: z.string().optional(),
  goal: text.max(LIMITS.goalChars).describe("What to achieve. Every prompt holds it word for word."),
  workspace: z
    .strictObject({
      path: text.optional(),
      protect: protectingSchema.optional().describe("Files that the model may not change."),
      freeze: protectingSchema.optional().describe("As `protect`, but new files may be added."),
      hide: protectingSchema.optional().describe("Protected files that no model sees. Only your checks do."),
      trust: patternsSchema.optional().describe("Runner configuration or installed packages that the work may change."),
      reveal: patternsSchema.optional().describe("Files whose secrets the model may see, and snapshots may hold."),
      isolation: z
        .enum(["merge", "copy", "none"])
        .default("merge")
        .describe("`merge` works aside and lands in the folder, `copy` delivers a branch, and `none` works in place."),
    })
    .prefault({}),
  setup: command.optional().describe("Run once before the work starts, with the network on."),
  models: z
    .strictObject({
      default: modelSchema.optional(),
      planner: modelSchema.optional(),
      executor: modelSchema.optional(),
      summarizer: modelSchema.optional(),
      judge: modelSchema.optional(),
      embeddings: modelSchema
        .required({ model: true })
        .optional()
        .describe("With it, remembered facts are found by meaning."),
      escalate: z
        .union([z.array(executorSchema).max(LIMITS.racers), executorSchema.transform((only) => [only])])
        .optional()
        .describe("The models that get a turn, in this order, when the executor's attempts are spent."),
    })
    .prefault({}),
  context: z.strictObject({ max_tokens: count.pipe(z.number().min(1000)).default(60_000) }).prefault({}),
  tools: z
    .strictObject({
      files: z.boolean().default(true),
      memory: z.boolean().optional().describe("`recall` and `remember`. Default: true."),
      delegate: z.boolean().optional().describe("Default: true."),
      shell: z
        .preprocess((value) => (value === true ? {} : value), z.union([z.literal(false), shellSchema]))
        .prefault({}),
    })
    .prefault({}),
  skills: oneOrMore(text).optional().describe("Folders of skills, each with a SKILL.md."),
  project: text
    .max(500)
    .optional()
    .describe("Threads of one project share what they remember. Default: the workspace."),
  mcp: z.record(toolName, mcpServerSchema).default({}),
  milestones: z.array(milestoneSchema).min(1).max(LIMITS.milestones).superRefine(fitTogether).optional(),
  agent: agentSchema.optional().describe("Another coding agent, which does the work in place of Longhaul's own loop."),
  race: raceSchema.optional(),
  invariants: checksSchema.default([]).describe("Checked after every milestone."),
  done_when: checksSchema.default([]).describe("Checked at the end. Decides whether the job is complete."),
  review: z.boolean().optional().describe("Before the job is complete, the judge's model reads the whole diff."),
  approve: z.array(z.enum(["plan", "milestones"])).default(["plan"]),
  budget: budgetSchema.prefault({}),
  notify: notifySchema.optional().describe("Gets the status as JSON at each stop, and at 80% of a budget."),
});

function fitTogether(milestones: z.output<typeof milestoneSchema>[], context: z.RefinementCtx): void {
  for (const { index, key, message } of clashes(milestones))
    context.addIssue({ code: "custom", path: [index, key], message });
  for (const [index, milestone] of milestones.entries()) {
    const refuse = (key: string, message: string) => context.addIssue({ code: "custom", path: [index, key], message });
    const [direction, second] = (["minimize", "maximize"] as const).filter((key) => milestone[key]);
    const other = second ?? (["for_each", "expand", "race"] as const).find((key) => milestone[key]);
    if (direction && other) refuse(other, `cannot go with ${direction}`);
    if (milestone.deliver && !milestone.for_each) refuse("deliver", "needs for_each");
    if (milestone.deliver && milestone.batch) refuse("batch", "cannot go with `deliver: each`");
    if (milestone.deliver && milestones.length > 1) refuse("deliver", "its milestone must be the job's only one");
    if (!direction && milestone.checks.length === 0) refuse("checks", "a milestone needs at least one check");
  }
}

/** Finds the conflicts among a plan's milestones. An item's id is its milestone's id, a period and its number. */
export function clashes(
  milestones: { id: string; for_each?: unknown; expand?: boolean; parallel?: number; batch?: number }[],
) {
  const repeated = new Set(milestones.filter(({ for_each }) => for_each).map(({ id }) => id));
  const seen = new Set<string>();
  return milestones.flatMap(({ id, for_each, expand, parallel = 1, batch = 1 }, index) => {
    const taken = seen.has(id) || repeated.has(/^(.+)\.\d+$/.exec(id)?.[1] ?? "");
    seen.add(id);
    if (taken) return { index, key: "id", message: `"${id}" is used twice` };
    const key = parallel > 1 ? "parallel" : "batch";
    if (!for_each && parallel * batch > 1) return { index, key, message: `"${id}" needs for_each to have ${key}` };
    return for_each && expand ? { index, key: "expand", message: `"${id}" cannot have both for_each and expand` } : [];
  });
}

/** A job as it is written. */
export type JobInput = z.input<typeof jobSchema>;
/** A job with its defaults filled in. */
export type Job = z.output<typeof jobSchema>;
export type Budget = Job["budget"];
export type McpConfig = z.output<typeof mcpServerSchema>;
export type McpToolConfig = z.output<typeof mcpToolSchema>;
export type ShellConfig = z.output<typeof shellSchema>;
