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

/** For the server to read the deadline of a job file in. */
export const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
