import { messageOf } from "../base/errors.js";
import { oneLine, wellFormedJson } from "../base/text.js";
import { nearlySpent } from "../budget/limits.js";
import type { Event } from "../db/entries.js";
import type { Run, Services } from "../graph/run.js";
import type { Job } from "../job/schema.js";
import { redactor, secretVariables } from "../models/secrets.js";
import type { State } from "../state.js";
import { runTethered } from "../workspace/process.js";
import { describeState, type ThreadStatus } from "./describe.js";

const LIMIT_MS = 10_000;

/** Tells the owner's hook. It never throws: a failure goes into the thread's log. */
export async function notify(
  { env }: Services,
  job: Job,
  status: ThreadStatus,
  event: "stop" | "budget",
  record: (event: Event) => Promise<void>,
): Promise<void> {
  const { run, url, cwd = "." } = job.notify ?? {};
  const body = `${wellFormedJson({ ...status, event })}\n`;
  const command = async (line: string) => {
    const secrets = secretVariables(job);
    const allowed = Object.entries(env).flatMap(([name, value]) =>
      value && !secrets.includes(name) ? [[name, value]] : [],
    );
    const options = { cwd, env: Object.fromEntries(allowed), timeoutMs: LIMIT_MS, input: body };
    const { exitCode, timedOut, output } = await runTethered(["/bin/sh", "-c", line], options);
    if (exitCode !== 0) throw new Error(timedOut ? "it timed out" : `exit code ${exitCode}. ${output}`);
  };
  const post = async (address: string) => {
    const headers = { "content-type": "application/json" };
    const response = await fetch(address, {
      method: "POST",
      headers,
      body,
      redirect: "error",
      signal: AbortSignal.timeout(LIMIT_MS),
    });
    await response.body?.cancel();
    if (!response.ok) throw new Error(`HTTP ${response.status}`);
  };
  for (const result of await Promise.allSettled([run && command(run), url && post(url)])) {
    if (result.status === "fulfilled") continue;
    const text = `notify failed: ${oneLine(redactor(job, env)(messageOf(result.reason)), 300)}`;
    await record({ kind: "notice", text }).catch(() => {});
  }
}

/** Says so, once, when four fifths of a budget are gone. */
export async function warnOfBudget(state: State, run: Run): Promise<void> {
  const { warned = [] } = run.settings;
  const fresh = nearlySpent(run.budget, run.ledger.spent).filter((budget) => !warned.includes(budget));
  if (fresh.length === 0) return;
  await run.changeSettings({ warned: [...warned, ...fresh] });
  const reason = `80% of the budget is spent: ${fresh.join(", ")}`;
  await run.record({ kind: "notice", text: reason });
  const status = describeState(run.services.home, run.row, { ...state, reason }, run.settings, run.ledger.spent);
  run.background = run.background.then(() =>
    notify(run.services, run.job, status, "budget", (event) => run.record(event)),
  );
}
