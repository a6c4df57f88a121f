import { Stop } from "../base/errors.js";
import { byteSize, estimateTokens, pictureTokens } from "../context/sizes.js";
import { bookCall } from "../db/rates.js";
import { type Answer, type Failure, NO_USAGE, type Prompt } from "../models/chat.js";
import { mostTokens, picturesIn, withPictures } from "../models/pictures.js";
import { dearestUsage } from "../models/prices.js";
import { accountOf, type Model, type Role } from "../models/resolve.js";
import type { RunContext, Using } from "../run/context.js";
import { affordableOutput, halt } from "./limits.js";

export interface OutputLimit {
  tokens: number;
  /** The budget that kept the limit below the model's own. */
  shrunkBy?: "tokens" | "cost";
}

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
): Promise<{ outcome: Answer | Failure; outputLimit: OutputLimit }> {
  await run.lease.flush();
  const model = run.estimates.withMarkup(run.model(role));
  const pictures = picturesIn(prompt);
  // A reservation takes two bytes for a token.
  const bytes = byteSize(prompt) + pictures.reduce((sum, picture) => sum + 2 * mostTokens(picture, model.name), 0);
  const input = run.estimates.mostInputTokens(role, bytes);
  const outputLimit = outputLimitFor(run, model, input);

  // The adapters are loaded on first use, so that the commands which only look at a thread start sooner.
  const chat = await import("../models/call.js").then(({ chatWith }) => chatWith(model)).then(run.services.wrap?.chat);
  const sent =
    pictures.length > 0
      ? withPictures(prompt, await run.transcript.readPictures(pictures.map(({ id }) => id)))
      : prompt;
  await enforceAccountLimits(run, model);
  run.signal.throwIfAborted();
  const reservation = await run.ledger.reserve(role, model, dearestUsage(model.price, input, outputLimit.tokens));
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

function outputLimitFor(
  { budget, ledger }: Using<"budget" | "ledger">,
  model: Model,
  inputTokens: number,
): OutputLimit {
  const call = { ...model, inputTokens };
  const tokens = affordableOutput(budget, ledger.spent, call);
  if (typeof tokens === "string") throw halt(tokens, budget);
  if (tokens === model.maxOutputTokens) return { tokens };
  const withoutCostBudget = affordableOutput({ ...budget, cost: undefined }, ledger.spent, call);
  return { tokens, shrunkBy: tokens === withoutCostBudget ? "tokens" : "cost" };
}

/** Keeps to the limits that the owner has set on the provider's account. */
export async function enforceAccountLimits(
  run: Using<"estimates" | "query" | "showActivity" | "wait">,
  model: Model,
): Promise<void> {
  const balance = run.estimates.balanceAt(model);
  if (balance !== undefined && model.minBalance !== undefined && balance < model.minBalance) {
    throw new Stop(
      "blocked",
      `The balance at ${model.baseUrl} is ${balance}, below min_balance (${model.minBalance}).`,
    );
  }
  if (model.requestsPerMinute === undefined) return;
  const waitMs = await bookCall(run.query, accountOf(model), model.requestsPerMinute);
  if (waitMs === 0) return;
  run.showActivity("keeping to requests_per_minute");
  await run.wait(waitMs, "It is keeping to requests_per_minute.");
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
