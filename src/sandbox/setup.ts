import type { Shell } from "./shell.js";

export const SETUP_OPTIONS = { network: true, timeout: "30m" } as const;

/** Runs a job's `setup`, with the network on. Returns what went wrong, with the command's output, if anything did. */
export async function runSetupCommand(shell: Shell, command: string, signal: AbortSignal): Promise<string | undefined> {
  const { exitCode, timedOut, output } = await shell.run(command, { ...SETUP_OPTIONS, signal });
  if (exitCode === 0) return undefined;
  return `The setup command ${timedOut ? `timed out after ${SETUP_OPTIONS.timeout}` : `exited with ${exitCode}`}.\n${output}`.trimEnd();
}
