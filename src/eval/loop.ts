import { z } from "zod";
import { openFiles } from "../attempts/files/open.js";
import { Stop, UsageError } from "../base/errors.js";
import { evaluate } from "../checks/evaluate.js";
import { evaluatorOf } from "../checks/evaluator.js";
import { NOTHING_CHECKED } from "../checks/record.js";
import { failureOf } from "../checks/verify.js";
import { converse } from "../context/conversation.js";
import { notes } from "../context/prompts/notes.js";
import { fileListing } from "../context/prompts/planner.js";
import { bullets, checkList, sections } from "../context/prompts/shared.js";
import { appendNote, emptied } from "../context/window.js";
import { runReadingCalls } from "../executors/reading.js";
import { Run } from "../graph/run.js";
import { watchTheClock } from "../graph/stopper.js";
import { INITIAL } from "../initial-state.js";
import { isOpinion } from "../job/check-kinds.js";
import type { Check } from "../job/checks.js";
import type { Budget, Job } from "../job/schema.js";
import { refusedCall } from "../model-calls/ask.js";
import type { RunContext, Services } from "../run/context.js";
import type { State } from "../state.js";
import type { Status } from "../state-types.js";
import { finishMilestone } from "../tools/control.js";
import type { Tool } from "../tools/tool.js";
import { toolsFor } from "../tools/toolbox.js";

/*
 * The plain loop that Longhaul is compared with: a model with the same file and shell tools works until it says that it
 * is done, the checks are run, and it goes on while they fail. It has no plan, protection, audit, rollback or summary.
 * It shares the sandbox and the ledger, so that it is safe to run and is held to the same budget.
 */

const RULES = `You carry out a task in a folder of files. Nobody is watching, so act by calling tools.
- Read a file before you change it. Paths are relative to the folder.
- Fix causes. Never weaken a test or special-case a check.
- When the task is done, call finish_milestone.`;

const LISTING_CHARS = 600;
const FINISH = { name: finishMilestone.name, description: "Say that the task is done.", schema: z.object({}) };

export interface LoopResult {
  status: Status;
  stop: { reason: string; raise?: string };
  /** How often the model said that it was done, and the checks failed. */
  falseClaims: number;
  /** The snapshot of the files before the work. */
  baseline: string | undefined;
}

/** The checks that end the loop. Throws if the job has none that a plain loop could run. */
export function checksOfLoop(job: Job): Check[] {
  const last = job.milestones?.at(-1);
  const deciding = job.done_when.length > 0 || last?.for_each ? job.done_when : (last?.checks ?? []);
  const checks = [...deciding, ...job.invariants];
  if (Object.keys(job.mcp).length > 0)
    throw new UsageError("a plain loop cannot be given MCP tools, as it has no approvals.");
  if (job.milestones?.some(({ minimize, maximize }) => minimize ?? maximize))
    throw new UsageError("a plain loop has no way to improve a number.");
  if (deciding.length === 0 || checks.some(isOpinion))
    throw new UsageError("a plain loop needs `done_when`, or a last milestone, with checks that a program decides.");
  return checks;
}

/** Hidden tests stay hidden, or the loop would have an advantage. */
export function jobForLoop(job: Job): Job {
  const { path, hide, reveal } = job.workspace;
  return {
    ...job,
    workspace: { path, hide, reveal, isolation: "none" },
    tools: { ...job.tools, memory: false },
  };
}

export async function runLoop(
  services: Services,
  thread: string,
  job: Job,
  budget: Partial<Budget>,
): Promise<LoopResult> {
  const held = await Run.open(services, thread);
  const result = { falseClaims: 0, baseline: undefined as string | undefined };
  try {
    await held.settings.change({ budget });
    const state: State = { ...INITIAL, job, messages: [] };
    const run = held.contextFor(state);
    const stopWatching = watchTheClock(run, held.stopper);
    try {
      await openFiles(state, run);
      result.baseline = run.checkout.record.first ?? undefined;
      for await (const _failure of attempts(run)) result.falseClaims++;
    } finally {
      stopWatching();
    }
    return { ...result, status: "complete", stop: { reason: "" } };
  } catch (error) {
    if (error instanceof Stop)
      return { ...result, status: error.status, stop: { reason: error.message, raise: error.resumption.raise } };
    throw error;
  } finally {
    await held.transcript.flush().finally(() => held.close());
  }
}

/** Yields each failure of the checks, and returns when they pass. */
async function* attempts(run: RunContext): AsyncGenerator<string> {
  const { job, checkout } = run;
  const checks = checksOfLoop(job);
  const tools = toolsFor(job, checkout.shell, []) as Tool[];
  const parts = (job.milestones ?? []).map(({ id, title = id, instructions }) => sections(title, instructions));
  const listing = fileListing(await checkout.listFiles(), LISTING_CHARS);
  const opening = {
    system: sections(RULES, `# Goal\n${job.goal}`),
    brief: sections(bullets(parts), checkList("It is done when these pass:", checks), listing),
  };
  const frame = { role: "executor" as const, opening, steering: [], tools: [...tools, FINISH] };

  for (let window = INITIAL.window; ; ) {
    if (window.fold) window = emptied(window);
    const turn = await converse(run, frame, window);
    if (turn.refusal) throw refusedCall(run.model("executor"), turn.refusal);
    ({ window } = turn);
    if (!turn.answer) continue;
    if (turn.answer.cutOff) {
      window = await appendNote(run, window, notes.cutOff);
      continue;
    }
    const submission = { ...FINISH, acknowledgement: "The checks will now be run." };
    const ran = await runReadingCalls(run, { role: "executor", tools, submission }, window, turn.answer.calls);
    ({ window } = ran);
    if (!ran.submitted && turn.answer.calls.length > 0) continue;

    await checkout.endProcesses();
    const { failures } = await evaluate(checkout, checks, evaluatorOf(run, NOTHING_CHECKED));
    if (failures.length === 0) return;
    const { cause, evidence = "" } = await failureOf(run, failures);
    yield cause;
    window = await appendNote(run, window, `${evidence}\n\nFind the cause and fix it, then call ${FINISH.name} again.`);
  }
}
