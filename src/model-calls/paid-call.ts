import { type Answer, type CallFailure, NO_USAGE, type Prompt } from "../models/chat.js";
import { mostTokens, picturesIn, withPictures } from "../models/pictures.js";
import type { Model, Role } from "../models/resolve.js";
import { byteSize, estimateTokens, pictureTokens } from "../models/sizes.js";
import type { RunContext, Using } from "../run/context.js";
import { type OutputLimit, reserve } from "./reserve.js";

const PROGRESS_EVERY_MS = 500;

/**
 * One attempt at a call: reserved in the ledger before it is made, and settled at what the provider counted.
 * @param networkIsDown The last attempt got no response at all. If this one gets none either, it is assumed not to have
 * reached the provider, and is not charged.
 */
export async function paidCall(
  run: RunContext,
  role: Role,
  prompt: Prompt,
  networkIsDown: boolean,
): Promise<{ outcome: Answer | CallFailure; outputLimit: OutputLimit }> {
  const model = run.estimates.withMarkup(run.model(role));
  const pictures = picturesIn(prompt);
  // A reservation counts two bytes as one token, so a picture's tokens are doubled to give bytes.
  const bytes = byteSize(prompt) + pictures.reduce((sum, picture) => sum + 2 * mostTokens(picture, model.name), 0);
  const input = run.estimates.mostInputTokens(role, bytes);

  // The adapters are loaded on first use, so that the commands which only look at a thread start sooner.
  const chat = await import("../models/call.js").then(({ chatWith }) => chatWith(model)).then(run.services.wrap?.chat);
  const sent =
    pictures.length > 0
      ? withPictures(prompt, await run.transcript.readPictures(pictures.map(({ id }) => id)))
      : prompt;
  const { reservation, outputLimit } = await reserve(run, role, model, input);
  const options = {
    maxOutputTokens: outputLimit.tokens,
    signal: run.signal,
    onProgress: showProgress(run, role, model),
  };
  const outcome = await run.telemetry.modelCall(role, model, run.budget.currency, () => chat(sent, options));
  run.estimates.learnFrom(outcome, role, run.model(role), bytes);

  if (outcome.kind !== "answer") {
    const usage = outcome.network && networkIsDown ? NO_USAGE : outcome.usage;
    await (usage ? reservation.settle(usage, false) : reservation.lose());
    return { outcome, outputLimit };
  }
  const guess = () => ({
    input: estimateTokens(prompt) + pictureTokens(pictures),
    cached: 0,
    output: Math.min(outputLimit.tokens, estimateTokens(outcome)),
  });
  await reservation.settle(outcome.usage ?? guess(), role === "executor");
  return { outcome, outputLimit };
}

function showProgress(run: Using<"showActivity">, role: Role, { name }: Model): (bytes: number) => void {
  run.showActivity(`${role} is thinking (${name})`);
  let shownAt = performance.now();
  return (bytes) => {
    if (performance.now() - shownAt < PROGRESS_EVERY_MS) return;
    shownAt = performance.now();
    run.showActivity(`${role} is answering: ${Math.ceil(bytes / 1000)} KB from ${name}`);
  };
}
