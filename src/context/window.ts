import { clip } from "../base/text.js";
import type { Entry, Result } from "../db/entries.js";
import type { Span } from "../db/transcript.js";
import type { Role } from "../models/resolve.js";
import type { Using } from "../run/context.js";
import { behindHandle } from "../tools/handles.js";
import { estimateTokens } from "./sizes.js";

/** The live turns: a stretch of the transcript table. */
export interface Window extends Span {
  /** The size of the next prompt: the provider's last count, plus an estimate of what came after. */
  tokens: number;
  /** Zero until a model has been called on this window. */
  limit: number;
  /** Asks for a compaction. `milestone` names the one just verified, all of whose turns are folded. */
  fold?: "full" | { milestone: string };
  /** Digests of the owner's notes that came during these turns. They join the opening at the next compaction. */
  steered?: string[];
}

/** Starts a new conversation on the same chain. */
export const emptied = ({ head }: Window): Window => ({ head, length: 0, tokens: 0, limit: 0 });

export async function append(run: Using<"transcript">, window: Window, entry: Entry): Promise<Window> {
  const head = await run.transcript.append(window.head, entry);
  const tokens = window.tokens + estimateTokens(entry);
  const fold = window.fold ?? (window.limit > 0 && tokens > window.limit ? "full" : undefined);
  return { ...window, head, length: window.length + 1, tokens, ...(fold && { fold }) };
}

export function appendNote(run: Using<"redact" | "transcript">, window: Window, text: string): Promise<Window> {
  return append(run, window, { kind: "note", text: run.redact(text) });
}

export async function appendResult(
  run: Using<"job" | "redact" | "sizes" | "transcript">,
  role: Role,
  window: Window,
  result: Omit<Result, "kind">,
) {
  return append(run, window, { kind: "result", ...result, text: await fitForPrompt(run, role, result.text) });
}

/** Outside text made fit for a prompt: no secrets, and within the size of one result. */
export function fitForPrompt(
  run: Using<"job" | "redact" | "sizes" | "transcript">,
  role: Role,
  text: string,
): Promise<string> | string {
  const { resultChars } = run.sizes(role);
  // A handle is of no use to a model that has no `read_file`.
  if (!run.job.tools.files) return clip(run.redact(text), resultChars);
  return behindHandle(run.redact(text), resultChars, (whole) => run.transcript.saveOutput(whole));
}
