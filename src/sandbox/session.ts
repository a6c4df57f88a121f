import { join } from "node:path";
import { oneLine } from "../base/text.js";
import { stampOf } from "./bubblewrap.js";
import type { Command } from "./command.js";
import type { Guest } from "./guest.js";
import { pathsOfGuest, showCommand } from "./guest.js";
import { argvFor, isIsolated, type Launch, openSupervised, supervisorCodeIn } from "./launcher.js";
import { type Finished, OUTPUT_HALF_BYTES } from "./process.js";
import type { Supervised } from "./supervised.js";

export const MAX_PROCESSES = 16;
/** Of a background process's unread output, this much is kept from the start, and as much from the end. */
const UNREAD_HALF_BYTES = 512 * 1024;
/** This many finished background processes are kept, so that the model can still inspect them. */
const MAX_ENDED = 16;

/** The model's background processes, as state keeps them for a later run. */
export interface Processes {
  /** The last id that was given out. */
  started: number;
  running: { id: number; command: string }[];
}

export interface Ran extends Finished {
  /** The id of the background process that the command left running. */
  background?: number;
  /** The command left a process running, which was stopped because `MAX_PROCESSES` were running already. */
  overLimit?: boolean;
  /** The command ended the sandbox itself. */
  endedSandbox?: boolean;
}

/**
 * Where the model's commands run: one sandbox for the whole run, so that what one step starts, the next can use. Checks
 * never run here, where the model could have left anything for them to find.
 */
export class Session {
  #sandbox: Supervised | undefined;
  #stamp = "";
  #warmCaches = 0;
  #notices: string[] = [];
  #started = 0;
  #cutOffOutput = "";
  readonly #background = new Map<number, { text: string; command: Command }>();

  constructor(private readonly launch: Launch) {}

  /** Whether any process of the model's may be running, and so changing files. */
  get isBusy(): boolean {
    return this.#sandbox?.isBusy ?? false;
  }

  get processes(): Processes {
    const running = [...this.#background].filter(([, { command }]) => command.isAlive);
    return { started: this.#started, running: running.map(([id, { text }]) => ({ id, command: text })) };
  }

  /** What the last command had written when a signal cut it off. */
  get cutOffOutput(): string {
    return this.#cutOffOutput;
  }

  /** Continues from an earlier run or step. Returns the listed processes that have ended with their sandbox. */
  resumeFrom({ started, running }: Processes): Processes["running"] {
    this.#started = Math.max(this.#started, started);
    return running.filter(({ id }) => !this.find(id));
  }

  /** Finds a background process. Returns undefined if it has ended with its sandbox. */
  find(id: number): Command | undefined {
    return this.#sandbox?.isOpen ? this.#background.get(id)?.command : undefined;
  }

  /** Runs a command until its first process ends. What it leaves running becomes a background process. */
  async run(text: string, timeoutMs: number, signal: AbortSignal): Promise<Ran> {
    this.#cutOffOutput = "";
    const sandbox = await this.#current();
    signal.throwIfAborted();
    const command = sandbox.start(argvFor(text), OUTPUT_HALF_BYTES);
    command.limitTo(timeoutMs);
    await command.until(() => command.exitCode !== undefined, signal);
    const overLimit = command.isAlive && this.#isFull;
    if (signal.aborted || command.timedOut || overLimit) await command.stop(0);
    const output = this.read(command);
    if (signal.aborted) this.#cutOffOutput = output;
    signal.throwIfAborted();
    const { exitCode = 1, timedOut } = command;
    const background = command.isAlive ? this.#keep(text, command) : undefined;
    return {
      exitCode,
      timedOut,
      output,
      background,
      overLimit,
      endedSandbox: !sandbox.isOpen,
      notices: this.takeNotices(),
    };
  }

  /** Starts a command in the background, and returns its id. */
  async start(text: string, timeoutMs?: number): Promise<number> {
    const sandbox = await this.#current();
    if (this.#isFull) {
      const ids = this.processes.running.map(({ id }) => id).join(", ");
      throw new Error(
        `Nothing was started, as ${MAX_PROCESSES} processes are running. Stop one of them first: ${ids}.`,
      );
    }
    const command = sandbox.start(argvFor(text), UNREAD_HALF_BYTES);
    if (timeoutMs !== undefined) command.limitTo(timeoutMs);
    return this.#keep(text, command);
  }

  /** Opens a new sandbox for another agent. What runs there counts as the model's processes, and ends as they do. */
  async host(guest: Guest) {
    await this.close();
    const { launch } = this;
    showCommand(launch.policy.view, guest.command);
    const sandbox = await openSupervised({ ...launch, guest });
    // No real stamp equals "guest", so Longhaul's own loop never runs a command in this sandbox.
    [this.#sandbox, this.#stamp] = [sandbox, "guest"];
    const cwd = isIsolated(launch) ? launch.policy.shownAt : launch.policy.folder;
    return {
      sandbox,
      cwd,
      ...pathsOfGuest(guest, isIsolated(launch)),
      bridge: join(supervisorCodeIn(launch), "bridge.mjs"),
    };
  }

  /** A command's output since it was last read. */
  read(command: Command): string {
    return command.takeOutput(UNREAD_HALF_BYTES);
  }

  /** What the sandbox has done to commands since the last call, in words. */
  takeNotices(): string[] {
    return [...this.#notices.splice(0), ...(this.#sandbox?.takeNotices() ?? [])];
  }

  /** Ends all of the model's processes. An idle sandbox stays open, so that the next command starts faster. */
  async endProcesses(): Promise<void> {
    if (this.isBusy) await this.close();
  }

  /** The next command opens a new sandbox. */
  async close(): Promise<void> {
    await this.#sandbox?.close();
    this.#notices = this.takeNotices();
    this.#sandbox = undefined;
    this.#background.clear();
  }

  get #isFull(): boolean {
    return this.processes.running.length >= MAX_PROCESSES;
  }

  #keep(text: string, command: Command): number {
    const ended = [...this.#background].filter(([, each]) => !each.command.isAlive);
    for (const [id] of ended.slice(0, -MAX_ENDED)) this.#background.delete(id);
    this.#background.set(++this.#started, { text: oneLine(text, 80), command });
    return this.#started;
  }

  async #current(): Promise<Supervised> {
    const { policy, masks, caches } = this.launch;
    const stampNow = () => (this.launch.sandboxed ? stampOf(policy, masks?.()) : "");
    const warmCaches = caches?.warm().size ?? 0;
    // A newly needed cache does not justify a restart that would kill the model's background processes.
    const fits = stampNow() === this.#stamp && (this.isBusy || warmCaches === this.#warmCaches);
    if (this.#sandbox?.isOpen && fits) return this.#sandbox;
    await this.close();
    this.#sandbox = await openSupervised(this.launch);
    // The stamp is taken after the sandbox starts, because starting may create a mount point.
    [this.#stamp, this.#warmCaches] = [stampNow(), warmCaches];
    return this.#sandbox;
  }
}
