import { inPlace } from "../checkout/location.js";
import { notes } from "../context/prompts/notes.js";
import { appendNote } from "../context/window.js";
import type { Using } from "../run/context.js";
import { noteChanges } from "../run/files.js";
import type { State, Update } from "../state.js";
import { filesOf } from "../state-access.js";

/*
 * The model's background processes. While one runs, the folder counts as having a call in flight: changes are
 * attributed to the model, and after a crash they are undone back to the last checkpoint.
 */

/** Ends the processes and snapshots what they wrote. Returns undefined if none has run since the last snapshot. */
export async function endProcesses(
  state: State,
  run: Using<"plan" | "transcript" | "checkout">,
): Promise<Update | undefined> {
  const { checkout } = run;
  if (!checkout.hasProcesses) return undefined;
  await checkout.endProcesses();
  const [files, snapshot] = [filesOf(state), await checkout.commit()];
  await noteChanges(run, files.snapshot, snapshot, { by: "process" });
  return { files: { ...files, snapshot } };
}

/** Updates the state's list of processes, and tells the model of any that Longhaul has ended, for whatever reason. */
export async function tellOfEndedProcesses(
  { job, processes: known, window }: State,
  run: Using<"record" | "redact" | "checkout" | "transcript">,
): Promise<Update> {
  const ended = run.checkout.shell.session.resumeFrom(known);
  const { started, running } = run.checkout.shell.session.processes;
  const processes = { started, running: running.map(({ id, command }) => ({ id, command: run.redact(command) })) };
  if (JSON.stringify(processes) === JSON.stringify(known)) return {};
  if (known.started === 0 && inPlace(job)) await run.record({ type: "first_process" });
  if (ended.length === 0) return { processes };
  const list = ended.map(({ id, command }) => `${id} (${command})`).join(", ");
  return { processes, window: await appendNote(run, window, notes.processesEnded(list)) };
}
