import { runInNewContext } from "node:vm";

/** Cuts off synchronous work, such as a regular expression of the planner's that backtracks without end. */
export function withinSeconds<T>(seconds: number, work: () => T): T {
  return runInNewContext("work()", { work }, { timeout: seconds * 1000 });
}
