import { Stop } from "../base/errors.js";
import type { Answer, CallFailure, Prompt } from "../models/chat.js";
import { withoutPictures } from "../models/pictures.js";
import { type Model, missingKey, type Role } from "../models/resolve.js";
import type { RunContext, Using } from "../run/context.js";
import {
  isLarge,
  learnNoVision,
  learnOutputCap,
  learnWindow,
  mayBeAboutPictures,
  raiseOutputLimit,
} from "./learned-limits.js";
import { paidCall } from "./paid-call.js";
import { Retries } from "./retries.js";

/** The failures that only a different prompt can fix. */
export type Unanswered = CallFailure & { kind: "overflow" | "rejected" | "filtered" };

/** The length of reasoning varies, so a call whose output limit cannot be raised is still tried this many times. */
const MOST_EXHAUSTED = 3;

/**
 * Gets one answer from a role's model, and retries where that can help. A failure that needs the owner is thrown as a
 * `Stop`.
 * @param tries If set, the call gives up after this many tries and does not wait for an outage to end.
 */
export async function ask(run: RunContext, role: Role, given: Prompt, tries?: number): Promise<Answer | Unanswered> {
  const unkeyed = missingKey(run.model(role));
  if (unkeyed) throw new Stop("blocked", `${unkeyed}.`);

  const retries = new Retries(run, run.model(role), tries);
  let exhausted = 0;
  let wasTooLarge = false;
  let prompt = run.model(role).vision === false ? withoutPictures(given) : given;
  let refusalOfPictures: CallFailure | undefined;
  for (;;) {
    const { outcome, outputLimit } = await paidCall(run, role, prompt, retries.networkIsDown);
    if (outcome.kind === "safety_stop") {
      await retries.end(false);
      throw safetyStop(run.model(role), outcome);
    }
    if (run.model(role).vision === undefined && mayBeAboutPictures(outcome, prompt)) {
      [prompt, refusalOfPictures] = [withoutPictures(prompt), outcome];
      continue;
    }
    if (outcome.kind === "transient") {
      await retries.waitAfter(outcome);
      continue;
    }
    await retries.end(outcome.kind === "answer");
    switch (outcome.kind) {
      case "answer":
        if (refusalOfPictures) await learnNoVision(run, role, refusalOfPictures);
        return outcome;
      case "rejected":
      case "filtered":
        return { ...outcome, kind: outcome.kind };
      case "too_large":
        // One 413 may come from a proxy, so it is retried. A second counts as an overflow only if the prompt is long
        // enough to be the cause.
        if (wasTooLarge)
          return isLarge(prompt) ? learnWindow(run, role, prompt, outcome) : { ...outcome, kind: "rejected" };
        wasTooLarge = true;
        break;
      case "overflow":
        return learnWindow(run, role, prompt, outcome);
      case "exhausted":
        if (!(await raiseOutputLimit(run, role, outputLimit)) && ++exhausted >= MOST_EXHAUSTED)
          throw outOfOutput(run, role, outputLimit.tokens);
        break;
      case "refused":
        if (!(await learnOutputCap(run, role, outcome, outputLimit.tokens)))
          throw refusedCall(run.model(role), outcome);
    }
  }
}

function outOfOutput(run: Using<"model">, role: Role, limit: number): Stop {
  return new Stop(
    "blocked",
    `The reasoning of ${run.model(role).name} filled its output limit of ${limit} tokens ${MOST_EXHAUSTED} times, and the limit cannot grow. Raise max_output_tokens or lower reasoning in the job, or change the job's model.`,
    { change: "model" },
  );
}

export function refusedCall(model: Model, failure: CallFailure): Stop {
  const said = failure.message.replace(/\.?$/, ".");
  return new Stop(
    "blocked",
    `The provider refused the call to ${model.name} at ${model.baseUrl}: ${said} ${nextStep(model, failure)}`,
    { change: "model" },
  );
}

export function safetyStop(model: Model, failure: CallFailure): Stop {
  const said = failure.message.replace(/\.?$/, ".");
  return new Stop(
    "blocked",
    `The provider stopped the call to ${model.name} for safety: ${said} Longhaul does not try again by itself, and has undone nothing. Review the thread's actions and changes before you resume, rewind or cancel it.`,
    { safety: true },
  );
}

export function nextStep({ keyVariable, provider, name }: Model, { kind, cause, network }: CallFailure): string {
  if (network) return "Check the address, and that its server is running.";
  if (kind === "rejected" || kind === "filtered")
    return "Check the model's settings, change the job's model, or rewind.";
  if (cause === "key") return `Check ${keyVariable ?? "api_key_env"}.`;
  if (cause === "credit") return "Add credit or raise the account's limit, or change the job's model.";
  if (cause === "model")
    return `${provider === "ollama" ? `Run \`ollama pull ${name}\`` : "Check its name and address"}, or change the job's model.`;
  return kind === "refused" ? "Check the model's settings." : "";
}
