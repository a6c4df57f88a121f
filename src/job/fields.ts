import { z } from "zod";
import { messageOf } from "../base/errors.js";
import { durationMs, formatDuration, readAmount, readSize, readSmallAmount } from "./units.js";

/* Schemas for the kinds of value in a job. Each accepts the forms in which people write that value. */

/** Turns a parser that throws into a Zod transform that reports an issue. */
export function reading<In, Out>(read: (value: In) => Out) {
  return (value: In, context: z.RefinementCtx): Out => {
    try {
      return read(value);
    } catch (error) {
      context.addIssue(messageOf(error));
      return z.NEVER;
    }
  };
}

// A model is shown only the first type of a union, so the preferred type stands first.
export const amount = z
  .union([z.number(), z.string()], "expected a value like 15 or 2M")
  .transform(reading(readAmount))
  .pipe(z.number().nonnegative());
export const count = amount.pipe(z.int("expected a whole number"));
export const positive = count.pipe(z.number().positive("must be above 0"));
export const smallAmount = z
  .union([z.number(), z.string()], "expected a value like 15 or 2.50")
  .transform(reading(readSmallAmount))
  .pipe(z.number().nonnegative());
export const smallCount = smallAmount.pipe(z.int("expected a whole number"));
export const duration = z
  .union([z.string(), z.number()], "expected a value like 90s or 1h30m")
  .transform(reading((value) => formatDuration(durationMs(value))));
export const size = z
  .union([z.string(), z.number()], "expected a value like 512 MB or 4 GB")
  .transform(reading(readSize));
export const text = z.string().refine((value) => value.trim() !== "", "must not be empty");
/** Text that YAML may have read as something else: `run: true`, `id: 1`, `contains: 42`. */
export const word = z.union([z.string(), z.number(), z.boolean()], "expected text").transform(String).pipe(text);
export const command = word.refine((value) => !value.includes("\0"), "a command cannot hold a NUL character");
export const variable = z
  .string()
  .regex(/^[A-Za-z_]\w{0,63}$/, "expected the name of an environment variable, not its value");
export const inside = text
  .refine((path) => !/^[/~!]|(^|\/)\.\.(\/|$)|\0/.test(path), "must be a relative path inside the workspace")
  .transform((path) => path.replace(/^(\.\/)+(?=.)/, ""));

/** A pattern of files to protect. With `!` in front, it leaves those files out. */
export const protectingPattern = text.transform((pattern, context) => {
  const [, not = "", rest] = /^(!?)(.*)$/s.exec(pattern) ?? [];
  const parsed = inside.safeParse(rest);
  for (const { message } of parsed.error?.issues ?? []) context.addIssue(message);
  return not + parsed.data;
});

/** A limit that can be removed with the word `none`. */
export const orNone = <T extends z.ZodType>(limit: T) =>
  z
    .preprocess((value: z.input<T>) => (/^\s*none\s*$/i.test(String(value)) ? undefined : value), limit.optional())
    .optional();

export const anyObject = z.record(z.string(), z.unknown());

/** A list, which may be written without its brackets if it has one entry. */
export const oneOrMore = <T extends z.ZodType<string>>(entry: T) =>
  z.union([z.array(entry).min(1).max(1000), entry.transform((only) => [only])]);

export const regularExpression = word.transform(reading((source: string) => new RegExp(source, "m") && source));
