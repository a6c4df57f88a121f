import { z } from "zod";
import { command, duration, positive, reading, regularExpression } from "./fields.js";
import { LIMITS } from "./limits.js";
import { durationMs, readSmallAmount } from "./units.js";

/** A time, as in `250ms`, is read as seconds. */
function readTarget(written: string | number): number {
  const [, minus = "", rest = ""] = /^\s*(-?)(.*?)\s*%?\s*$/s.exec(String(written)) ?? [];
  const isTime = /\d\s*(ms|s|secs?|seconds?|mins?|minutes?|h)$/i.test(rest);
  if (rest !== "" && Number.isFinite(Number(rest))) return Number(minus + rest);
  return (minus ? -1 : 1) * (isTime ? durationMs(rest) / 1000 : readSmallAmount(rest));
}

const writtenOut = z
  .strictObject({
    run: command.describe("The benchmark."),
    matches: regularExpression
      .optional()
      .describe("A regular expression whose first group is the number. Default: the last number printed."),
    measure: z.enum(["output", "time"]).default("output").describe("`time` takes the command's wall time, in seconds."),
    target: z.union([z.number(), z.string()]).optional().describe("The work ends once the number is this good."),
    rounds: positive.pipe(z.number().max(LIMITS.rounds)).default(50),
    patience: positive.default(8).describe("The work ends after this many rounds in a row with no gain."),
    timeout: duration.optional().describe("For one run. Default: the shell's."),
  })
  .transform(({ target, ...metric }, context) => {
    const refuse = (key: string, message: string) => context.addIssue({ code: "custom", path: [key], message });
    if (metric.matches !== undefined && metric.measure === "time") refuse("matches", "cannot go with `measure: time`");
    if (metric.matches !== undefined && new RegExp(`${metric.matches}|`).exec("")?.length === 1)
      refuse("matches", "needs a group in brackets around the number, as in `took ([\\d.]+) ms`");
    if (metric.measure === "output" && /[a-z]{2}$|[sh]$/i.test(String(target ?? "").trim()))
      refuse("target", "must be a bare number, in the unit that the command prints");
    return { ...metric, target: target === undefined ? undefined : reading(readTarget)(target, context) };
  });

export const metricSchema = z.union([command.transform((run) => writtenOut.parse({ run })), writtenOut]);

export type Direction = "minimize" | "maximize";
export type Metric = z.output<typeof writtenOut> & { direction: Direction };
