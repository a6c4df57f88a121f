import { z } from "zod";
import type { Command } from "../sandbox/command.js";
import { asOnScreen } from "../sandbox/screen.js";
import type { Session } from "../sandbox/session.js";
import { tool } from "./tool.js";

/** A read that finds no new output waits this long for some, so that polling does not waste steps. */
const WAIT_MS = 3000;

export const processTool = tool({
  name: "process",
  description: "Read a background process's output since your last look, and whether it still runs. Or stop it.",
  // The effect is `workspace` so that a snapshot captures what the processes have written.
  effect: "workspace",
  schema: z.object({ id: z.coerce.number().int(), stop: z.boolean().optional() }),
  async run({ id, stop }, { shell: { session }, signal }) {
    const command = session.find(id);
    if (!command) return { ok: false, text: notFound(session, id), notices: session.takeNotices() };
    const stopping = stop === true && command.isAlive;
    if (stopping) await command.stop();
    const patience = new AbortController();
    const timer = setTimeout(() => patience.abort(), WAIT_MS);
    await command.until(() => command.hasOutput || command.isOver, AbortSignal.any([signal, patience.signal]));
    clearTimeout(timer);
    signal.throwIfAborted();

    const output = asOnScreen(session.read(command)).trimEnd() || "[No new output.]";
    const text = `Process ${id} ${stopping ? "was stopped" : stateOf(command)}.\n${output}`;
    return { ok: true, text, notices: session.takeNotices(), waited: command.isAlive };
  },
});

function stateOf({ isAlive, timedOut, exitCode }: Command): string {
  if (isAlive) return "is still running";
  return timedOut ? "was stopped at its timeout" : `has ended. Exit code ${exitCode}`;
}

function notFound({ processes: { started, running } }: Session, id: number): string {
  const what =
    id >= 1 && id <= started ? `Process ${id} has ended, and its output is gone.` : `There is no process ${id}.`;
  const others = running.map((each) => `${each.id} (${each.command})`).join(", ");
  return `${what} ${others ? `These are running: ${others}.` : "None is running. Start one with shell and background."}`;
}
