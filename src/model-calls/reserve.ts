import { Stop, sleepFor } from "../base/errors.js";
import type { Reservation } from "../budget/ledger.js";
import { affordableOutput, halt } from "../budget/limits.js";
import { bookCall } from "../db/rates.js";
import { dearestUsage } from "../models/prices.js";
import { accountOf, type Model, type Role } from "../models/resolve.js";
import type { Using } from "../run/context.js";

export interface OutputLimit {
  tokens: number;
  /** The budget that kept the limit below the model's own. */
  shrunkBy?: "tokens" | "cost";
}

/** For a longer wait, which only a provider requests, the thread goes to sleep and holds no process. */
export const LONGEST_WAIT_MS = 60_000;
const ASK_AGAIN_MS = 400;

type Run = Using<"budget" | "estimates" | "lease" | "ledger" | "query" | "showActivity" | "signal" | "wait">;

/**
 * Reserves the most that a call can cost. The thread halts only if the budget cannot cover the call, whatever the calls
 * in flight turn out to cost. If only their reservations are in the way, this waits until they are settled.
 */
export async function reserve(
  run: Run,
  role: Role,
  model: Model,
  inputTokens: number,
): Promise<{ reservation: Reservation; outputLimit: OutputLimit }> {
  await run.lease.flush();
  for (;;) {
    if (role === "executor" && run.ledger.shared.steps >= run.budget.steps) throw halt("steps", run.budget);
    const outputLimit = outputLimitFor(run, model, inputTokens);
    // Book a rate-limit slot on each try. Otherwise calls that waited for the budget would all be sent at once.
    await enforceAccountLimits(run, model);
    run.signal.throwIfAborted();
    const most = dearestUsage(model.price, inputTokens, outputLimit.tokens);
    const reservation = await run.ledger.reserve(role, model, most, run.budget);
    if ("settle" in reservation) return { reservation, outputLimit };

    const { waitMs } = reservation;
    if (waitMs > LONGEST_WAIT_MS) throw sleepFor(waitMs, "The provider has asked all items to wait.");
    run.showActivity(waitMs > 0 ? "waiting, as the provider has asked" : "waiting for room in the budget");
    await run.wait(Math.ceil(waitMs + Math.random() * ASK_AGAIN_MS), "It is waiting for its turn to call.");
  }
}

function outputLimitFor({ budget, ledger }: Run, model: Model, inputTokens: number): OutputLimit {
  const call = { ...model, inputTokens };
  const tokens = affordableOutput(budget, ledger.shared, call);
  if (typeof tokens === "string") throw halt(tokens, budget);
  if (tokens === model.maxOutputTokens) return { tokens };
  const withoutCostBudget = affordableOutput({ ...budget, cost: undefined }, ledger.shared, call);
  return { tokens, shrunkBy: tokens === withoutCostBudget ? "tokens" : "cost" };
}

/** Keeps to the limits that the owner has set on the provider's account. */
async function enforceAccountLimits(run: Run, model: Model): Promise<void> {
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
