import { clip } from "../base/text.js";
import type { Entry, Result } from "../db/entries.js";
import type { Run } from "../graph/run.js";
import type { Role } from "../models/resolve.js";
import type { Window } from "../state.js";
import { behindHandle } from "../tools/handles.js";
import { estimateTokens } from "./sizes.js";

/** Starts a new conversation on the same chain. */
export const emptied = ({ head }: Window): Window => ({ head, length: 0, tokens: 0, limit: 0 });

export async function append(run: Run, window: Window, entry: Entry): Promise<Window> {
  const head = await run.transcript.append(window.head, entry);
  const tokens = window.tokens + estimateTokens(entry);
  const fold = window.fold ?? (window.limit > 0 && tokens > window.limit ? "full" : undefined);
  return { ...window, head, length: window.length + 1, tokens, ...(fold && { fold }) };
}

export function tell(run: Run, window: Window, text: string): Promise<Window> {
  return append(run, window, { kind: "note", text: run.redact(text) });
}

export async function appendResult(run: Run, role: Role, window: Window, result: Omit<Result, "kind">) {
  return append(run, window, { kind: "result", ...result, text: await presentable(run, role, result.text) });
}

/** Outside text made fit for a prompt: no secrets, and within the size of one result. */
export function presentable(run: Run, role: Role, text: string): Promise<string> | string {
  const { resultChars } = run.sizes(role);
  // A handle is of no use to a model that has no `read_file`.
  if (!run.job.tools.files) return clip(run.redact(text), resultChars);
  return behindHandle(run.redact(text), resultChars, (whole) => run.transcript.saveOutput(whole));
}
