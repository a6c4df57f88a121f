import { Stop } from "../base/errors.js";
import { halt } from "../budget/limits.js";
import type { Answer, CallFailure, Prompt } from "../models/chat.js";
import { picturesIn } from "../models/pictures.js";
import type { Role } from "../models/resolve.js";
import { modelsOf } from "../models/roles.js";
import { byteSize, estimateTokens } from "../models/sizes.js";
import type { Using } from "../run/context.js";
import type { OutputLimit } from "./reserve.js";

/* What a thread learns of its models' context windows, output limits and vision. `resume --model` forgets it. */

/** Below this the rules and the tools alone would not fit. */
const SMALLEST_WINDOW = 1500;
/** No server that can run an agent refuses a prompt shorter than this for its size. */
const LARGE_PROMPT_TOKENS = 8000;

export const isLarge = (prompt: Prompt): boolean => estimateTokens(prompt) > LARGE_PROMPT_TOKENS;

/** The window shrinks with every overflow, so compacting and trying again cannot go on for ever. */
export async function learnWindow(
  run: Using<"saveFindings" | "model" | "record" | "settings">,
  role: Role,
  prompt: Prompt,
  failure: CallFailure,
) {
  const { name, window: believed, maxOutputTokens } = run.model(role);
  const asked = Math.min(believed, estimateTokens(prompt) + maxOutputTokens);
  const window = failure.window && failure.window < believed ? failure.window : Math.floor(asked * 0.75);
  // The system prompt, with the rules and the goal, is the part that no compaction can shorten.
  if (window < Math.max(SMALLEST_WINDOW, byteSize([prompt.system, prompt.tools]) / 4)) {
    throw new Stop("failed", `The goal and the tools do not fit in the context window of ${name}. ${failure.message}`);
  }
  await run.saveFindings({ windows: { ...run.settings.windows, [name]: window } });
  await run.record({ type: "window_learned", model: name, window });
  return { ...failure, kind: "overflow" as const };
}

/** Ollama's models have no catalogue, and their windows decide how long the first prompt may be. */
export async function learnOllamaWindows(
  run: Using<"saveFindings" | "job" | "services" | "settings" | "signal">,
): Promise<void> {
  for (const { role, model } of modelsOf(run.job, run.settings, run.services)) {
    if (role === "embeddings" || run.settings.windows?.[model.name]) continue;
    if (model.provider !== "ollama" || model.windowKnown) continue;
    const window = await (await import("../models/ollama-window.js")).askOllamaForWindow(model, run.signal);
    if (window) await run.saveFindings({ windows: { ...run.settings.windows, [model.name]: window } });
  }
}

/**
 * Doubles an output limit that reasoning has filled. Returns false if the limit is already at its maximum, and halts
 * the thread if the budget was what kept the limit low.
 */
export async function raiseOutputLimit(
  run: Using<"budget" | "saveFindings" | "model" | "record" | "settings">,
  role: Role,
  filled: OutputLimit,
): Promise<boolean> {
  const { name, maxOutputTokens, mostOutputTokens } = run.model(role);
  if (filled.shrunkBy) {
    const detail = `The reasoning of ${name} filled the output limit of ${filled.tokens} tokens that it could still cover.`;
    throw halt(filled.shrunkBy, run.budget, detail);
  }
  if (maxOutputTokens >= mostOutputTokens) return false;
  const raisedTo = Math.min(mostOutputTokens, maxOutputTokens * 2);
  await changeOutputLimit(run, name, { raisedTo });
  await run.record({ type: "output_limit_raised", model: name, limit: raisedTo });
  return true;
}

/** Lowers the output limit to the provider's cap. Returns true if that limit was the reason for the refusal. */
export async function learnOutputCap(
  run: Using<"saveFindings" | "model" | "settings">,
  role: Role,
  { outputCap: cap }: CallFailure,
  refused: number,
) {
  if (!cap || cap >= refused) return false;
  await changeOutputLimit(run, run.model(role).name, { cap });
  return true;
}

function changeOutputLimit(
  run: Using<"saveFindings" | "settings">,
  model: string,
  change: { raisedTo?: number; cap?: number },
): Promise<void> {
  const { outputLimits = {} } = run.settings;
  return run.saveFindings({ outputLimits: { ...outputLimits, [model]: { ...outputLimits[model], ...change } } });
}

/**
 * Servers word their refusal of a picture in too many ways to list, and some return a server error. The prompt is
 * therefore retried without its pictures, which count as the cause only if that retry is answered.
 */
export function mayBeAboutPictures(outcome: Answer | CallFailure, prompt: Prompt): outcome is CallFailure {
  if (outcome.kind === "answer" || picturesIn(prompt).length === 0) return false;
  const isBadRequest = outcome.kind === "rejected" || (outcome.cause === "setting" && !outcome.outputCap);
  return isBadRequest || (outcome.status !== 429 && /\bimage|\bvision\b|multi-?modal/i.test(outcome.message));
}

export async function learnNoVision(
  run: Using<"saveFindings" | "model" | "record" | "settings">,
  role: Role,
  { message }: CallFailure,
): Promise<void> {
  const { name } = run.model(role);
  await run.saveFindings({ withoutVision: [...(run.settings.withoutVision ?? []), name] });
  await run.record({ type: "pictures_refused", model: name, problem: message });
}
