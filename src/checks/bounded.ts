import { runInNewContext } from "node:vm";

/** Limits the time of synchronous work, such as a planner's regular expression that backtracks without end. */
export function withinSeconds<T>(seconds: number, work: () => T): T {
  return runInNewContext("work()", { work }, { timeout: seconds * 1000 });
}

/** Whether the text matches the pattern. Without a pattern, any text does. */
export const fits = (pattern: string | undefined, text: string): boolean =>
  pattern === undefined || withinSeconds(10, () => new RegExp(pattern, "m").test(text));
