import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import type { Socket } from "node:net";
import type { Env } from "../../base/environment.js";
import { shellWord } from "../../base/text.js";
import type { FinishedGit } from "../git-process.js";

/*
 * To start a program, Node copies its own process, and everything waits meanwhile. That costs twice as much as most of
 * the git commands of a step. A small shell that stays running starts them for next to nothing.
 */

const MAX_IDLE = 8;
const STATUS_DIGITS = 3;

/** Follows a command's output on both streams. No file can contain it, as it is new in each process. */
const END = Buffer.from(randomUUID());

const idle = new Set<Starter>();

/** Runs a git command, and returns all that it has printed. */
export async function runGit(args: string[], folder: string, env: Env, input: string | Buffer = "") {
  const [starter = new Starter()] = idle;
  idle.delete(starter);
  const variables = Object.entries(env).flatMap(([name, value]) => (value ? `${name}=${shellWord(value)}` : []));
  const words = [...variables, "git", ...["-C", folder, ...args].map(shellWord)];
  const finished = await starter.run(words.join(" "), Buffer.from(input));
  // A command that failed may have left input unread, which the next one must not get.
  if (finished.exitCode === 0 && idle.size < MAX_IDLE) idle.add(starter);
  else starter.end();
  return finished;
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

  async run(command: string, input: Buffer): Promise<FinishedGit> {
    const [script, stdout, stderr, inputs] = this.#streams;
    const fed = input.length > 0 ? `head -c ${input.length} <&3 | ${command}` : `${command} </dev/null`;
    // If this process dies while it writes the line, the braces keep the shell from running a part of it.
    script.write(`{ ${fed}; printf %0${STATUS_DIGITS}d${END} $?; printf ${END} >&2; }\n`);
    inputs.write(input);
    const [printed, said] = await Promise.all([readToEnd(stdout), readToEnd(stderr)]);
    if (!printed || !said) return { exitCode: null, problem: "its shell was killed", output: Buffer.alloc(0) };
    const exitCode = Number(printed.subarray(-STATUS_DIGITS));
    const problem = said.toString() || `it ended with ${exitCode}`;
    return { exitCode, problem, output: printed.subarray(0, -STATUS_DIGITS) };
  }

  end(): void {
    for (const stream of this.#streams) stream.destroy();
  }
}

/** Reads up to `END`, or returns undefined if the stream closes first. An idle stream does not keep Node running. */
async function readToEnd(stream: Socket): Promise<Buffer | undefined> {
  const chunks: Buffer[] = [];
  let tail = Buffer.alloc(0);
  stream.ref();
  for await (const chunk of stream.iterator({ destroyOnReturn: false })) {
    chunks.push(chunk);
    tail = Buffer.concat([tail, chunk.subarray(-END.length)]).subarray(-END.length);
    if (!tail.equals(END)) continue;
    stream.unref();
    return Buffer.concat(chunks).subarray(0, -END.length);
  }
  return undefined;
}
