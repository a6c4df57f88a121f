import { markOfCall } from "../../actions/describe.js";
import { resultJson } from "../../actions/perform.js";
import { accept } from "../../attempts/delivery/branch.js";
import { resetAttempts } from "../../attempts/failure.js";
import { grantAccess } from "../../attempts/files/open.js";
import { oneLine } from "../../base/text.js";
import { anyFailedBefore } from "../../checks/record.js";
import { notes } from "../../context/prompts/notes.js";
import { addNote, steer } from "../../context/steering.js";
import { appendNote } from "../../context/window.js";
import { fileDecision, liftHolds } from "../../db/inbox.js";
import { whyNotGrant } from "../../executors/access.js";
import { withoutChecks } from "../../plan/authors.js";
import { describeGrant } from "../../plan/grants.js";
import { isGroup } from "../../plan/milestone.js";
import { doneWhen, findMilestone, updateMilestone } from "../../plan/plan.js";
import { editedPlan, submissionSchema } from "../../plan/revise.js";
import type { RunContext, Using } from "../../run/context.js";
import { claimOf } from "../../run/turn.js";
import type { WaitingOf } from "../../run/waiting.js";
import { answerable, covers, ofKind, type Waiting } from "../../run/waiting.js";
import type { State, Update } from "../../state.js";
import { callingTurn } from "../../state-access.js";
import { type Decision, oneByOne, verdictOn } from "../../status/decisions.js";
import { putIntoEffect } from "../planner/proposal.js";

/** Applies a decision that `problemWith` has accepted. */
export async function applyDecision(state: State, run: RunContext, given: Decision): Promise<Update> {
  const decision = { ...given, text: run.redact(given.text?.trim() ?? "") };
  if (state.waiting[0]?.thread) {
    // Pass each decision to its child, which continues. The parent asks again about the other children.
    for (const { entry, decision: own } of oneByOne(state.waiting, decision))
      await fileDecision(run.query, String(entry.thread), "", entry.id, JSON.stringify(own));
    return { status: "running", reason: "", waiting: [] };
  }
  const settled = answerable(state.waiting).filter((entry) => covers(decision, entry));
  const waiting = state.waiting.filter((entry) => !settled.includes(entry));
  const revised = decidedAnew(state, decision).map(({ of }) => ({ ...of, kind: "action" as const }));
  for (const entry of [...revised, ...settled.filter(({ kind }) => kind !== "stopped")]) {
    const { id, kind } = entry;
    const { tool, args } = "tool" in entry ? entry : {};
    const verdict = verdictOn(id, decision);
    await run.record({
      type: "decided",
      waiting: id,
      decision: verdict.approved ? decision.decision : "reject",
      edited: verdict.args !== undefined,
      by: decision.by,
      when: decision.at ?? new Date().toISOString(),
      subject: tool ? `${tool} ${JSON.stringify(verdict.args ?? args)}` : subjectOf(entry),
      ...(kind === "action" && tool && { call: markOfCall(tool, args) }),
      note: verdict.text ?? "",
    });
  }
  return {
    ...(waiting.length > 0
      ? { status: "needs_human", reason: "A decision is still needed." }
      : { status: "running", reason: "" }),
    waiting,
    ...(await updateFor(state, run, settled, decision)),
  };
}

const subjectOf = (entry: Waiting | { kind: "action" }) =>
  entry.kind === "access" ? `the request to ${describeGrant(entry)}` : entry.kind;

/** The actions of the batch that were already decided one by one, and that this decision names again. */
function decidedAnew({ turn }: State, { each }: Decision) {
  if (turn.phase !== "calling") return [];
  return Object.entries(turn.verdicts ?? {}).flatMap(([index, { of }]) =>
    of && each?.[of.id] ? { index: Number(index), of } : [],
  );
}

async function updateFor(
  state: State,
  run: RunContext,
  settled: Waiting[],
  decision: Decision & { text: string },
): Promise<Update> {
  const [entry] = settled as [Waiting];
  const { text, args } = decision;
  const rejected = decision.decision === "reject";
  const why = text || "No reason was given.";
  const addOwnersNote = async (note: string, window = state.window) =>
    steer(state.steering, await appendNote(run, window, note), note);

  switch (entry.kind) {
    case "plan":
      if (rejected) {
        const planning = state.planning && { ...state.planning, sentBack: entry.plan };
        return { ...resetAttempts({ ...state, planning }), ...(await addOwnersNote(notes.rejected("a plan", why))) };
      }
      if (!args) return putIntoEffect(state, entry.plan);
      return putIntoEffect(
        state,
        editedPlan(state.job, state.plan, entry.plan, submissionSchema.parse(args), state.planning?.within),
      );
    case "milestone": {
      if ("opinion" in entry) {
        const { steps, preview, point } = state.turn;
        const objection = `${entry.question}\n${why}`;
        if (rejected)
          return { turn: { phase: "verifying", steps, preview, point, claim: claimOf(state.turn), objection } };
        await run.record({ type: "person_agreed", question: entry.question, key: entry.opinion });
        return {};
      }
      const passed = findMilestone(state.plan, entry.milestone);
      if (!rejected) return entry.unverified && passed ? accept(state, run, passed) : {};
      const plan = updateMilestone(state.plan, entry.milestone, { status: "active", summary: undefined });
      const sentBack = findMilestone(plan, entry.milestone);
      if (sentBack && isGroup(sentBack)) {
        const evidence = notes.rejected(`milestone ${sentBack.id}`, why);
        return {
          plan,
          planning: { why: "repair", evidence, within: sentBack.id, turns: 0, refusals: 0 },
          steering: addNote(state.steering, evidence),
        };
      }
      // The milestone continues, so cancel the compaction and keep its turns in the window.
      const { fold: _calledOff, ...window } = state.window;
      return {
        ...resetAttempts({ ...state, plan }),
        ...(await addOwnersNote(notes.rejected(`milestone ${entry.milestone}`, why), window)),
      };
    }
    case "action": {
      const verdicts = { ...callingTurn(state).verdicts };
      const asked = ofKind(settled, "action").map(({ id, index, tool, args }) => ({ index, of: { id, tool, args } }));
      for (const { index, of } of [...decidedAnew(state, decision), ...asked])
        verdicts[index] = { ...verdictOn(of.id, decision), of };
      return { turn: { ...callingTurn(state), verdicts } };
    }
    case "question": {
      const answer = rejected ? `The owner declined to answer. ${text}`.trim() : text;
      // The model gets the answer as its call's result.
      const steered = steer(state.steering, state.window, `Asked "${oneLine(entry.text, 300)}": ${answer}`);
      return { ...steered, turn: { ...callingTurn(state), answer } };
    }
    case "access": {
      const { id: _id, kind: _kind, text: _text, thread: _thread, item: _item, ...grant } = entry;
      const refusal = rejected ? `The owner refused. ${text}`.trim() : whyNotGrant(run, grant);
      if (!refusal) await grantAccess(run, [grant]);
      return {
        turn: { ...callingTurn(state), answer: refusal ?? `You may now ${describeGrant(grant)}. ${text}`.trim() },
      };
    }

    case "dispute": {
      const { steps, preview, point } = state.turn;
      const objection = `The check ${entry.check} stands. ${why}`;
      if (rejected) return { turn: { phase: "verifying", steps, preview, point, objection } };
      await run.record({ type: "check_overruled", check: entry.check, why: "the model disputed it, and you agreed" });
      const plan = withoutChecks(state.plan, [entry.key]);
      // A failure of the dropped check is not evidence that there was work to do, so `sawFailure` is computed again.
      const sawFailure = anyFailedBefore(state.checking, doneWhen(state.job, plan));
      return { plan, checking: { ...state.checking, sawFailure } };
    }

    case "in_doubt":
      await settleDoubt(run, entry, decision.decision);
      return {};
    case "branch": {
      const { origin } = run.settings;
      if (origin)
        await run.saveFindings({ origin: { ...origin, branches: [...(origin.branches ?? []), entry.branch] } });
      return {};
    }
    case "stuck":
      return { ...resetAttempts(state), ...(text && (await addOwnersNote(notes.hint(text)))) };
    case "stopped":
      if (state.status === "paused") await liftHolds(run.query, run.thread.id, ["pause"]);
      for (const { thread, id } of entry.childStops ?? [])
        await fileDecision(run.query, thread, "", id, JSON.stringify({ id, decision: "continue" }));
      return {};
  }
}

/** Records in the ledger whether a person says that an action happened. A row settled meanwhile is left alone. */
async function settleDoubt(
  run: Using<"effects" | "redact">,
  entry: WaitingOf<"in_doubt">,
  finding: Decision["decision"],
): Promise<void> {
  const effect = await run.effects.get(entry.effect);
  if (!effect || effect.state === "failed" || effect.state === "undone") return;
  const result =
    effect.result ?? resultJson(run, { text: "A person confirmed that this happened. Its result was lost." });
  if (entry.undo) {
    const left = { state: "done", result, undo: finding === "reject" ? "kept" : "due" } as const;
    await run.effects.change(effect, finding === "happened" ? { state: "undone" } : left);
  } else if (effect.state !== "done") {
    await run.effects.change(effect, finding === "happened" ? { state: "done", result } : { state: "failed" });
  }
}
