import { clip } from "../base/text.js";
import type { Entry } from "../db/entries.js";
import type { Span } from "../db/transcript.js";
import type { Role } from "../models/resolve.js";
import { pageChars, picturesOf, tokensOfEntry } from "../models/sizes.js";
import type { Using } from "../run/context.js";
import { behindHandle } from "../tools/handles.js";
import type { CallOutcome } from "../tools/tool.js";
import { storePictures } from "./pictures.js";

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
  /** How many pictures these turns hold. */
  pictures?: number;
}

/** More pictures than this trigger a compaction, however few tokens they take, as every request carries their bytes. */
const MAX_PICTURES = 12;

/** Starts a new conversation that continues the same chain of transcript entries. */
export const emptied = ({ head }: Window): Window => ({ head, length: 0, tokens: 0, limit: 0 });

export async function append(run: Using<"transcript">, window: Window, entry: Entry): Promise<Window> {
  const head = await run.transcript.append(window.head, entry);
  const tokens = window.tokens + tokensOfEntry(entry);
  const pictures = (window.pictures ?? 0) + picturesOf(entry).length;
  const isFull = (window.limit > 0 && tokens > window.limit) || pictures > MAX_PICTURES;
  const fold = window.fold ?? (isFull ? "full" : undefined);
  return {
    ...window,
    head,
    length: window.length + 1,
    tokens,
    ...(pictures > 0 && { pictures }),
    ...(fold && { fold }),
  };
}

export function appendNote(run: Using<"redact" | "transcript">, window: Window, text: string): Promise<Window> {
  return append(run, window, { kind: "note", text: run.redact(text) });
}

export async function appendResult(
  run: Using<"job" | "redact" | "sizes" | "transcript">,
  role: Role,
  window: Window,
  { tool, ok, text, receipt, repeated, pictures: files = [], isPage }: CallOutcome & { tool: string },
) {
  const { pictures, remarks } = await storePictures(run, files);
  const maxChars = isPage ? pageChars(run.sizes(role), window.tokens) : undefined;
  const shown = [await fitForPrompt(run, role, text, maxChars), ...remarks].join("\n");
  const result = { tool, ok, text: shown, receipt, repeated, ...(pictures.length > 0 && { pictures }) };
  return append(run, window, { kind: "result", ...result });
}

/** Prepares outside text for a prompt: redacts it, and limits it to the size of one result. */
export function fitForPrompt(
  run: Using<"job" | "redact" | "sizes" | "transcript">,
  role: Role,
  text: string,
  maxChars = run.sizes(role).resultChars,
): Promise<string> | string {
  // A handle is of no use to a model that has no `read_file`.
  if (!run.job.tools.files) return clip(run.redact(text), maxChars);
  return behindHandle(run.redact(text), maxChars, (whole) => run.transcript.saveOutput(whole));
}
