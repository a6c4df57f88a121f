import { z } from "zod";
import { messageOf } from "../base/errors.js";
import { durationMs, formatDuration, readAmount, readInstant } from "./units.js";

/* Parsing is idempotent: a parsed job is valid input, and two spellings of one job parse to equal values. */

export const LIMITS = {
  fileBytes: 1_000_000,
  depth: 40,
  goalChars: 100_000,
  milestones: 1000,
  checks: 100,
  items: 200_000,
};

/** Turns a reader that throws into a step that reports. */
function reading<In, Out>(read: (value: In) => Out) {
  return (value: In, context: z.RefinementCtx): Out => {
    try {
      return read(value);
    } catch (error) {
      context.addIssue(messageOf(error));
      return z.NEVER;
    }
  };
}

// A model is shown only the first type of a union, so that is the one to write.
export const amount = z
  .union([z.number(), z.string()], "expected a value like 15 or 2M")
  .transform(reading(readAmount))
  .pipe(z.number().nonnegative());
const count = amount.pipe(z.int("expected a whole number"));
export const positive = count.pipe(z.number().positive());
const duration = z
  .union([z.string(), z.number()], "expected a value like 90s or 1h30m")
  .transform(reading((value) => formatDuration(durationMs(value))));
const text = z.string().refine((value) => value.trim() !== "", "must not be empty");
/** Text that YAML may have read as something else: `run: true`, `id: 1`, `contains: 42`. */
const word = z.union([z.string(), z.number(), z.boolean()], "expected text").transform(String).pipe(text);
const command = word.refine((value) => !value.includes("\0"), "a command cannot hold a NUL character");
const variable = z.string().regex(/^[A-Za-z_]\w{0,63}$/, "expected the name of an environment variable, not its value");
const inside = text
  .refine((path) => !/^[/~!]|(^|\/)\.\.(\/|$)|\0/.test(path), "must be a relative path inside the workspace")
  .transform((path) => path.replace(/^(\.\/)+(?=.)/, ""));

const anyObject = z.record(z.string(), z.unknown());

/** The kinds of check, and the keys that go with each. */
export const CHECK_OPTIONS = {
  run: ["matches", "timeout"],
  file: ["contains", "matches", "min_words", "max_words", "json_schema"],
  use: ["with"],
  call: ["with", "matches"],
  citations: [],
  judge: ["files"],
  human: [],
} as const;
const KINDS = Object.keys(CHECK_OPTIONS) as (keyof typeof CHECK_OPTIONS)[];

/** A list, which may be written without its brackets if it has one entry. */
const oneOrMore = <T extends z.ZodType<string>>(entry: T) =>
  z.union([z.array(entry).min(1).max(1000), entry.transform((only) => [only])]);

/** One object for every kind, as a union would make for vaguer errors and a tool schema that fewer models accept. */
const checkSchema = z
  .strictObject({
    run: command.optional().describe("A shell command that must exit 0."),
    matches: word
      .transform(reading((source: string) => new RegExp(source, "m") && source))
      .optional()
      .describe("A regular expression that the output or the file must match."),
    timeout: duration.optional().describe("Such as 90s or 20m."),
    file: inside.optional().describe("A file that must exist."),
    contains: word.optional().describe("Text that the file must contain."),
    min_words: count.optional(),
    max_words: count.optional(),
    json_schema: anyObject.optional().describe("A JSON Schema that the file must fit."),
    use: text.optional().describe("The name of a check made with defineCheck."),
    call: text
      .optional()
      .describe("A read-only outside tool, such as billing__totals, that must answer without an error."),
    with: anyObject.optional().describe("Its arguments."),
    citations: z
      .strictObject({ file: inside, sources: oneOrMore(inside).describe("Folders or globs of text files and PDFs.") })
      .optional()
      .describe("Every quotation in the file must be on the page that it cites."),
    judge: text.max(8000).optional().describe("Only where no command can tell: what a second model must find true."),
    files: oneOrMore(inside).optional().describe("What the judge is shown. Default: the files that were changed."),
    human: text.max(8000).optional().describe("A question that a person must answer with yes."),
  })
  .superRefine((check, context) => {
    const [kind, second] = KINDS.filter((key) => check[key] !== undefined);
    if (!kind || second)
      return context.addIssue(
        "a check has either `run` or `file`, or one of `call`, `citations`, `judge`, `human` and `use`",
      );
    const own: readonly string[] = CHECK_OPTIONS[kind];
    for (const other of KINDS.filter((key) => key !== kind)) {
      for (const key of CHECK_OPTIONS[other].filter((option) => check[option] !== undefined && !own.includes(option))) {
        context.addIssue({ code: "custom", path: [key], message: `goes with \`${other}\`` });
      }
    }
  });

export const checksSchema = z.array(checkSchema).max(LIMITS.checks);
export const patternsSchema = z.array(inside).max(1000);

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

export const milestoneSchema = z.strictObject({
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
  expand: z.boolean().optional().describe("It is large, and is to be planned in detail when it is reached."),
  approve: z.boolean().optional().describe("Wait for a person once the checks have passed."),
});

const modelSchema = z.strictObject({
  model: text.optional(),
  base_url: z.string().optional().describe("An OpenAI-compatible endpoint, usually ending in /v1."),
  api_key_env: variable.optional().describe("The variable that holds the key. Default: OPENAI_API_KEY."),
  context_window: count.pipe(z.number().min(2000)).optional(),
  max_output_tokens: positive.optional(),
  requests_per_minute: amount.pipe(z.number().positive()).optional().describe("Across all that use this key."),
  min_balance: amount.optional().describe("Stop when X-Balance-Available falls below this."),
  price: z
    .strictObject({ input: amount, cached: amount.optional(), output: amount })
    .optional()
    .describe("Per million tokens, in the budget's currency."),
  extra_body: anyObject.optional().describe("Added to every request."),
});

const shellSchema = z.strictObject({
  timeout: duration.prefault("10m"),
  network: z.boolean().default(false),
  sandbox: z.enum(["auto", "required", "off"]).default("auto"),
  env: z.array(variable).default([]).describe("Variables that commands may see, beyond the basic ones."),
});

const toolName = z.string().regex(/^[A-Za-z][\w-]{0,30}$/, "use up to 31 letters, digits, - and _");
const otherTool = z.strictObject({ tool: text, args: anyObject.default({}) });
const webAddress = z.string().regex(/^https?:\/\/[^/@\s]+(\/|$)/i, "must be an http(s) URL, with no password in it");
const cwd = text.optional().describe("Where it runs. Default: the job file's folder.");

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
    timeout: duration.prefault("1m"),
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
  );

const notifySchema = z
  .strictObject({ run: command.optional(), cwd, url: webAddress.optional() })
  .refine(({ run, url }) => run !== undefined || url !== undefined, "needs `run` or `url`");

const budgetSchema = z.strictObject({
  steps: positive.default(1000),
  tokens: positive.default(20_000_000),
  cost: amount.optional(),
  currency: text.toUpperCase().default("USD"),
  time: duration.prefault("8h").describe("Running time. Waiting does not count."),
  deadline: z.string().transform(reading(readInstant)).optional(),
  attempts: positive.default(3).describe("Tries at a milestone before a replan."),
  replans: count.default(4).describe("Replans before a person is asked."),
  milestone_steps: positive.default(80).describe("Steps for one attempt."),
});

export const jobSchema = z.strictObject({
  $schema: z.string().optional(),
  goal: text.max(LIMITS.goalChars).describe("What to achieve. Every prompt holds it word for word."),
  workspace: z
    .strictObject({
      path: text.optional(),
      protect: patternsSchema.optional().describe("Files that the model may not change."),
      isolation: z.enum(["none", "copy"]).default("none").describe("`copy` works aside and delivers a branch."),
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
  invariants: checksSchema.default([]).describe("Checked after every milestone."),
  done_when: checksSchema.default([]).describe("Checked at the end. Decides whether the job is complete."),
  approve: z.array(z.enum(["plan", "milestones"])).default(["plan"]),
  budget: budgetSchema.prefault({}),
  notify: notifySchema.optional().describe("Gets the status as JSON at each stop, and at 80% of a budget."),
});

function fitTogether(milestones: z.output<typeof milestoneSchema>[], context: z.RefinementCtx): void {
  for (const { index, key, message } of clashes(milestones))
    context.addIssue({ code: "custom", path: [index, key], message });
}

/** What keeps these milestones from standing in one plan. An item takes its milestone's id, a period and its number. */
export function clashes(milestones: { id: string; for_each?: unknown; expand?: boolean }[]) {
  const repeated = new Set(milestones.filter(({ for_each }) => for_each).map(({ id }) => id));
  const seen = new Set<string>();
  return milestones.flatMap(({ id, for_each, expand }, index) => {
    const taken = seen.has(id) || repeated.has(/^(.+)\.\d+$/.exec(id)?.[1] ?? "");
    seen.add(id);
    if (taken) return { index, key: "id", message: `"${id}" is used twice` };
    return for_each && expand ? { index, key: "expand", message: `"${id}" cannot have both for_each and expand` } : [];
  });
}

/** A job as it is written. */
export type JobInput = z.input<typeof jobSchema>;
/** A job with its defaults filled in. */
export type Job = z.output<typeof jobSchema>;
export type Check = z.output<typeof checkSchema>;
export type Budget = Job["budget"];
export type ModelConfig = z.output<typeof modelSchema>;
export type McpConfig = z.output<typeof mcpServerSchema>;
export type McpToolConfig = z.output<typeof mcpToolSchema>;
export type ShellConfig = z.output<typeof shellSchema>;

/** How commands run. Checks and `setup` are commands too, even where the model has no shell. */
export const shellOf = (job: Job): ShellConfig => job.tools.shell || shellSchema.parse({});

export const kindOf = (check: Check) => KINDS.find((kind) => check[kind] !== undefined) ?? "file";

/** A judge's or a person's word, as against what a program finds. */
export const isOpinion = (check: Check): boolean => check.judge !== undefined || check.human !== undefined;
