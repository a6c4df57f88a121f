import { messageOf } from "../base/errors.js";
import { oneLine, plural } from "../base/text.js";
import { madeInFamily, type PlannedAction } from "../db/effects.js";
import type { Call, Result } from "../db/entries.js";
import { readVerdicts } from "../db/log.js";
import type { RunContext, Using } from "../run/context.js";
import { type Calling, callPosition } from "../run/turn.js";
import type { ActionApproval, PersonNeeded } from "../run/waiting.js";
import { type Action, isAction } from "../tools/action.js";
import { type CallOutcome, readArguments, refusal, type Tool } from "../tools/tool.js";
import { describeEffect, markOfCall } from "./describe.js";
import { type ActionOutcome, perform, planAction, settledBy, skip } from "./perform.js";

const MAX_BATCH = 200;
const REWORDED =
  "This tool was used before the thread went back, or by a thread that it follows. Make sure that this is not the same action reworded.";

/** A reply whose call at the cursor is an action. */
export interface ReplyInProgress {
  turn: Calling;
  calls: Call[];
  /** The results of the calls before the cursor. */
  results: Result[];
  tools: (Tool | Action)[];
  milestone: string;
  /** The tools that need approval on this branch, whatever the job says. */
  suspect: string[];
}

/**
 * Runs the action at the cursor: asks for the owner's approval if it needs one, then performs it through the ledger.
 */
export async function runAction(run: RunContext, action: Action, reply: ReplyInProgress): Promise<ActionOutcome> {
  const { cursor, verdicts } = reply.turn;
  const call = reply.calls[cursor] as Call;
  const approval = verdicts?.[cursor];
  if (approval && !approval.approved) {
    return { outcome: refusal(`The owner rejected this call, and it was not made. ${approval.text ?? ""}`.trim()) };
  }
  const planned = tryPlanning(
    run,
    reply,
    action,
    approval?.args ? { ...call, args: JSON.stringify(approval.args) } : call,
  );
  if (typeof planned === "string") {
    if (!approval?.args) return { outcome: refusal(planned) };
    return { personNeeded: await askAboutBatch(run, reply, `Your edit does not fit. ${planned}`) };
  }
  const settled = await alreadySettled(run, planned);
  if (!settled && run.settings.dryRun) return { outcome: await listInDryRun(run, planned) };
  if (!settled && !approval && needsApproval(reply, action)) return { personNeeded: await askAboutBatch(run, reply) };

  // A settled call has not been approved, so it must not reach `perform`: another thread may free its key meanwhile.
  const made = await (settled ? skip(run, planned, settled) : perform(run, action, planned));
  if ("personNeeded" in made || !approval?.args) return made;
  return {
    outcome: { ...made.outcome, text: `The owner changed the arguments to ${planned.args}\n${made.outcome.text}` },
  };
}

const needsApproval = ({ suspect }: ReplyInProgress, action: Action): boolean =>
  action.approve || suspect.includes(action.name);

/** Returns the planned action, or a message that says what is wrong with the call. */
function tryPlanning(
  run: Using<"settings" | "thread">,
  { milestone, turn }: ReplyInProgress,
  action: Action,
  call: Call,
): PlannedAction | string {
  const read = readArguments(action, call);
  if ("error" in read) return read.error;
  try {
    return planAction(run, action, read.args, { milestone, call: callPosition(turn) });
  } catch (error) {
    return `${action.name} was not run: ${messageOf(error)}.`;
  }
}

async function alreadySettled(run: Using<"effects">, planned: PlannedAction): Promise<CallOutcome | undefined> {
  const holder = await run.effects.holder(planned.key);
  return holder && settledBy(holder, planned);
}

async function listInDryRun(run: Using<"record">, planned: PlannedAction): Promise<CallOutcome> {
  await run.record({ type: "action_listed", tool: planned.tool, args: planned.args });
  return {
    ok: true,
    text: "This is a dry run. The call was noted and not made. Go on as if it had succeeded.",
    receipt: { text: `${describeEffect(planned)}: listed in a dry run`, reach: "outside" },
  };
}

/** Asks for approval of the call at the cursor, together with the calls directly after it that also need approval. */
async function askAboutBatch(
  run: Using<"effects" | "query" | "settings" | "thread">,
  reply: ReplyInProgress,
  problem?: string,
): Promise<PersonNeeded> {
  const { calls, tools, suspect, turn } = reply;
  const needs: (ActionApproval & { text: string })[] = [];
  const skipped = repeatedBefore(reply);
  const keys = new Set<string>();
  const verdicts = await readVerdicts(run.query, run.thread.id);
  for (const [index, call] of [...calls.entries()].slice(turn.cursor, turn.cursor + (problem ? 1 : MAX_BATCH))) {
    const action = tools.find(({ name }) => name === call.name);
    if (!action || !isAction(action) || !needsApproval(reply, action)) break;
    const planned = tryPlanning(run, reply, action, call);
    if (typeof planned === "string") continue;

    const settled = index > turn.cursor ? await alreadySettled(run, planned) : undefined;
    if (settled || keys.has(planned.key)) {
      const why = settled ? oneLine(settled.text, 300) : "it has the key of an earlier call in this batch";
      skipped.push(`${describeEffect(planned)}: ${why}`);
      continue;
    }
    keys.add(planned.key);
    const { tool, args } = planned;
    const earlier = verdicts.get(markOfCall(tool, JSON.parse(args)));
    const rejected = earlier?.decision === "reject" ? earlier.note : undefined;
    const warning = [
      problem,
      rejected !== undefined && `You rejected ${describeEffect(planned)} before. ${rejected}`.trim(),
      suspect.includes(action.name) && (await warningAbout(run, planned)),
    ]
      .filter(Boolean)
      .join(" ");
    const text = [`${tool} ${args}`, warning].filter(Boolean).join("\n");
    const schema = needs.some((need) => need.tool === tool) ? undefined : action.parameters;
    needs.push({
      kind: "action",
      text,
      tool,
      args: JSON.parse(args),
      index,
      ...(warning && { warning }),
      ...(rejected !== undefined && { rejected }),
      ...(schema && { schema }),
    });
  }
  return {
    reason: problem ?? `${plural(needs.length, "action")} to approve.`,
    needs: needs.map((need, index) => (index === 0 ? { ...need, skipped } : need)),
  };
}

async function warningAbout(run: Using<"query" | "thread">, planned: PlannedAction): Promise<string> {
  const same = await madeInFamily(run.query, run.thread.id, planned);
  if (!same) return REWORDED;
  return `Thread ${same.thread} sent this very call at ${same.at.toISOString()}. Approving sends it a second time.`;
}

/** Repeats before the cursor were answered from the ledger without asking. The owner is shown them with the batch. */
function repeatedBefore({ calls, results }: ReplyInProgress): string[] {
  return results.flatMap(({ repeated, text }, index) => {
    const { name, args } = calls[index] as Call;
    return repeated ? `${describeEffect({ tool: name, args })}: ${oneLine(text, 300)}` : [];
  });
}
