import { spawn } from "node:child_process";
import { once } from "node:events";
import { constants } from "node:os";
import { createInterface } from "node:readline";
import type { Readable, Writable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { Groups, MARK } from "./groups.mjs";
import { type Census, GRACE_MS, type Request, type Setup, type SupervisorReport } from "./protocol.mjs";

const CENSUS_EVERY_MS = 500;
const POLL_MS = 10;
/** A process that ends this soon after its command, like the other end of a pipe, does not count as left running. */
const STRAGGLER_MS = 100;

const { isolated, proxy, forward }: Setup = JSON.parse(process.argv[2] ?? "");
const groups = new Groups(isolated);
const proxyVariables = proxy && (await (await import("./relay.mjs")).startRelay(proxy));
const port = forward ? await (await import("./relay.mjs")).forwardSocket(forward) : undefined;
const inputs = new Map<number, Writable>();

// A careless `pkill node` or `kill $PPID` must not end the sandbox.
process.title = "supervisor";
for (const signal of ["SIGTERM", "SIGINT", "SIGHUP", "SIGUSR1"]) process.on(signal, () => {});

const report = (message: SupervisorReport) => process.stdout.write(`${JSON.stringify(message)}\n`);

let lastCensus = "";
function reportCensus(): Census {
  const census = groups.census();
  if (JSON.stringify(census) !== lastCensus) report({ type: "census", ...census });
  lastCensus = JSON.stringify(census);
  return census;
}

async function run({ id, argv, env, duplex }: Extract<Request, { type: "run" }>): Promise<void> {
  const child = spawn("/bin/sh", ["-c", `exec "$@" ${duplex ? "" : "2>&1 </dev/null"}`, "sh", ...argv], {
    env: { ...env, ...proxyVariables?.(env), [MARK]: String(id) },
    detached: true,
  });
  if (child.pid) groups.add(id, child.pid);
  // The pipe is drained even after the exit, or a server that the command left would block on its next line.
  forwardOutput(id, child.stdout, duplex ? "data" : "output");
  forwardOutput(id, child.stderr, "output");
  if (duplex)
    inputs.set(
      id,
      child.stdin.on("error", () => {}),
    );
  const drained = once(child.stdout, "close").catch(() => {});
  const [code, signal] = (await once(child, "exit")) as [number | null, NodeJS.Signals];
  await untilGone(id, STRAGGLER_MS);
  await Promise.race([drained, sleep(STRAGGLER_MS)]);
  const isAlive = reportCensus().alive.includes(id);
  report({ type: "exit", id, exitCode: code ?? 128 + constants.signals[signal], isAlive });
}

function forwardOutput(id: number, output: Readable, type: "output" | "data"): void {
  output.on("data", (chunk: Buffer) => {
    if (report({ type, id, base64: chunk.toString("base64") })) return;
    output.pause();
    process.stdout.once("drain", () => output.resume());
  });
}

/** @param signal Sent again on each poll, to catch processes that were forked in between. */
async function untilGone(id: number | undefined, limitMs: number, signal: "SIGKILL" | 0 = 0): Promise<void> {
  const giveUpAt = performance.now() + limitMs;
  while (groups.signal(signal, id) && performance.now() < giveUpAt) await sleep(POLL_MS);
}

/** Stops one command's processes, or all. */
async function stop(id: number | undefined, graceMs: number): Promise<void> {
  if (graceMs > 0 && groups.signal("SIGTERM", id)) await untilGone(id, graceMs);
  await untilGone(id, GRACE_MS, "SIGKILL");
  reportCensus();
}

function reportFailure(id: number, error: unknown): void {
  report({ type: "output", id, base64: Buffer.from(`The command could not start: ${error}`).toString("base64") });
  report({ type: "exit", id, exitCode: 126, isAlive: false });
}

setInterval(reportCensus, CENSUS_EVERY_MS);
report({ type: "ready", port });
for await (const line of createInterface({ input: process.stdin })) {
  const request: Request = JSON.parse(line);
  if (request.type === "run") run(request).catch((error) => reportFailure(request.id, error));
  else if (request.type === "input") inputs.get(request.id)?.write(Buffer.from(request.base64, "base64"));
  else void stop(request.id, request.graceMs);
}
await stop(undefined, GRACE_MS);
process.exit();
