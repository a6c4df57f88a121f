import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { type JSONRPCMessage, ReadBuffer, serializeMessage, type Transport } from "@modelcontextprotocol/client";
import { spawnInProcessGroup } from "../../sandbox/process.js";

const CLOSE_GRACE_MS = 500;

/**
 * The SDK's framing over a process that ends with Longhaul. The SDK's own transport leaves the server in Longhaul's
 * process group, where Ctrl-C kills it in mid-call. It also lets the server outlive a `kill -9`, so the server could
 * still perform an action after Longhaul had found that the action never happened.
 */
export class ProcessGroupStdio implements Transport {
  onclose?: () => void;
  onmessage?: (message: JSONRPCMessage) => void;
  /** The end of what the server wrote to standard error, which may explain why it died. */
  stderrTail = "";
  #process: ReturnType<typeof spawnInProcessGroup> | undefined;
  #exited: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly argv: string[],
    private readonly options: { cwd: string; env: Record<string, string> },
  ) {}

  async start(): Promise<void> {
    this.#process = spawnInProcessGroup(this.argv, this.options, false);
    const { child, kill } = this.#process;
    await once(child, "spawn");
    const buffer = new ReadBuffer();
    child.stdout.on("data", (chunk) => {
      try {
        buffer.append(chunk);
      } catch (error) {
        this.stderrTail = String(error);
        return kill();
      }
      for (let message = next(buffer); message; message = next(buffer)) this.onmessage?.(message);
    });
    child.stderr.on("data", (chunk) => {
      this.stderrTail = (this.stderrTail + chunk).slice(-1000);
    });
    // An answer written just before the exit is still read, unless a daemon holds the pipe open.
    const closed = once(child, "close");
    this.#exited = once(child, "exit")
      .then(() => Promise.race([closed, sleep(CLOSE_GRACE_MS, undefined, { ref: false })]))
      .then(() => {
        for (const stream of child.stdio) stream?.destroy();
        this.onclose?.();
      });
  }

  async send(message: JSONRPCMessage): Promise<void> {
    this.#process?.child.stdin.write(serializeMessage(message));
  }

  async close(): Promise<void> {
    if (!this.#process) return;
    this.#process.child.stdin.end();
    const timer = setTimeout(this.#process.kill, CLOSE_GRACE_MS);
    await this.#exited;
    clearTimeout(timer);
  }
}

/** Skips lines that are not messages, such as a banner that a server prints on starting. */
function next(buffer: ReadBuffer): JSONRPCMessage | null {
  for (;;) {
    try {
      return buffer.readMessage();
    } catch {}
  }
}
