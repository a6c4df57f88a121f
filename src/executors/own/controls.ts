import { messageOf } from "../../base/errors.js";
import { clip, oneLine } from "../../base/text.js";
import type { Failure } from "../../check-results/outcome.js";
import { bullets } from "../../context/prompts/shared.js";
import { emptied } from "../../context/window.js";
import type { Call } from "../../db/entries.js";
import type { Check } from "../../job/checks.js";
import { MAX_TIMER_MS } from "../../job/units.js";
import { keepFact } from "../../memory/recall.js";
import { ownersChecks, plannersChecks } from "../../plan/authors.js";
import { describeGrant } from "../../plan/grants.js";
import { checkKey, describeCheck } from "../../plan/plan.js";
import { NO_REPEATS } from "../../plan/repeats.js";
import type { RunContext } from "../../run/context.js";
import type { PersonNeeded } from "../../run/waiting.js";
import type { State, Update } from "../../state.js";
import { activeMilestone, callingTurn } from "../../state-access.js";
import {
  askHuman,
  delegate,
  disputeCheck,
  finishMilestone,
  giveUp,
  remember,
  requestAccess,
  wait,
} from "../../tools/control.js";
import { type CallOutcome, done, readArguments, refusal, type Signature } from "../../tools/tool.js";
import { grantAskedFor } from "../access.js";

const MAX_SUMMARY_CHARS = 8000;

/** The result of one call. If `outcome` is missing, the call has not run, and is tried again after the checkpoint. */
export interface CallStep {
  outcome?: CallOutcome;
  update?: Update;
  /** The call may have changed something, so a checkpoint must come before the next one. */
  changed?: boolean;
  failure?: Failure;
  sleepMs?: number;
  personNeeded?: PersonNeeded;
}

interface Control {
  signature: Signature;
  run(call: Call, state: State, run: RunContext): CallStep | Promise<CallStep>;
}

function control<Args>(
  signature: Signature<Args>,
  act: (args: Args, state: State, run: RunContext) => CallStep | Promise<CallStep>,
): Control {
  return {
    signature,
    run(call, state, run) {
      const read = readArguments(signature, call);
      return "error" in read ? { outcome: refusal(read.error) } : act(read.args, state, run);
    },
  };
}

/** The calls that steer the graph. They change no files and have no outside effect. */
export const CONTROLS: Control[] = [
  control(wait, async ({ seconds }, _state, run) => {
    // Sleeping would end the run and its processes, and the model may be waiting for one of those processes.
    const staysAwake = run.checkout.shell.session.isBusy;
    if (staysAwake) await run.wait(Math.min(seconds * 1000, MAX_TIMER_MS), "The model is waiting.");
    return {
      outcome: done(`Waited ${seconds} seconds.`),
      sleepMs: staysAwake ? 0 : seconds * 1000,
      // Repeating a call after a wait is polling, so it does not count as a loop.
      update: seconds > 0 ? { repeats: NO_REPEATS } : {},
    };
  }),

  control(finishMilestone, ({ summary }, state, run) => {
    const turn = callingTurn(state);
    if (turn.failed) return { outcome: refusal("Not accepted, as an earlier call in this reply failed.") };
    return {
      outcome: done("The checks will now be run."),
      update: { turn: { ...turn, claim: clip(run.redact(summary.trim()), MAX_SUMMARY_CHARS) } },
    };
  }),

  control(disputeCheck, ({ check, why }, state, run) => {
    const own = plannersChecks(state.job, activeMilestone(state));
    const isMeant = (each: Check) =>
      describeCheck(each).includes(check) || check.includes(each.run ?? each.file ?? describeCheck(each));
    const disputed = own.find((each) => (each.run ?? each.file) === check) ?? own.find(isMeant);
    const isOwnersCheck = ownersChecks(state.job).some((each) => (each.run ?? each.file) === check);
    if (!disputed || isOwnersCheck)
      return { outcome: refusal(`Only these checks are the planner's:\n${bullets(own.map(describeCheck))}`) };
    const turn = callingTurn(state);
    const dispute = { key: checkKey(disputed), why: run.redact(oneLine(why, 2000)) };
    return {
      outcome: done("The checks will now be run."),
      update: { turn: { ...turn, claim: turn.claim ?? "", dispute } },
    };
  }),

  control(giveUp, ({ reason }, state) => {
    if (callingTurn(state).claim !== undefined)
      return { outcome: refusal("Ignored, as you also finished. The checks will decide.") };
    const failure = { cause: `the model gave up: ${oneLine(reason, 400)}`, hopeless: true };
    return { outcome: done("Understood."), failure };
  }),

  control(askHuman, ({ question }, state) => {
    const { answer } = callingTurn(state);
    if (answer !== undefined) return { outcome: done(answer) };
    const reason = `The model asks: ${oneLine(question, 300)}`;
    return { personNeeded: { reason, needs: [{ kind: "question", text: question }] } };
  }),

  control(requestAccess, async ({ why, ...wanted }, state, run) => {
    const { answer } = callingTurn(state);
    if (answer !== undefined) return { outcome: done(answer) };
    const grant = await grantAskedFor(run, wanted).catch(messageOf);
    if (typeof grant === "string") return { outcome: refusal(grant) };
    const reason = `The model asks to ${describeGrant(grant)}.`;
    const text = `${reason}\nIts reason: ${run.redact(why)}`;
    return { personNeeded: { reason, needs: [{ kind: "access", text, ...grant }] } };
  }),

  control(remember, async ({ fact }, state, run) => {
    const source = { milestone: activeMilestone(state).id, step: callingTurn(state).step };
    return { outcome: await keepFact(run, fact, source) };
  }),

  control(delegate, ({ question }, state) => {
    const { answer } = callingTurn(state);
    if (answer !== undefined) return { outcome: done(answer) };
    return { update: { delegation: { question, window: emptied(state.window), replies: 0 } } };
  }),
];
