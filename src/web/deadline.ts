import { readInstant } from "../job/units.js";
import { refusalAt } from "./state/client.js";

/* A time that is typed without a zone is the browser's. The server would read it in its own. */

export function readDeadline(typed: string | undefined): string | undefined {
  try {
    return typed && readInstant(typed);
  } catch {
    throw refusalAt("deadline", "Give a date and a time, such as 2027-01-04 09:00.");
  }
}

/** The same for the deadline in a job file. One that cannot be read is left for the server to refuse, with its line. */
export function withZonedDeadline(jobFile: string): string {
  return jobFile.replace(
    /((?:^|[{,])\s*["']?deadline["']?\s*:\s*)("[^"\n]*"|'[^'\n]*'|[^\n}#]+?(?=\s*(?:[\n}#]|,\s*\w+\s*:|$)))/im,
    (whole, key, value) => {
      try {
        return key + JSON.stringify(readInstant(value.replace(/^["']|["']$/g, "")));
      } catch {
        return whole;
      }
    },
  );
}
