import { BusyError, DatabaseError, messageOf, Stop } from "../base/errors.js";
import type { Window } from "../context/window.js";
import { readOutput } from "../db/transcript.js";
import { recall } from "../memory/recall.js";
import type { Role } from "../models/resolve.js";
import { pageChars } from "../models/sizes.js";
import type { RunContext } from "../run/context.js";
import { subjectOf } from "../tools/subject.js";
import { type CallOutcome, refusal, type Tool, type ToolContext } from "../tools/tool.js";

/** The conversation that a call's result goes into. */
export interface Caller {
  role: Role;
  window: Window;
}

/** A tool's own failure is a result for the model. Only what ends the whole run is thrown. */
export async function runTool(run: RunContext, caller: Caller, tool: Tool, args: unknown): Promise<CallOutcome> {
  const sizes = run.sizes(caller.role);
  const { checkout, signal } = run;
  run.showActivity(`${tool.name} ${subjectOf(args)}`);
  try {
    const context: ToolContext = {
      workspace: checkout,
      shell: checkout.shell,
      signal,
      readOutput: (id) => readOutput(run.query, run.thread.id, id),
      recall: (query) => recall(run, caller.window, query, sizes.resultChars),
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
