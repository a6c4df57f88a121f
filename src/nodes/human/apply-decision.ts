import { resultJson } from "../../actions/perform.js";
import { oneLine } from "../../base/text.js";
import { notes } from "../../context/prompts/notes.js";
import { addNote, steer } from "../../context/steering.js";
import { tell } from "../../context/window.js";
import { liftHolds } from "../../db/inbox.js";
import type { Run } from "../../graph/run.js";
import { findMilestone, isGroup, updateMilestone } from "../../plan/plan.js";
import { revise, submissionSchema } from "../../plan/revise.js";
import type { Approval, State, Update, Waiting } from "../../state.js";
import { answerable, covers, type Decision } from "../../status/decisions.js";
import { putIntoEffect } from "../planner/proposal.js";
import { freshRound } from "../shared/escalation.js";

/** What a decision that fits does to the thread. */
export async function applyDecision(state: State, run: Run, given: Decision): Promise<Update> {
  const decision = { ...given, text: run.redact(given.text?.trim() ?? "") };
  const settled = answerable(state.waiting).filter((entry) => covers(decision, entry));
  const waiting = state.waiting.filter((entry) => !settled.includes(entry));
  const who = `${decision.by ? ` by ${decision.by}` : ""} at ${decision.at ?? new Date().toISOString()}`;
  for (const { id, kind, tool, args } of settled.filter(({ kind }) => kind !== "stopped")) {
    const word = decision.except?.includes(id) ? "reject" : decision.decision;
    const what = tool ? `${tool} ${JSON.stringify(decision.args ?? args)}` : kind;
    await run.record({
      kind: "decision",
      text: `${id}: ${word}${decision.args ? ", edited," : ""}${who} (${what})`,
      detail: decision.text,
    });
  }
  return {
    ...(waiting.length > 0
      ? { status: "needs_human", reason: "A decision is still needed." }
      : { status: "running", reason: "" }),
    waiting,
    ...(await consequences(state, run, settled, decision)),
  };
}

async function consequences(
  state: State,
  run: Run,
  settled: Waiting[],
  decision: Decision & { text: string },
): Promise<Update> {
  const [entry] = settled as [Waiting];
  const { text, args } = decision;
  const rejected = decision.decision === "reject";
  const why = text || "No reason was given.";
  const passOn = async (note: string, window = state.window) =>
    steer(state.steering, await tell(run, window, note), note);

  switch (entry.kind) {
    case "plan":
      if (rejected) return { ...freshRound(state), ...(await passOn(notes.rejected("a plan", why))) };
      if (!args) return putIntoEffect(state, entry.plan ?? state.plan);
      // What an edit leaves out stays as proposed, so that it cannot drop the protection by accident.
      return putIntoEffect(
        state,
        revise(
          state.job,
          state.plan,
          { ...entry.plan?.proposed, ...submissionSchema.parse(args) },
          state.planning?.within,
        ).plan,
      );
    case "milestone": {
      if (entry.opinion && rejected)
        return { turn: { ...state.turn, objection: `${entry.text.split("\n", 1)}\n${why}` } };
      if (entry.opinion)
        await run.record({
          kind: "opinion",
          text: `A person said yes: ${entry.text.split("\n", 1)}`,
          detail: entry.opinion,
        });
      if (!rejected) return {};
      const plan = updateMilestone(state.plan, entry.milestone ?? "", { status: "active", summary: undefined });
      const sentBack = findMilestone(plan, entry.milestone);
      if (sentBack && isGroup(sentBack)) {
        const evidence = notes.rejected(`milestone ${sentBack.id}`, why);
        return {
          plan,
          planning: { why: "repair", evidence, within: sentBack.id, turns: 0, refusals: 0 },
          steering: addNote(state.steering, evidence),
        };
      }
      // The work goes on, so its turns stay in the window.
      const { fold: _calledOff, ...window } = state.window;
      return {
        ...freshRound({ ...state, plan }),
        ...(await passOn(notes.rejected(`milestone ${entry.milestone}`, why), window)),
      };
    }
    case "action": {
      const verdicts = { ...state.turn.verdicts };
      for (const { id, index = 0 } of settled) {
        const verdict: Approval = { approved: !rejected && !decision.except?.includes(id) };
        verdicts[index] = { ...verdict, ...(args && { args }), ...(text && { text }) };
      }
      return { turn: { ...state.turn, verdicts } };
    }
    case "question": {
      const answer = rejected ? `The owner declined to answer. ${text}`.trim() : text;
      // The model gets the answer as its call's result.
      const steered = steer(state.steering, state.window, `Asked "${oneLine(entry.text, 300)}": ${answer}`);
      return { ...steered, turn: { ...state.turn, answer } };
    }
    case "in_doubt":
      await resolve(run, entry, decision.decision);
      return {};
    case "stuck":
      return { ...freshRound(state), ...(text && (await passOn(notes.hint(text)))) };
    case "stopped":
      if (state.status === "paused") await liftHolds(run.services.db.query, run.lease.thread, ["pause"]);
      return {};
  }
}

/** Writes a person's finding into the ledger. A row that has been settled meanwhile stays as it is. */
async function resolve(run: Run, entry: Waiting, finding: Decision["decision"]): Promise<void> {
  const effect = await run.effects.get(entry.effect ?? "");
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
