import { messageOf } from "../base/errors.js";
import { canonicalJson, clip, digest, oneLine, storable } from "../base/text.js";
import type { Effect, PlannedAction } from "../db/effects.js";
import { findById } from "../db/threads.js";
import type { RunContext, Using } from "../run/context.js";
import type { PersonNeeded } from "../run/waiting.js";
import {
  type Action,
  type ActionResult,
  type Args,
  type Attempt,
  ToolBlocked,
  ToolProcessDied,
} from "../tools/action.js";
import { type CallOutcome, refusal } from "../tools/tool.js";
import { describeEffect } from "./describe.js";

/** A call is sent again only when that is known to be safe, and then only once. */
const MAX_SENDS = 2;
const SIBLING_POLL_MS = 200;
const MAX_KEY_CHARS = 500;
const MAX_RESULT_CHARS = 100_000;

/** A call either has its result, or must wait for a person. */
export type ActionOutcome = { outcome: CallOutcome } | { personNeeded: PersonNeeded };

/** Throws if the arguments lack a part of the business key. */
export function planAction(
  run: Using<"settings" | "thread">,
  action: Action,
  args: Args,
  position: Pick<PlannedAction, "milestone" | "call">,
): PlannedAction {
  const json = canonicalJson(args);
  const own = action.businessKey?.(args);
  if (own !== undefined && (!own || own.length > MAX_KEY_CHARS))
    throw new Error(`its key must have 1 to ${MAX_KEY_CHARS} characters`);
  const { actionScope = run.thread.root, keyScope = "" } = run.settings;
  const key = own === undefined ? digest([actionScope, action.name, json]) : storable(keyScope + own);
  return {
    ...position,
    key,
    keyed: own !== undefined,
    tool: action.name,
    reversible: action.effect === "reversible",
    args: json,
  };
}

/** Returns the result of a call whose key an earlier action already holds. Undefined if that action is unsettled. */
export function settledBy(holder: Effect, planned: PlannedAction): CallOutcome | undefined {
  if (holder.tool !== planned.tool || holder.args !== planned.args) {
    return refusal(
      `Refused: the key ${planned.key} was already used with other arguments, by ${describeEffect(holder)}`,
    );
  }
  if (holder.state !== "done") return undefined;
  const { text } = JSON.parse(holder.result ?? "{}");
  const action = describeEffect(holder);
  const receipt = {
    text: `${action}: ${oneLine(text, 200)}`,
    reach: "outside" as const,
    withoutResult: `${action}: done`,
  };
  // A call that is run again after a crash gets its result as it would have without the crash, with no "already done".
  const before =
    holder.call === planned.call
      ? ""
      : `Already done at ${holder.at.toISOString()}, so it was not made again. Its result was:\n`;
  return { ok: true, text: before + text, receipt, ...(before && { repeated: true }) };
}

export async function skip(run: Using<"record">, planned: PlannedAction, outcome: CallOutcome): Promise<ActionOutcome> {
  await run.record({ type: "action_not_repeated", action: describeEffect(planned) });
  return { outcome };
}

/**
 * Performs an action at most once: records the intent, makes the call, and records the receipt. If the outcome cannot
 * be determined safely, a person is asked.
 */
export async function perform(run: RunContext, action: Action, planned: PlannedAction): Promise<ActionOutcome> {
  const { effects, lease } = run;
  const args: Args = JSON.parse(planned.args);
  const attempt = { key: await effects.idempotencyKey(planned.key), signal: run.finalSignal };
  let why = "the process ended during the call";

  for (let sends = 0; ; ) {
    const holder = await effects.holder(planned.key);
    const settled = holder && settledBy(holder, planned);
    if (settled) return sends === 0 ? skip(run, planned, settled) : { outcome: settled };
    const rival = holder && (await rivalFor(run, holder));
    if (rival === "other")
      return { outcome: refusal("Another thread is making this call right now. Wait, and then ask again.") };
    if (rival === "sibling") {
      await run.wait(SIBLING_POLL_MS, "Another item is making the same call.");
      continue;
    }
    const { milestone, call } = planned;
    const effect = await (holder
      ? effects.change(holder, { thread: lease.thread, milestone, call })
      : effects.intend(planned));
    if (!effect) continue;

    // Whether the action certainly has not reached the target. After a timeout "not found" may only mean "not yet".
    let absent = !holder;
    if (holder) {
      const finding = await reconcileWithTarget(action, args, attempt);
      if (typeof finding === "object") return { outcome: await recordResult(run, effect, planned, finding) };
      absent = finding === "absent" && effect.state === "intent";
      if (absent && sends >= MAX_SENDS)
        return { outcome: await recordResult(run, effect, planned, { ok: false, text: `It did not happen: ${why}` }) };
      if (!absent && (!action.idempotent || sends >= MAX_SENDS)) return { personNeeded: inDoubt(run, effect, why) };
    }

    sends++;
    run.showActivity(describeEffect(planned));
    let answer: ActionResult;
    try {
      answer = await run.telemetry
        .tool(action.name, () => action.perform(args, attempt))
        .finally(() => run.secrets.expire());
    } catch (error) {
      why = messageOf(error);
      if (error instanceof ToolBlocked) {
        // This send did not happen, so a resume may make it. That says nothing about an earlier send.
        if (absent) await recordResult(run, effect, planned, { ok: false, text: why });
        throw error;
      }
      if (!(error instanceof ToolProcessDied)) await effects.change(effect, { state: "doubt" });
      attempt.signal.throwIfAborted();
      continue;
    }
    if (answer.ok) return { outcome: await recordResult(run, effect, planned, answer) };
    // A target can act and still report an error. And a refused resend says nothing about the first send.
    const finding = await reconcileWithTarget(action, args, attempt);
    if (typeof finding === "object") return { outcome: await recordResult(run, effect, planned, finding) };
    return absent
      ? { outcome: await recordResult(run, effect, planned, answer) }
      : { personNeeded: inDoubt(run, effect, answer.text) };
  }
}

/** Finds whether another live thread may be making this row's call. A parent makes no calls while its children work. */
async function rivalFor({ query, thread }: Using<"query" | "thread">, holder: Effect) {
  if (holder.thread === thread.id || holder.thread === thread.parent) return undefined;
  const other = await findById(query, holder.thread);
  if (!other?.live) return undefined;
  return thread.parent && other.parent === thread.parent ? "sibling" : "other";
}

export async function reconcileWithTarget(
  action: Action,
  args: Args,
  attempt: Attempt,
): Promise<ActionResult | "absent" | "unknown"> {
  if (!action.reconcile) return "unknown";
  return action.reconcile(args, attempt).then(
    (found) => found ?? "absent",
    () => "unknown",
  );
}

export function resultJson(run: Using<"redact">, { text, data }: Omit<ActionResult, "ok">): string {
  return run.redact(JSON.stringify({ text: clip(run.redact(text), MAX_RESULT_CHARS), data }));
}

async function recordResult(
  run: Using<"effects" | "record" | "redact">,
  effect: Effect,
  planned: PlannedAction,
  answer: ActionResult,
): Promise<CallOutcome> {
  const closed = { state: answer.ok ? ("done" as const) : ("failed" as const), result: resultJson(run, answer) };
  await run.effects.change(effect, closed);
  const { pictures } = answer;
  if (!answer.ok) return { ...refusal(answer.text), pictures };
  await run.record({ type: "action_done", action: describeEffect(effect) });
  // The ledger clips a long answer, but the model gets the whole answer the first time.
  const settled = settledBy({ ...effect, ...closed }, planned) as CallOutcome;
  return settled.repeated ? settled : { ...settled, text: answer.text, pictures };
}

export function inDoubt(run: Using<"redact">, effect: Effect, why: string, undo = false): PersonNeeded {
  const cause = oneLine(run.redact(why), 400);
  const reason = undo
    ? `${effect.tool} could not be undone: ${cause}`
    : `It is unknown whether ${effect.tool} happened: ${cause}`;
  const question = undo ? "Has this been undone?" : "Look at the target. Did this happen?";
  const text = `${reason}\n${question}\n${effect.tool} ${effect.args}\nSent at ${effect.at.toISOString()}, under the key ${effect.key}`;
  const entry = { text, tool: effect.tool, args: JSON.parse(effect.args), effect: effect.id, ...(undo && { undo }) };
  return { reason, needs: [{ kind: "in_doubt", ...entry }] };
}
