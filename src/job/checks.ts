import { z } from "zod";
import { CHECK_KINDS, CHECK_OPTIONS } from "./check-kinds.js";
import {
  anyObject,
  command,
  count,
  duration,
  inside,
  oneOrMore,
  positive,
  regularExpression,
  text,
  word,
} from "./fields.js";
import { LIMITS } from "./limits.js";

/** One object covers every kind, as a union would give vaguer errors and a tool schema that fewer models accept. */
const checkSchema = z
  .strictObject({
    run: command.optional().describe("A shell command that must exit 0."),
    matches: regularExpression.optional().describe("A regular expression that the output or the file must match."),
    timeout: duration.optional().describe("Such as 90s or 20m."),
    junit: inside
      .optional()
      .describe(
        "The JUnit report that the command writes, or a folder or glob of them. No test may go missing or be skipped.",
      ),
    ratchet: z.boolean().optional().describe("With `junit`: passes when no test that has passed before now fails."),
    repeat: positive.pipe(z.number().max(1000)).optional().describe("It must pass this many times running."),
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
    const [kind, second] = CHECK_KINDS.filter((key) => check[key] !== undefined);
    if (!kind || second)
      return context.addIssue(
        "a check has either `run` or `file`, or one of `call`, `citations`, `judge`, `human` and `use`",
      );
    if (check.ratchet && check.junit === undefined)
      context.addIssue({
        code: "custom",
        path: ["ratchet"],
        message: "needs `junit`, the report that the command writes",
      });
    const own: readonly string[] = CHECK_OPTIONS[kind];
    for (const other of CHECK_KINDS.filter((key) => key !== kind)) {
      for (const key of CHECK_OPTIONS[other].filter((option) => check[option] !== undefined && !own.includes(option))) {
        context.addIssue({ code: "custom", path: [key], message: `goes with \`${other}\`` });
      }
    }
  });

export const checksSchema = z.array(checkSchema).max(LIMITS.checks);
export type Check = z.output<typeof checkSchema>;
