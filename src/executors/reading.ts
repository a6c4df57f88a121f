import { notes } from "../context/prompts/notes.js";
import { appendResult, type Window } from "../context/window.js";
import type { Call } from "../db/entries.js";
import type { Role } from "../models/resolve.js";
import type { RunContext, Using } from "../run/context.js";
import {
  type CallOutcome,
  readArguments,
  refusal,
  type Signature,
  type Tool,
  withIgnoredArguments,
} from "../tools/tool.js";
import { toolsFor } from "../tools/toolbox.js";
import { runTool } from "./run-tool.js";

/** A model that only reads. Its calls change nothing, so they run in the same superstep as its reply. */
export interface Reader<Work> {
  role: Role;
  tools: Tool[];
  /** Returns the message with which to refuse a tool call, once the model must stop reading. */
  whyStopReading?(window: Window): string | undefined;
  submission?: Submission<Work>;
}

/** The call with which a model hands in its work. */
interface Submission<Work> extends Signature<Work> {
  /** Returns the message with which to refuse the work, if the work cannot be used. */
  whyRefuse?(work: Work): string | undefined;
  /** What the model is told of accepted work. Without it, that call gets no result and later calls are not run. */
  acknowledgement?: string;
}

export const readingTools = (run: Using<"job" | "outside" | "checkout">): Tool[] =>
  toolsFor(run.job, run.checkout.shell, run.outside).filter((tool): tool is Tool => tool.effect === "read");

/** Runs the calls of one reply and appends their results. `submitted` is the last work that was accepted. */
export async function runReadingCalls<Work>(run: RunContext, reader: Reader<Work>, window: Window, calls: Call[]) {
  const { submission } = reader;
  const results: { call: Call; outcome: CallOutcome }[] = [];
  let submitted: Work | undefined;
  for (const call of calls) {
    let outcome: CallOutcome;
    if (call.name === submission?.name) {
      const read = readArguments(submission, call);
      const problem = "error" in read ? read.error : submission.whyRefuse?.(read.args);
      if ("args" in read && !problem) submitted = read.args;
      const text = problem ?? submission.acknowledgement;
      if (text === undefined) break;
      outcome = { ok: !problem, text };
    } else {
      outcome = await runReadingTool(run, reader, window, call);
    }
    window = await appendResult(run, reader.role, window, { tool: call.name, ...outcome });
    results.push({ call, outcome });
  }
  return { window, results, submitted };
}

async function runReadingTool<Work>(run: RunContext, reader: Reader<Work>, window: Window, call: Call) {
  const { role, tools, submission } = reader;
  const tool = tools.find(({ name }) => name === call.name);
  if (!tool) {
    const offered = [...tools, submission ?? []].flat().map(({ name }) => name);
    return refusal(notes.unknownTool(call.name, offered));
  }
  const reason = reader.whyStopReading?.(window);
  if (reason) return refusal(reason);
  const read = readArguments(tool, call);
  const outcome = "error" in read ? refusal(read.error) : await runTool(run, { role, window }, tool, read.args);
  return withIgnoredArguments(tool, call, outcome);
}
