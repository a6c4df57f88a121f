import { hostname } from "node:os";
import { inert, wellFormedJson } from "../base/text.js";
import type { Status } from "../state-types.js";

export const BAD_USAGE = 2;

export const EXIT_CODES: Record<Status, number> = {
  complete: 0,
  failed: 1,
  needs_human: 3,
  halted: 4,
  blocked: 5,
  cancelled: 6,
  running: 7,
  sleeping: 8,
  paused: 130,
};

export interface JsonOption {
  json?: boolean;
}

/*
 * Much of what is printed was written by models and tools, so all output goes through these functions, which make it
 * plain text.
 */

/** Progress, on standard error. */
export function say(text: string): void {
  process.stderr.write(`${inert(text)}\n`);
}

export function printText(text: string): void {
  process.stdout.write(`${inert(text)}\n`);
}

export function printJson(value: unknown): void {
  // JSON leaves the C1 controls as they are, and some terminals obey them.
  const escaped = wellFormedJson(value).replace(/[\x7f-\x9f]/g, (char) => `\\u00${char.charCodeAt(0).toString(16)}`);
  process.stdout.write(`${escaped}\n`);
}

/** A command's result, on standard output. */
export function print({ json }: JsonOption, value: unknown, text: string): void {
  if (json) printJson(value);
  else printText(text);
}

/** Who is deciding, for the record. */
export const whoAmI = (): string =>
  `${process.env.USER ?? process.env.LOGNAME ?? `uid ${process.getuid?.()}`}@${hostname()}`;
