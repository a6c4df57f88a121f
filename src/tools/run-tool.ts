import { BusyError, DatabaseError, messageOf, Stop } from "../base/errors.js";
import { notes } from "../context/prompts/notes.js";
import { pageChars } from "../context/sizes.js";
import type { Window } from "../context/window.js";
import type { Call, Result } from "../db/entries.js";
import { readOutput } from "../db/transcript.js";
import { recall } from "../memory/recall.js";
import type { Role } from "../models/resolve.js";
import type { RunContext, Using } from "../run/context.js";
import { subjectOf } from "./subject.js";
import { readArguments, type Tool, type ToolContext, type ToolResult, withIgnoredArguments } from "./tool.js";
import { toolsFor } from "./toolbox.js";

export type CallOutcome = ToolResult & Pick<Result, "receipt" | "repeated">;

/** The conversation that a call's result goes into. */
export interface Caller {
  role: Role;
  window: Window;
}

export const refusal = (text: string): CallOutcome => ({ ok: false, text });

export const readingTools = (run: Using<"job" | "outside" | "shell">): Tool[] =>
  toolsFor(run.job, run.shell, run.outside).filter((tool): tool is Tool => tool.effect === "read");

/** A tool's own failure is a result for the model. Only what ends the whole run is thrown. */
export async function runTool(run: RunContext, caller: Caller, tool: Tool, args: unknown): Promise<CallOutcome> {
  const sizes = run.sizes(caller.role);
  const { workspace, shell, signal } = run;
  run.showActivity(`${tool.name} ${subjectOf(args)}`);
  try {
    const context: ToolContext = {
      workspace,
      shell,
      signal,
      readOutput: (id) => readOutput(run.query, run.thread.id, id),
      recall: (query) => recall(run, query, sizes.resultChars),
      skills: run.folder.guidance.skills,
      pageChars: pageChars(sizes, caller.window.tokens),
      env: run.services.env,
    };
    const { notices = [], ...result } = await run.telemetry
      .tool(tool.name, () => tool.run(args, context))
      .finally(() => run.secrets.expire());
    for (const notice of notices) await run.record({ type: "tool_notice", notice });
    return { ...result, text: [result.text, ...notices.map((text) => `[${text}]`)].join("\n") };
  } catch (error) {
    signal.throwIfAborted();
    if (error instanceof Stop || error instanceof BusyError || error instanceof DatabaseError) throw error;
    return refusal(messageOf(error));
  }
}

/** Runs a call of a role that may only look. */
export async function runReading(
  run: RunContext,
  caller: Caller,
  call: Call,
  otherTools: string[] = [],
): Promise<CallOutcome> {
  const tools = readingTools(run);
  const tool = tools.find(({ name }) => name === call.name);
  if (!tool) return refusal(notes.unknownTool(call.name, [...tools.map(({ name }) => name), ...otherTools]));
  const read = readArguments(tool, call);
  return withIgnoredArguments(
    tool,
    call,
    "error" in read ? refusal(read.error) : await runTool(run, caller, tool, read.args),
  );
}
