import type { Shell } from "./shell.js";

const TIMEOUT = "30m";

/** Runs a job's `setup`, with the network on. Returns what went wrong, with the command's output, if anything did. */
export async function runSetupCommand(shell: Shell, command: string, signal: AbortSignal): Promise<string | undefined> {
  const { exitCode, timedOut, output } = await shell.run(command, { network: true, timeout: TIMEOUT, signal });
  if (exitCode === 0) return undefined;
  return `The setup command ${timedOut ? `timed out after ${TIMEOUT}` : `exited with ${exitCode}`}.\n${output}`.trimEnd();
}
