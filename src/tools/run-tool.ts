import { existsSync } from "node:fs";
import { BusyError, DatabaseError, messageOf, Stop } from "../base/errors.js";
import { listSome, oneLine } from "../base/text.js";
import { notes } from "../context/prompts/notes.js";
import type { Call, Receipt } from "../db/entries.js";
import { readOutput } from "../db/transcript.js";
import type { Run } from "../graph/run.js";
import { recall } from "../memory/recall.js";
import type { Role } from "../models/resolve.js";
import { readingTools } from "../nodes/shared/frames.js";
import { adopt, pathsOf } from "../nodes/shared/recovery.js";
import type { Files, Turn } from "../state.js";
import { assertRoom } from "../workspace/location.js";
import { ownersPrograms } from "../workspace/protection.js";
import { readArguments, subjectOf, type Tool, type ToolContext, type ToolResult } from "./tool.js";

export type CallOutcome = ToolResult & { receipt?: Receipt };

export const refusal = (text: string): CallOutcome => ({ ok: false, text });

/** Names the call at the cursor by its place in the transcript, since a provider's ids cannot be trusted. */
export const callPosition = (turn: Turn): string => `${turn.reply}:${turn.cursor ?? 0}`;

/** A tool's own failure is a result for the model. Only what ends the whole run is thrown. */
export async function runTool(run: Run, role: Role, tool: Tool, args: unknown): Promise<CallOutcome> {
  const { workspace, shell, signal } = run;
  run.observer.onActivity?.(`${tool.name} ${subjectOf(args)}`);
  try {
    const context: ToolContext = {
      workspace,
      shell,
      signal,
      readOutput: (id) => readOutput(run.services.db.query, run.lease.thread, id),
      recall: (query) => recall(run, query, run.sizes(role).resultChars),
      skills: run.guidance.skills,
      maxChars: run.sizes(role).resultChars,
    };
    const { notices = [], ...result } = await run.telemetry.tool(tool.name, () => tool.run(args, context));
    for (const text of notices) await run.record({ kind: "notice", text });
    return { ...result, text: [result.text, ...notices.map((text) => `[${text}]`)].join("\n") };
  } catch (error) {
    signal.throwIfAborted();
    if (error instanceof Stop || error instanceof BusyError || error instanceof DatabaseError) throw error;
    return refusal(messageOf(error));
  }
}

/** Runs a call of a role that may only look. */
export async function runReading(run: Run, role: Role, call: Call, otherTools: string[] = []): Promise<CallOutcome> {
  const tools = readingTools(run);
  const tool = tools.find(({ name }) => name === call.name);
  if (!tool) return refusal(notes.unknownTool(call.name, [...tools.map(({ name }) => name), ...otherTools]));
  const read = readArguments(tool, call);
  return "error" in read ? refusal(read.error) : runTool(run, role, tool, read.args);
}

/**
 * Runs a call that may change files, between a mark in the folder's record and a snapshot.
 * With no outcome the call has not run: the file it aims at had to enter the snapshot first, or no restore could
 * bring its old contents back.
 *
 * @param key The call's place in the transcript, by which a later run can tell that it was started.
 */
export async function runChange(run: Run, files: Files, key: string, tool: Tool, args: unknown) {
  const { workspace } = run;
  const subject = subjectOf(args);
  const unconfined = tool.effect === "command" && !run.shell.confined;
  const receipt = (what: string, reach: Receipt["reach"]): Receipt => ({
    text: `${tool.name} \`${oneLine(run.redact(subject), 200)}\`: ${what}`,
    reach: unconfined ? "outside" : reach,
  });
  const unchanged = (outcome: CallOutcome): { files: Files; outcome?: CallOutcome } => ({ files, outcome });

  if (unconfined && workspace.record.call === key) {
    return unchanged({ ...refusal(notes.interrupted), receipt: receipt("interrupted, outcome unknown", "outside") });
  }
  const target = tool.effect === "file" ? await workspace.resolve(subject).catch(() => undefined) : undefined;
  if (
    target &&
    (workspace.protection.covers(target.inside) || ownersPrograms(run.job, workspace.folder).includes(target.absolute))
  ) {
    await run.record({ kind: "tampering", text: `Refused ${tool.name} on the protected file ${target.inside}` });
    return unchanged(
      refusal(
        `${target.inside} is protected, and was not changed. It is right as it is: change the other files so that the checks pass.`,
      ),
    );
  }
  if (target && existsSync(target.absolute) && (await workspace.leavesOut(target.inside))) {
    const snapshot = await workspace.take([target.inside]);
    if (snapshot !== files.snapshot) return { files: await adopt(files, snapshot, run) };
  }

  await workspace.begin(key);
  const result = await runTool(run, "executor", tool, args);
  if (!result.ok) await assertRoom(workspace.folder);
  const snapshot = await workspace.commit();
  const changed = pathsOf(await workspace.snapshots.diff(files.snapshot, snapshot));
  const what = oneLine(run.redact(result.text.slice(0, 4000)), 120);
  const where = tool.effect !== "file" && changed.length > 0 ? ` (changed ${listSome(changed, 5)})` : "";
  const outcome: CallOutcome = { ...result, receipt: receipt(what + where, changed.length > 0 ? "files" : "none") };
  return { files: { ...files, snapshot }, outcome };
}
