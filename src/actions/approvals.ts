import { messageOf } from "../base/errors.js";
import { oneLine, plural } from "../base/text.js";
import { describeEffect, type PlannedAction } from "../db/effects.js";
import type { Call } from "../db/entries.js";
import type { Run } from "../graph/run.js";
import { activeMilestone, executorTools } from "../nodes/shared/frames.js";
import { filesOf } from "../nodes/shared/recovery.js";
import { waitFor } from "../nodes/shared/waiting.js";
import type { State, Update, Waiting } from "../state.js";
import { type Action, isAction } from "../tools/action.js";
import { type CallOutcome, callPosition, refusal } from "../tools/run-tool.js";
import { readArguments } from "../tools/tool.js";
import { ALREADY_DONE, perform, planAction, settledBy, skip } from "./perform.js";

const MAX_BATCH = 200;

/** Takes the call at the cursor past a person, if it needs one, and then through the ledger. */
export async function runAction(
  state: State,
  run: Run,
  action: Action,
  calls: Call[],
  cursor: number,
): Promise<{ outcome?: CallOutcome; update?: Update }> {
  const call = calls[cursor] as Call;
  const verdict = state.turn.verdicts?.[cursor];
  if (verdict && !verdict.approved) {
    return { outcome: refusal(`The owner rejected this call, and it was not made. ${verdict.text ?? ""}`.trim()) };
  }
  const planned = tryPlanning(
    state,
    run,
    action,
    verdict?.args ? { ...call, args: JSON.stringify(verdict.args) } : call,
  );
  if (typeof planned === "string") {
    return verdict?.args
      ? { update: await askBatch(state, run, calls, cursor, `Your edit does not fit. ${planned}`) }
      : { outcome: refusal(planned) };
  }
  const settled = await alreadySettled(run, planned);
  if (!settled && run.settings.dryRun) {
    await run.record({ kind: "dry_run", text: `Dry run, not made: ${planned.tool} ${planned.args}` });
    const receipt = { text: `${describeEffect(planned)}: listed in a dry run`, reach: "outside" as const };
    return {
      outcome: {
        ok: true,
        text: "This is a dry run. The call was noted and not made. Go on as if it had succeeded.",
        receipt,
      },
    };
  }
  if (!settled && !verdict && isGated(state, action)) return { update: await askBatch(state, run, calls, cursor) };

  // A settled call has passed no gate, so it must not reach `perform`: another thread may free its key meanwhile.
  const { outcome, update } = await (settled ? skip(run, planned, settled) : perform(run, action, planned));
  if (!outcome) return { update };
  // Not marked as in flight: a restore must not take back files that an action wrote, as it will not be made again.
  const files = filesOf(state);
  const snapshot = await run.workspace.take();
  const edited = verdict?.args ? `The owner changed the arguments to ${planned.args}\n` : "";
  return {
    outcome: { ...outcome, text: edited + outcome.text },
    update: snapshot === files.snapshot ? {} : { files: { ...files, snapshot } },
  };
}

const isGated = (state: State, action: Action): boolean =>
  action.approve || state.effects.suspect.includes(action.name);

/** The planned action, or what is wrong with the call. */
function tryPlanning(state: State, run: Run, action: Action, call: Call): PlannedAction | string {
  const read = readArguments(action, call);
  if ("error" in read) return read.error;
  try {
    return planAction(run, action, read.args, { milestone: activeMilestone(state).id, call: callPosition(state.turn) });
  } catch (error) {
    return `${action.name} was not run: ${messageOf(error)}.`;
  }
}

async function alreadySettled(run: Run, planned: PlannedAction): Promise<CallOutcome | undefined> {
  const holder = await run.effects.holder(planned.key);
  return holder && settledBy(holder, planned);
}

/** Asks at once about the gated call at the cursor and those that follow it directly. */
async function askBatch(state: State, run: Run, calls: Call[], cursor: number, problem?: string): Promise<Update> {
  const tools = executorTools(state, run);
  const entries: Omit<Waiting, "id">[] = [];
  const skipped: string[] = [];
  const keys = new Set<string>();
  for (const [index, call] of [...calls.entries()].slice(cursor, problem ? cursor + 1 : cursor + MAX_BATCH)) {
    const action = tools.find(({ name }) => name === call.name);
    if (!action || !isAction(action) || !isGated(state, action)) break;
    const planned = tryPlanning(state, run, action, call);
    if (typeof planned === "string") continue;

    const settled = index > cursor ? await alreadySettled(run, planned) : undefined;
    if (settled || keys.has(planned.key)) {
      skipped.push(
        `${describeEffect(planned)}: ${settled ? oneLine(settled.text, 300) : "it has the key of an earlier call in this batch"}`,
      );
      continue;
    }
    keys.add(planned.key);
    const doubtful = state.effects.suspect.includes(action.name);
    const warning = doubtful
      ? "\nThis tool was used before the thread went back. Make sure that this is not the same action reworded."
      : "";
    entries.push({
      kind: "action",
      text: `${planned.tool} ${planned.args}${warning}`,
      tool: planned.tool,
      args: JSON.parse(planned.args),
      index,
    });
  }
  const [first, ...rest] = entries as [Omit<Waiting, "id">];
  const reason = problem ?? `${plural(entries.length, "action")} to approve.`;
  return waitFor(
    run,
    reason,
    { ...first, skipped: [...(await skippedBefore(state, run, calls, cursor)), ...skipped] },
    ...rest,
  );
}

/** Repeats just ahead of the cursor were answered from the ledger without asking, but they belong to the picture. */
async function skippedBefore(state: State, run: Run, calls: Call[], cursor: number): Promise<string[]> {
  const results = (await run.transcript.read(state.window)).filter((entry) => entry.kind === "result");
  return calls.slice(0, cursor).flatMap(({ name, args }, index) => {
    const result = results.at(index - cursor);
    return result?.text.startsWith(ALREADY_DONE)
      ? `${describeEffect({ tool: name, args })}: ${oneLine(result.text, 300)}`
      : [];
  });
}
