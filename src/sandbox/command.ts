import { EventEmitter, once } from "node:events";
import { MAX_TIMER_MS } from "../job/units.js";
import { BoundedOutput } from "./output.js";
import { GRACE_MS, STOP_LIMIT_MS } from "./supervisor/protocol.mjs";

/** A command in a sandbox, with all the processes that it starts. */
export class Command {
  /** The exit code of the command's first process. */
  exitCode: number | undefined;
  timedOut = false;
  isAlive = true;
  #output: BoundedOutput;
  #hasOutput = false;
  readonly #changes = new EventEmitter();

  constructor(
    private readonly requestStop: (graceMs: number) => void,
    outputHalfBytes: number,
  ) {
    this.#output = new BoundedOutput(outputHalfBytes);
  }

  get hasOutput(): boolean {
    return this.#hasOutput;
  }

  get isOver(): boolean {
    return !this.isAlive && this.exitCode !== undefined;
  }

  /** The output since the last call. @param halfBytes How much of the start and of the end to keep from now on. */
  takeOutput(halfBytes: number): string {
    const text = this.#output.toString();
    this.#output = new BoundedOutput(halfBytes);
    this.#hasOutput = false;
    return text;
  }

  /** Waits for a condition on this command, or until the signal fires. */
  async until(holds: () => boolean, signal?: AbortSignal): Promise<void> {
    while (!holds() && !signal?.aborted) await once(this.#changes, "change", { signal }).catch(() => {});
  }

  async stop(graceMs = GRACE_MS): Promise<void> {
    if (this.isAlive) this.requestStop(graceMs);
    await this.until(() => this.isOver, AbortSignal.timeout(STOP_LIMIT_MS));
  }

  /** Kills the command if its first process is still running after `timeoutMs`. */
  limitTo(timeoutMs: number): void {
    const expire = () => {
      this.timedOut = true;
      this.requestStop(0);
    };
    const timer = setTimeout(expire, Math.min(timeoutMs, MAX_TIMER_MS));
    void this.until(() => this.exitCode !== undefined).then(() => clearTimeout(timer));
  }

  /** The sandbox that runs the command calls this to report output and changes of state. */
  update({ output, ...state }: { output?: Buffer; exitCode?: number; isAlive?: boolean }): void {
    if (output) this.#output.push(output);
    this.#hasOutput ||= output !== undefined;
    Object.assign(this, state);
    this.#changes.emit("change");
  }
}
