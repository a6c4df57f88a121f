import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import type { Socket } from "node:net";
import type { Env } from "../base/environment.js";
import { shellWord } from "../base/text.js";

/*
 * To start a program, Node copies its own process, and everything waits meanwhile. That costs twice as much as most of
 * the git commands of a step. A small shell that stays running starts them for next to nothing.
 *
 * Commands share the shell's streams, so a command must not leave a process behind that may write to them.
 */

export interface GitCommand {
  args: string[];
  folder: string;
  env: Env;
  input?: string | Buffer;
}

export interface GitExit {
  /** 128 plus the signal for a git that was killed. Null if its shell was. */
  exitCode: number | null;
  /** What git wrote to standard error, or else how it ended. */
  problem: string;
}

export interface FinishedGit extends GitExit {
  output: Buffer;
}

/** Takes the next piece of a command's output. The command waits until it returns. */
export type Consumer = (chunk: Buffer) => unknown;

const MAX_IDLE = 8;
const STATUS_DIGITS = 3;
const VARIABLE_NAME = /^[a-z_]\w*$/i;
/** A shell keeps these variables for itself, and may exit if one is set. */
const SHELLS_OWN = /^(BASH.*|SHELLOPTS|FUNCNAME|GROUPS|OPTIND|PPID|E?UID)$/;

/** Follows a command's output on both streams. No file can contain it, as it is new in each process. */
const END = Buffer.from(randomUUID());

const idle = new Set<Starter>();

/** Runs a git command, and returns all that it has printed. */
export async function runGit(command: GitCommand): Promise<FinishedGit> {
  const chunks: Buffer[] = [];
  const exit = await streamGit(command, (chunk) => chunks.push(chunk));
  return { ...exit, output: Buffer.concat(chunks) };
}

/** Runs a git command whose output may be too large to hold. If `consume` throws, the command is ended. */
export async function streamGit({ args, folder, env, input = "" }: GitCommand, consume: Consumer): Promise<GitExit> {
  const [starter = new Starter()] = idle;
  idle.delete(starter);
  const variables = Object.entries(env).flatMap(([name, value]) =>
    value !== undefined && VARIABLE_NAME.test(name) && !SHELLS_OWN.test(name) ? `${name}=${shellWord(value)}` : [],
  );
  const words = [...variables, "git", ...["-C", folder, ...args].map(shellWord)];
  let isReusable = false;
  try {
    const exit = await starter.run(words.join(" "), Buffer.from(input), consume);
    // A command that failed may have left input unread, which the next one must not get.
    isReusable = exit.exitCode === 0 || (exit.exitCode !== null && input.length === 0);
    return exit;
  } finally {
    if (isReusable && idle.size < MAX_IDLE) idle.add(starter);
    else starter.end();
  }
}

/** A shell that runs one command at a time. It ends when its input closes, so it does not outlive this process. */
class Starter {
  /** It has a process group of its own, so that Ctrl-C at the terminal does not kill git halfway. */
  readonly #shell = spawn("/bin/sh", {
    cwd: "/",
    env: { PATH: process.env.PATH },
    detached: true,
    stdio: ["pipe", "pipe", "pipe", "pipe"],
  });
  /** The script goes in by the first stream, and the commands' input by the last. */
  readonly #streams = this.#shell.stdio.slice() as [Socket, Socket, Socket, Socket];

  constructor() {
    this.#shell.on("exit", () => idle.delete(this));
    for (const part of [this.#shell, ...this.#streams]) part.on("error", () => {}).unref();
  }

  async run(command: string, input: Buffer, consume: Consumer): Promise<GitExit> {
    const [script, stdout, stderr, inputs] = this.#streams;
    const fed = input.length > 0 ? `head -c ${input.length} <&3 | ${command}` : `${command} </dev/null`;
    // If this process dies while it writes the line, the braces keep the shell from running a part of it.
    script.write(`{ ${fed}; printf %0${STATUS_DIGITS}d${END} $? >&2; printf ${END}; }\n`);
    inputs.write(input);
    const chunks: Buffer[] = [];
    const ended = await Promise.all([readToEnd(stdout, consume), readToEnd(stderr, (chunk) => chunks.push(chunk))]);
    if (ended.includes(false)) return { exitCode: null, problem: "its shell was killed" };
    const said = Buffer.concat(chunks).toString();
    const exitCode = Number(said.slice(-STATUS_DIGITS));
    return { exitCode, problem: said.slice(0, -STATUS_DIGITS) || `it ended with ${exitCode}` };
  }

  end(): void {
    for (const stream of this.#streams) stream.destroy();
  }
}

/** Reads up to `END`, or returns false if the stream closes first. An idle stream does not keep Node running. */
async function readToEnd(stream: Socket, consume: Consumer): Promise<boolean> {
  // The last bytes are held back, as they may be the beginning of `END`.
  let held = Buffer.alloc(0);
  stream.ref();
  for await (const chunk of stream.iterator({ destroyOnReturn: false })) {
    const bytes = Buffer.concat([held, chunk]);
    held = bytes.subarray(-END.length);
    if (bytes.length > END.length) await consume(bytes.subarray(0, -END.length));
    if (!held.equals(END)) continue;
    stream.unref();
    return true;
  }
  return false;
}
