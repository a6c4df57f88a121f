import { setTimeout as sleep } from "node:timers/promises";
import { Stop, sleepFor } from "../base/errors.js";
import { byteSize, estimateTokens } from "../context/sizes.js";
import { formatDuration } from "../job/units.js";
import { affordableOutput, halt } from "../ledger/budget.js";
import { bookCall } from "../ledger/rate.js";
import type { Answer, Chat, Failure, Prompt } from "../models/chat.js";
import { accountOf, type Model, missingKey, type Role } from "../models/resolve.js";
import type { Run } from "./run.js";

const TRIES = 7;
const FIRST_BACKOFF_MS = 500;
/** A longer wait is spent asleep, holding no process. */
const LONGEST_WAIT_MS = 60_000;
/** Below this the rules and the tools alone would not fit. */
const SMALLEST_WINDOW = 1500;

/**
 * Gets one answer from a role's model. Every attempt is reserved in the ledger before it is made.
 * Returns "overflow" after learning that the window is smaller than was thought, and throws a `Stop` for the rest.
 */
export async function ask(run: Run, role: Role, prompt: Prompt, tries = TRIES): Promise<Answer | "overflow"> {
  const model = run.model(role);
  const unkeyed = missingKey(model);
  if (unkeyed) throw new Stop("blocked", `${unkeyed}.`);

  for (let attempt = 1; ; attempt++) {
    const outcome = await callOnce(run, role, prompt);
    if (outcome.kind === "answer") return outcome;
    if (outcome.kind === "overflow") return learnWindow(run, role, prompt, outcome);

    const problem = `${model.name} at ${model.baseUrl}: ${outcome.message}`;
    if (outcome.kind === "refused") throw new Stop("blocked", `The provider refused the call to ${problem}`);
    const waitMs = Math.ceil(outcome.waitMs ?? FIRST_BACKOFF_MS * 2 ** (attempt - 1) * (0.75 + Math.random() / 4));
    const wait = formatDuration(waitMs);
    if (waitMs > LONGEST_WAIT_MS) throw sleepFor(waitMs, `The provider asks for a wait of ${wait}. ${problem}`);
    if (attempt >= tries) throw new Stop("blocked", `${tries} calls in a row failed. ${problem}`);
    await run.record({ kind: "notice", text: `Trying again in ${wait}. ${problem}` });
    await waitInPlace(run, waitMs);
  }
}

async function waitInPlace(run: Run, ms: number): Promise<void> {
  await sleep(ms, undefined, { signal: run.signal }).catch(() => run.signal.throwIfAborted());
  if (run.pausing) throw run.pausing;
}

/** Keeps to the limits that the owner has set on the provider's account. */
export async function mindAccount(run: Run, model: Model): Promise<void> {
  const balance = run.balances.get(accountOf(model));
  if (balance !== undefined && model.minBalance !== undefined && balance < model.minBalance) {
    throw new Stop(
      "blocked",
      `The balance at ${model.baseUrl} is ${balance}, below min_balance (${model.minBalance}).`,
    );
  }
  if (model.requestsPerMinute === undefined) return;
  const waitMs = await bookCall(run.services.db.query, model, model.requestsPerMinute);
  if (waitMs === 0) return;
  run.observer.onActivity?.("keeping to requests_per_minute");
  await waitInPlace(run, waitMs);
}

/** Loaded on first use, so that the commands which only look at a thread start sooner. */
async function chatFor(model: Model): Promise<Chat> {
  if (model.instance) return (await import("../models/langchain.js")).langChainChat(model.instance);
  return (await import("../models/openai.js")).openAiChat(model);
}

async function callOnce(run: Run, role: Role, prompt: Prompt): Promise<Answer | Failure> {
  await run.lease.caughtUp();
  const model = run.model(role);
  const bytes = byteSize(prompt);
  const input = mostInputTokens(bytes, run.counted.get(role));
  const output = affordableOutput(run.budget, run.ledger.spent, { ...model, inputTokens: input });
  if (typeof output === "string") throw halt(output, run.budget);

  const chat = await chatFor(model).then(run.services.wrap?.chat);
  await mindAccount(run, model);
  run.signal.throwIfAborted();
  const reservation = await run.ledger.reserve(role, model, { input, cached: 0, output });
  run.observer.onActivity?.(`${role} is thinking (${model.name})`);
  const outcome = await run.telemetry.modelCall(role, model, run.budget.currency, () =>
    chat(prompt, output, run.signal),
  );
  if (outcome.kind !== "answer") {
    if (outcome.usage) await reservation.settle(outcome.usage, false);
    return outcome;
  }
  if (outcome.balance !== undefined) run.balances.set(accountOf(model), outcome.balance);
  // The other roles' prompts have no common start, so one says little about the next.
  if (outcome.usage && (role === "planner" || role === "executor"))
    run.counted.set(role, { bytes, tokens: outcome.usage.input });
  const guess = { input: estimateTokens(prompt), cached: 0, output: Math.min(output, estimateTokens(outcome)) };
  await reservation.settle(outcome.usage ?? guess, role === "executor");
  return outcome;
}

/** Text that the provider has not counted yet is reserved at two bytes a token, which is about what hex takes. */
function mostInputTokens(bytes: number, last: { bytes: number; tokens: number } | undefined): number {
  if (!last || bytes < last.bytes) return Math.ceil(bytes / 2);
  return last.tokens + Math.ceil((bytes - last.bytes) / 2);
}

/** The window shrinks with every overflow, so compacting and trying again cannot go on for ever. */
async function learnWindow(run: Run, role: Role, prompt: Prompt, failure: Failure): Promise<"overflow"> {
  const { name, window: believed, maxOutputTokens } = run.model(role);
  const asked = Math.min(believed, estimateTokens(prompt) + maxOutputTokens);
  const window = failure.window && failure.window < believed ? failure.window : Math.floor(asked * 0.75);
  // The first message, with the rules and the goal, is the part that no compaction can shorten.
  if (window < Math.max(SMALLEST_WINDOW, byteSize([prompt.messages[0], prompt.tools]) / 4)) {
    throw new Stop("failed", `The goal and the tools do not fit in the context window of ${name}. ${failure.message}`);
  }
  await run.changeSettings({ windows: { ...run.settings.windows, [name]: window } });
  await run.record({
    kind: "notice",
    text: `${name} refused a prompt as too long. Its window now counts as ${window}.`,
  });
  return "overflow";
}
