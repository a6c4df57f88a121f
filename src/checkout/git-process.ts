import { spawn } from "node:child_process";
import type { Readable } from "node:stream";
import type { Env } from "../base/environment.js";

export interface GitExit {
  /** Null if the process was killed, or could not be started. `runGit` gives a killed git 128 plus the signal. */
  exitCode: number | null;
  /** What git wrote to standard error, or else how it ended. */
  problem: string;
}

export interface FinishedGit extends GitExit {
  output: Buffer;
}

export interface GitProcess {
  /** It must be read to its end, or git does not exit. */
  stdout: Readable;
  exit: Promise<GitExit>;
}

/**
 * Starts git in a process group of its own, so that Ctrl-C at the terminal does not kill it halfway. A job for a branch
 * does this many times, and execa would double what each start costs.
 */
export function startGit(args: string[], cwd: string, env: Env, input: string | Buffer = ""): GitProcess {
  const child = spawn("git", args, { cwd, env, detached: true });
  // Git may exit without reading its input.
  child.stdin.on("error", () => {}).end(input);
  const said: Buffer[] = [];
  child.stderr.on("data", (chunk) => said.push(chunk));
  const exit = new Promise<GitExit>((resolve) => {
    child.on("error", ({ message }) => resolve({ exitCode: null, problem: `${message}, in ${cwd}` }));
    child.on("close", (exitCode, signal) => {
      resolve({ exitCode, problem: Buffer.concat(said).toString() || `it ended with ${signal ?? exitCode}` });
    });
  });
  return { stdout: child.stdout, exit };
}

/** Waits for git's end, with all that it has printed. */
export async function finishGit({ stdout, exit }: GitProcess): Promise<FinishedGit> {
  const chunks: Buffer[] = [];
  stdout.on("data", (chunk) => chunks.push(chunk));
  return { ...(await exit), output: Buffer.concat(chunks) };
}
