import { join, relative } from "node:path";
import { Stop, sleepFor } from "../../base/errors.js";
import { isWithin, statusIn } from "../../base/paths.js";
import { clip, oneLine } from "../../base/text.js";
import { halt } from "../../budget/limits.js";
import type { Checkout } from "../../checkout/checkout.js";
import { readSmallText } from "../../checkout/secrets/files.js";
import { pathsOf } from "../../checkout/snapshots/trees.js";
import { savePackages } from "../../checks/delivered.js";
import { notes } from "../../context/prompts/notes.js";
import { appendNote } from "../../context/window.js";
import { durationMs } from "../../job/units.js";
import { refusedCall, safetyStop } from "../../model-calls/ask.js";
import type { Meter } from "../../model-calls/gateway/meter.js";
import { Retries } from "../../model-calls/retries.js";
import { whyAgentIsMissing } from "../../models/agents.js";
import { missingKey } from "../../models/resolve.js";
import { placeholdersIn } from "../../models/secrets.js";
import type { RunContext } from "../../run/context.js";
import type { State } from "../../state.js";
import { filesOf } from "../../state-access.js";
import type { Executor, Progress } from "../executor.js";
import { runCalls } from "../own/calls.js";
import type { Happening } from "./agent-process.js";
import { AgentSession } from "./session.js";
import { AgentStep, asStop } from "./step.js";
import { isUsageLimit, msUntilLimitLifts } from "./usage-limit.js";

/*
 * Uses another agent as the executor. The agent keeps running across the thread's checkpoints. Each request to its
 * model ends a step: its tools have finished by then, so the files are snapshotted while the provider works on the
 * reply. The end of the agent's turn counts as its claim to be done.
 */

const POLL_MS = 250;
/** A pause waits this long for the agent's next step, and then interrupts the agent. */
const PAUSE_GRACE_MS = 5000;
/** The limit on requests in a row that end with no token count. Each is charged its whole reservation. */
const MOST_LOST = 7;
const MAX_SUMMARY_CHARS = 8000;

/** The state that outlives a superstep. It lasts as long as the checkout is open. */
const atWork = new WeakMap<Checkout, { session?: AgentSession; retries?: Retries }>();

function heldFor({ checkout }: RunContext) {
  if (!atWork.has(checkout)) atWork.set(checkout, {});
  return atWork.get(checkout) as NonNullable<ReturnType<typeof atWork.get>>;
}

export const agentExecutor: Executor = {
  async advance(state, run) {
    const held = heldFor(run);
    const live = held.session?.process.isWanted ? held.session : undefined;
    if (live) await letGoOn(state, run, live);
    if (state.turn.phase === "calling") return makeCall(state, run, live);

    const session = live ?? (await begin(state, run));
    if (!(session instanceof AgentSession)) return session;
    held.session = session;
    const happening = await nextHappening(run, session);
    const step = new AgentStep(state, run, session);
    switch (happening.kind) {
      case "request":
        return step.endAtRequest(happening.asked);
      case "tools ended":
        return step.endAtRequest(undefined);
      case "call":
        return step.endAtCall(happening.request);
      default:
        return endTurn(step, run, happening);
    }
  },
};

/** Lets the agent change files again. Call it only once the last step is in a checkpoint. */
async function letGoOn({ window }: State, run: RunContext, session: AgentSession): Promise<void> {
  session.hasReached(window.head);
  if (!session.release) return;
  await run.checkout.begin(null);
  session.release();
  session.release = undefined;
}

async function begin(state: State, run: RunContext): Promise<AgentSession | Progress> {
  const model = run.model("executor");
  const problem = whyAgentIsMissing(model.agent ?? {}, run.services.env) ?? missingKey(model);
  if (problem) throw new Stop("blocked", problem);
  if (run.ledger.shared.steps >= run.budget.steps) throw halt("steps", run.budget);
  const { checkout, folder } = run;
  await savePackages(run);
  checkout.isTouched = true;
  folder.catchUps = 0;
  folder.passes.clear();
  await checkout.begin(null);
  const begun = await AgentSession.begin(state, run);
  if (begun instanceof AgentSession) return begun;
  await checkout.endProcesses();
  const update = { files: { ...filesOf(state), snapshot: await checkout.commit() } };
  if (begun.needsLogin) return { kind: "suspended", until: needsLogin(begun.problem), update };
  return {
    kind: "gave up",
    failure: { cause: `the agent could not start: ${run.redact(oneLine(begun.problem, 800))}` },
    update,
  };
}

const needsLogin = (problem: string) =>
  new Stop(
    "blocked",
    `The agent is not signed in, as ${problem}. Sign in with its own program, or give it an API key.`,
  );

async function nextHappening(run: RunContext, { process }: AgentSession): Promise<Happening> {
  const { stallMs, name } = run.model("executor");
  const commandMs = durationMs(run.checkout.shell.timeout);
  run.showActivity(`the agent is at work (${name})`);
  for (let idleMs = 0; ; idleMs = process.meter.isBusy ? 0 : idleMs + POLL_MS) {
    const happening =
      (await process.next(POLL_MS, run.signal)) ??
      process.silenceBeyond(process.activity.hasOpenCall ? commandMs : (stallMs ?? commandMs));
    const stop = stopFor(process.meter);
    if (stop) return { kind: "failed", problem: stop.message };
    if (happening) return happening;
    if (idleMs >= PAUSE_GRACE_MS) await run.wait(0, "The agent is at work.");
  }
}

/** Returns a stop for the failures that only the owner can fix, after which the agent must not retry. */
function stopFor({ failure, lostInARow }: Meter): Stop | undefined {
  if (lostInARow >= MOST_LOST)
    return new Stop(
      "blocked",
      `${lostInARow} of the agent's requests in a row ended without a count of their tokens. ${failure?.message ?? ""}`.trim(),
    );
  if (failure?.kind === "safety_stop") return safetyStop(failure.model, failure);
  return failure?.cause === "key" || failure?.cause === "credit" ? refusedCall(failure.model, failure) : undefined;
}

/** Runs the agent's call of one of the job's tools in the same way as Longhaul's own executor would. */
async function makeCall(state: State, run: RunContext, session: AgentSession | undefined): Promise<Progress> {
  const progress = await runCalls(state, run);
  const { window = state.window } = progress.update;
  const entries = await run.transcript.read(window);
  const result = entries.findLast(({ kind }) => kind === "result");
  if (progress.step === undefined || result?.kind !== "result") return progress;
  if (session?.calling) {
    session.calling.answer(result);
    session.calling = undefined;
    return progress;
  }
  // The agent was ended while the owner decided, so it gets the result in a note.
  const told = await appendNote(run, window, notes.agentsCallEnded(result.tool, result.text));
  return { ...progress, update: { ...progress.update, window: told } };
}

async function endTurn(
  step: AgentStep,
  run: RunContext,
  ending: Extract<Happening, { kind: "turn ended" | "failed" }>,
): Promise<Progress> {
  const { activity, meter } = step.session.process;
  const { login } = run.model("executor").agent ?? {};
  const ended = await step.endWithTurn();
  const problem =
    ending.kind === "failed"
      ? ending.problem
      : ending.stopReason !== "end_turn" && `it ended its turn with ${ending.stopReason}`;

  const { failure } = meter;
  const stop =
    stopFor(meter) ?? (failure?.kind === "refused" && problem ? refusedCall(failure.model, failure) : undefined);
  if (stop) return { ...ended, kind: "suspended", until: stop };
  // Some agents report a usage limit in their last message, and end their turn as if they were done.
  const said = problem || (activity.lastWords.length < 300 ? activity.lastWords : "");
  if (login && isUsageLimit(said)) return { ...ended, kind: "suspended", until: await sleepOutLimit(run, said) };
  if (ending.kind === "failed" && ending.needsLogin && login)
    return { ...ended, kind: "suspended", until: needsLogin(ending.problem) };
  if (run.settings.limitWaits) await run.saveFindings({ limitWaits: undefined });

  const held = heldFor(run);
  held.retries ??= new Retries(run, run.model("executor"));
  if (failure?.kind === "transient") {
    // The agent has given up on a failing provider. Wait for the provider to recover, which costs no attempt.
    const until = await held.retries.waitAfter(failure).catch(asStop);
    return until ? { ...ended, kind: "suspended", until } : ended;
  }
  await held.retries.end(!failure && !login);
  held.retries = undefined;

  const cause = problem
    ? `the agent was stopped, as ${run.redact(oneLine(problem, 800))}`
    : await standInWritten(run, step.state);
  if (cause) return { ...ended, kind: "gave up", failure: { cause } };
  if (await step.hasUntoldNotes()) return ended;
  return { ...ended, kind: "claimed", summary: clip(run.redact(activity.lastWords.trim()), MAX_SUMMARY_CHARS) };
}

async function sleepOutLimit(run: RunContext, said: string): Promise<Stop> {
  const { limitWaits = 0 } = run.settings;
  await run.saveFindings({ limitWaits: limitWaits + 1 });
  return sleepFor(
    msUntilLimitLifts(said, Date.now(), limitWaits),
    `The agent has reached its usage limit: ${oneLine(said, 300)}`,
  );
}

/** Returns a failure's cause if the agent, having read a redacted secret, wrote its placeholder into a file. */
async function standInWritten({ checkout, secrets, services }: RunContext, state: State): Promise<string | undefined> {
  const { verified, snapshot } = filesOf(state);
  const { folder, original = folder } = checkout.storage;
  const secretFiles = [...secrets.files().keys()]
    .filter((file) => isWithin(original, file))
    .map((file) => relative(original, file));
  const placeholdersAt = (root: string, path: string) =>
    statusIn(root)(path)?.isFile()
      ? placeholdersIn(readSmallText(join(root, path)), (name) => Boolean(services.env[name]) || secrets.has(name))
      : [];
  for (const path of [...secretFiles, ...pathsOf(await checkout.trees.diff(verified, snapshot))]) {
    const [placeholder] = placeholdersAt(folder, path).filter((each) => !placeholdersAt(original, path).includes(each));
    if (!placeholder) continue;
    // Restore a secret file here. No snapshot holds it, so the agent could not restore it.
    if (secretFiles.includes(path)) await checkout.storage.owners?.borrowed.putBack([path]);
    return `it wrote ${placeholder} into ${path}. That only stands in for a secret, so leave that line as the owner has it.`;
  }
  return undefined;
}
