import { UsageError } from "../base/errors.js";
import { shellWord } from "../base/text.js";
import type { ThreadRow } from "../db/threads.js";

const MAX_NAME_CHARS = 200;

export function checkName(name: string | undefined): void {
  if (name !== undefined && (!name.trim() || name.length > MAX_NAME_CHARS)) {
    throw new UsageError(`A name has 1 to ${MAX_NAME_CHARS} characters.`);
  }
}

/** What to say when another job is run under a thread's name. */
export function jobHasChanged({ name, status, amendedJob }: ThreadRow): string {
  const handle = shellWord(String(name));
  const choices =
    status === "complete" || status === "cancelled"
      ? `That thread is ${status}. Choose another name, or follow it up: longhaul continue ${handle} "a new goal"`
      : `Resume that thread as it is, choose another name, or give it the changed job: longhaul amend ${handle} JOB`;
  return `The job has changed since "${name}" ${amendedJob ? "was amended" : "started"}. ${choices}`;
}
