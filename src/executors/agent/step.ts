import { Stop, UsageError } from "../../base/errors.js";
import { oneLine } from "../../base/text.js";
import { halt } from "../../budget/limits.js";
import { digestOfNotes, hasNewNote } from "../../context/steering.js";
import { append, appendResult } from "../../context/window.js";
import type { Call, Reply } from "../../db/entries.js";
import type { Asked } from "../../model-calls/gateway/gateway.js";
import { NO_USAGE } from "../../models/chat.js";
import type { RunContext } from "../../run/context.js";
import { noteChanges } from "../../run/files.js";
import type { Turn } from "../../run/turn.js";
import { finishedStep } from "../../run/turn.js";
import type { State } from "../../state.js";
import { Draft, filesOf } from "../../state-access.js";
import { subjectOf } from "../../tools/subject.js";
import type { Progress } from "../executor.js";
import type { AgentSession } from "./session.js";
import type { ToolRequest } from "./tool-server.js";

/** Turns an error into a `Stop` to return, so that the step before it is not lost. Other errors are rethrown. */
export function asStop(error: unknown): Stop {
  if (error instanceof Stop) return error;
  if (error instanceof UsageError) return new Stop("blocked", error.message);
  throw error;
}

/** Saves an agent's work since the last checkpoint: its files in a snapshot, and its reports in the transcript. */
export class AgentStep {
  readonly #draft: Draft;

  constructor(
    start: State,
    private readonly run: RunContext,
    readonly session: AgentSession,
  ) {
    this.#draft = new Draft(start);
  }

  get state(): State {
    return this.#draft.state;
  }

  /** @param asked Undefined for an agent with its own login, whose steps are counted but not metered. */
  async endAtRequest(asked: Asked | undefined): Promise<Progress> {
    const { run, session, state } = this;
    const step = await this.#closeStep();
    // An unsent request costs nothing, so this is the cheapest moment to stop, or to restart with the owner's note.
    const mustEnd =
      this.state.turn.steps >= run.budget.milestone_steps ||
      (await this.hasUntoldNotes()) ||
      (await hasNewNote(run.query, run.thread.id, this.state));
    const stop = await this.#goOn(mustEnd ? undefined : asked).catch(asStop);
    const isOver = mustEnd || stop instanceof Stop;
    if (isOver) await this.#endAgent();
    const ended = await this.#record(step, isOver);
    session.hasReached(isOver ? this.state.window.head : state.window.head);
    return stop ? { ...ended, kind: "suspended", until: stop } : ended;
  }

  /** Records the agent's call as a reply of its own, which the next superstep runs. */
  async endAtCall(request: ToolRequest): Promise<Progress> {
    const { run, session } = this;
    await session.process.meter.drain();
    await this.#record(await this.#closeStep(), false);
    const step = run.ledger.spent.steps;
    const call = { ...request.call, args: run.redact(request.call.args) };
    const window = await append(run, this.state.window, this.#reply(step, "", [call]));
    session.calling = request;
    const preview = oneLine(`${call.name} ${call.args}`, 80);
    const turn: Turn = {
      phase: "calling",
      reply: Number(window.head),
      cursor: 0,
      step,
      steps: this.state.turn.steps,
      preview,
    };
    return { kind: "working", update: this.#draft.apply({ window, turn }) };
  }

  /** Ends the agent's process when its turn ends, because no check may run while the agent does. */
  async endWithTurn(): Promise<Progress & { kind: "working" }> {
    await this.#endAgent();
    const ended = await this.#record(await this.#closeStep(), true);
    this.session.hasReached(this.state.window.head);
    return ended;
  }

  async hasUntoldNotes(): Promise<boolean> {
    return this.session.untold(await this.run.transcript.read(this.state.window)).length > 0;
  }

  /** Forwards the agent's request, if there is one. Throws if the thread must stop. */
  async #goOn(asked: Asked | undefined): Promise<undefined> {
    const { run, session, state } = this;
    await run.wait(0, "The agent is at work.");
    if (!asked && run.ledger.shared.steps >= run.budget.steps) throw halt("steps", run.budget);
    if (!asked) return;
    await run.checkout.begin(finishedStep(state.window.head));
    const mayAct = new Promise<void>((release) => {
      session.release = release;
    });
    await session.process.meter.forward(run, asked, mayAct);
    session.isInStep = true;
  }

  async #endAgent(): Promise<void> {
    await this.run.checkout.shell.session.close();
    await this.session.process.meter.drain();
  }

  /** Returns the number of the step that has ended, if any. Without a gateway, the step is also counted here. */
  async #closeStep(): Promise<number | undefined> {
    const { ledger, model, budget } = this.run;
    if (model("executor").agent?.login) {
      const reserved = await ledger.reserve("executor", model("executor"), NO_USAGE, budget);
      if ("settle" in reserved) await reserved.settle(NO_USAGE, true);
    } else if (!this.session.isInStep) return undefined;
    this.session.isInStep = false;
    this.#draft.apply({ turn: { phase: "working", steps: this.state.turn.steps + 1 } });
    return ledger.spent.steps;
  }

  async #record(ended: number | undefined, isOver: boolean): Promise<Progress & { kind: "working" }> {
    // What the agent reports before its first request belongs to the step of that request.
    const hasWorked = ended !== undefined || isOver;
    const step = ended ?? this.run.ledger.spent.steps;
    const { run, state } = this;
    const { text, calls } = hasWorked ? this.session.process.activity.take(isOver) : { text: "", calls: [] };
    const files = filesOf(state);
    const snapshot = await run.checkout.commit();
    run.secrets.expire();
    const preview = run.redact(
      oneLine(calls.map(({ name, args }) => `${name} ${subjectOf(JSON.parse(args))}`).join("; ") || text, 80),
    );
    await noteChanges(run, files.snapshot, snapshot, { by: "step", step, call: preview });

    let { window } = state;
    const made = calls.map(({ id, name, args }) => ({ id, name, args: run.redact(args) }));
    if (text || made.length > 0) window = await append(run, window, this.#reply(step, run.redact(text), made));
    for (const { name, ok, result } of calls)
      window = await appendResult(run, "executor", window, { tool: name, ok, text: result });

    const hasHeardAll = !(await this.hasUntoldNotes());
    const update = this.#draft.apply({
      window,
      turn: { phase: "working", steps: state.turn.steps, preview },
      ...((snapshot !== files.snapshot || files.conflict) && { files: { ...files, snapshot, conflict: undefined } }),
      ...(hasHeardAll && { steeringRead: digestOfNotes(state.steering) }),
    });
    return { kind: "working", update, step: ended };
  }

  #reply(step: number, text: string, calls: Call[]): Reply {
    const prompt = { frame: this.session.frame, length: this.state.window.length };
    return { kind: "reply", role: "executor", step, text, calls, model: this.run.model("executor").name, prompt };
  }
}
