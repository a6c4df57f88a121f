import { EventEmitter, once } from "node:events";
import { createInterface } from "node:readline";
import { PassThrough, type Readable, Writable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { oneLine, parseJson } from "../base/text.js";
import { Command } from "./command.js";
import type { HostProxy } from "./network/proxy.js";
import type { Place } from "./process.js";
import { spawnInProcessGroup } from "./process.js";
import { type Request, STOP_LIMIT_MS, type SupervisorReport } from "./supervisor/protocol.mjs";

/** The exit code for SIGKILL, which is assumed for a command whose sandbox has ended. */
const KILLED = 137;
const ERRORS_HALF_BYTES = 2000;
const START_LIMIT_MS = 60_000;

/** A sandbox with a supervisor in it, which runs any number of commands. It ends with this process at the latest. */
export class Supervised {
  /** Whether any process of a command is left. */
  isBusy = false;
  isOpen = true;
  /** The port at which the socket in `Setup.forward` can be reached. */
  port: number | undefined;
  readonly #outputs = new Map<number, PassThrough>();
  readonly #process: ReturnType<typeof spawnInProcessGroup>;
  readonly #commands = new Map<number, Command>();
  readonly #events = new EventEmitter();
  /** Resolves when the sandbox has ended, with the last of its supervisor's standard error. */
  readonly closed: Promise<string>;
  #started = 0;

  private constructor(
    argv: string[],
    private readonly options: Place,
    private readonly proxy: HostProxy | undefined,
  ) {
    const watched = options.watched && { ...options.watched, isIdle: () => !this.isBusy };
    // The commands' variables, such as NODE_OPTIONS, are not meant for the supervisor.
    this.#process = spawnInProcessGroup(argv, { ...options, env: { PATH: options.env.PATH ?? "" }, watched }, false);
    const { child } = this.#process;
    let complaint = "";
    child.stderr.on("data", (chunk) => {
      complaint = (complaint + chunk).slice(-1000);
    });
    createInterface({ input: child.stdout }).on("line", (line) => this.#hear(line));
    this.closed = once(child, "close")
      .catch((error) => {
        complaint = String(error);
      })
      .then(() => this.#afterEnd())
      .then(() => complaint);
  }

  /** @param proxy Is closed with the sandbox. */
  static async open(argv: string[], options: Place, proxy?: HostProxy) {
    const sandbox = new Supervised(argv, options, proxy);
    const timer = setTimeout(sandbox.#process.kill, START_LIMIT_MS);
    const complaint = await Promise.race([once(sandbox.#events, "ready"), sandbox.closed]);
    clearTimeout(timer);
    if (typeof complaint === "string") throw new Error(`The sandbox could not start: ${oneLine(complaint, 300)}`);
    return sandbox;
  }

  start(argv: string[], outputHalfBytes: number, more?: { env: Record<string, string>; duplex: true }): Command {
    const id = ++this.#started;
    const command = new Command((graceMs) => this.#requestStop(id, graceMs), outputHalfBytes);
    this.#commands.set(id, command);
    this.isBusy = true;
    this.#send({ type: "run", id, argv, ...more, env: { ...this.options.env, ...more?.env } });
    if (!this.isOpen) this.#giveUpCommands();
    return command;
  }

  /** Starts a program with piped standard input and output. The `Command` collects its standard error. */
  spawn(argv: string[], env: Record<string, string>): { command: Command; stdin: Writable; stdout: Readable } {
    const command = this.start(argv, ERRORS_HALF_BYTES, { env, duplex: true });
    const [id, stdout] = [this.#started, new PassThrough()];
    this.#outputs.set(id, stdout);
    void command.until(() => command.exitCode !== undefined).then(() => this.#outputs.delete(id) && stdout.end());
    const write = (chunk: Buffer, _encoding: string, done: () => void) => {
      this.#send({ type: "input", id, base64: chunk.toString("base64") });
      done();
    };
    return { command, stdout, stdin: new Writable({ write }) };
  }

  /** The hosts that have been refused since the last call, and the limit that has ended the sandbox, in words. */
  takeNotices(): string[] {
    const { limitNotice } = this.#process;
    this.#process.limitNotice = undefined;
    return [...(this.proxy?.takeRefusals() ?? []), ...(limitNotice ? [limitNotice] : [])];
  }

  /** Returns when no process is left. */
  async close(): Promise<void> {
    this.#process.child.stdin.end();
    const timer = setTimeout(this.#process.kill, STOP_LIMIT_MS);
    await this.closed;
    clearTimeout(timer);
  }

  /** Stops a command. If the supervisor does not respond, as after `kill -STOP`, the whole sandbox is killed. */
  #requestStop(id: number, graceMs: number): void {
    this.#send({ type: "stop", id, graceMs });
    void sleep(STOP_LIMIT_MS, undefined, { ref: false }).then(() => {
      const command = this.#commands.get(id);
      if (this.isOpen && command && command.exitCode === undefined) this.#process.kill();
    });
  }

  #send(request: Request): void {
    this.#process.child.stdin.write(`${JSON.stringify(request)}\n`);
  }

  #hear(line: string): void {
    // A supervisor that is killed may leave half a line.
    const report = parseJson(line) as SupervisorReport | undefined;
    if (report?.type === "ready") {
      this.port = report.port;
      this.#events.emit("ready");
    }
    if (report?.type === "data") this.#outputs.get(report.id)?.write(Buffer.from(report.base64, "base64"));
    if (report?.type === "output")
      this.#commands.get(report.id)?.update({ output: Buffer.from(report.base64, "base64") });
    if (report?.type === "exit") {
      this.#commands.get(report.id)?.update({ exitCode: report.exitCode, isAlive: report.isAlive });
    }
    if (report?.type === "census") {
      // A census does not cover commands that the supervisor had not yet received.
      this.isBusy = report.busy || report.latest < this.#started;
      for (const [id, command] of this.#commands) {
        if (command.exitCode !== undefined) command.update({ isAlive: report.alive.includes(id) });
      }
    }
    for (const [id, command] of this.#commands) if (command.isOver) this.#commands.delete(id);
  }

  async #afterEnd(): Promise<void> {
    this.isOpen = false;
    this.#giveUpCommands();
    await this.proxy?.close();
  }

  #giveUpCommands(): void {
    this.isBusy = false;
    for (const command of this.#commands.values())
      command.update({ isAlive: false, exitCode: command.exitCode ?? KILLED });
    this.#commands.clear();
  }
}
