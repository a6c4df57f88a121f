import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdir } from "node:fs/promises";
import type { Env } from "../../base/environment.js";
import { homeFolder } from "../../base/environment.js";
import { code, oneLine, SOUNDS_BAD } from "../../base/text.js";
import { Checkout, openShellIn } from "../../checkout/checkout.js";
import { removeFilesOf } from "../../checkout/discard.js";
import { Guarded } from "../../checkout/guarded.js";
import { privateFolder } from "../../checkout/location.js";
import { FolderSecrets } from "../../checkout/secrets/folder-secrets.js";
import { openStorage } from "../../checkout/storage.js";
import { unmatchedAmong } from "../../checkout/unmatched.js";
import { wordEvent } from "../../events/events.js";
import { socketsIn } from "../../job/hosts.js";
import type { Job } from "../../job/schema.js";
import { shellOf } from "../../job/shell.js";
import { redactor } from "../../models/secrets.js";
import { distinct, NO_PLAN, patternsOf } from "../../plan/plan.js";
import { canWatchProcesses, describeLimits, limitsFor } from "../../sandbox/limits.js";
import type { Finished } from "../../sandbox/process.js";
import { asOnScreen } from "../../sandbox/screen.js";
import { SETUP_OPTIONS } from "../../sandbox/setup.js";

export interface Diagnosis {
  topic: string;
  /** `blocked` and `failed` are the statuses in which a run would stop, and `invalid` is a job that would not start. */
  level: "ok" | "warning" | "blocked" | "failed" | "invalid";
  text: string;
}

/** Runs the job's `setup` and its own commands as a run would, in a scratch checkout. The folder is not touched. */
export async function* tryCommands(job: Job, env: Env, onNotice: (text: string) => void): AsyncGenerator<Diagnosis> {
  const ofMilestones = (job.milestones ?? []).flatMap(({ checks, for_each }) => (for_each ? [] : checks));
  const checks = distinct([...job.done_when, ...job.invariants, ...ofMilestones]).filter(
    ({ run }) => run !== undefined,
  );
  const { path } = job.workspace;
  yield {
    topic: "limits",
    level: canWatchProcesses ? "ok" : "warning",
    text: describeLimits(limitsFor(shellOf(job), path ?? ".")),
  };
  const { network } = shellOf(job);
  for (const socket of socketsIn(network).filter((each) => !existsSync(each)))
    yield { topic: "sandbox", level: "warning", text: `There is no socket at ${socket}.` };
  if (checks.length === 0 && job.setup === undefined) return;

  const [home, id] = [homeFolder(env), `doctor-${randomUUID()}`];
  const inFolder: Job = { ...job, workspace: { ...job.workspace, isolation: "none" } };
  const redact = (text: string) => new FolderSecrets(job.workspace).redact(redactor(job, env)(text));
  try {
    if (!path) await mkdir(privateFolder(home, id), { recursive: true });
    const storage = await openStorage(inFolder, { home, env }, id);
    const guarded = new Guarded(storage.folder, patternsOf(job, NO_PLAN));
    const checkout = new Checkout(
      storage,
      await openShellIn(storage, guarded, job, { home, env }),
      guarded,
      storage.backups.dir,
    );
    const patterns = Object.values(patternsOf(job, NO_PLAN)).flat();
    for (const found of await unmatchedAmong(storage.folder, patterns, () => checkout.listFiles({ withHidden: true })))
      yield { topic: "files", level: "warning", text: wordEvent({ type: "pattern_unmatched", ...found }).text };
    const { shell } = await checkout.scratch({ showsHidden: true });

    const commands = [
      ...(job.setup === undefined ? [] : [{ topic: "setup", command: job.setup, options: SETUP_OPTIONS }]),
      ...checks.map(({ run = "", timeout }) => ({ topic: "check", command: run, options: { timeout } })),
    ];
    for (const { topic, command, options } of commands) {
      onNotice(`Running ${redact(command)}`);
      const { level, text } = diagnose(topic, await shell.run(command, options));
      yield { topic, level, text: redact(`${code(command)} ${text}`) };
    }
    for (const cache of shell.caches?.cold ?? [])
      yield { topic: "cache", level: "warning", text: wordEvent({ type: "cache_is_cold", path: cache }).text };
  } finally {
    await removeFilesOf(home, id);
  }
}

/** A check is expected to fail before the work, so a failure is a problem only if the work cannot fix its cause. */
function diagnose(topic: string, { exitCode, timedOut, output, notices }: Finished): Omit<Diagnosis, "topic"> {
  if (exitCode === 0) return { level: "ok", text: "passes" };
  const lines = asOnScreen(output)
    .trim()
    .split("\n")
    .filter((line) => !notices.includes(line.slice(1, -1)));
  const said = oneLine(lines.findLast((line) => SOUNDS_BAD.test(line)) ?? lines.findLast(Boolean) ?? "", 300);
  const remedies = [
    ...notices,
    ...(notices.length > 0
      ? ["On the command line, --allow-host adds a host or a socket, and --allow-path a path."]
      : []),
    ...(timedOut ? ["Raise the check's `timeout` or `tools.shell.timeout`, or make the command end by itself."] : []),
    ...(exitCode === 127 && notices.length === 0 ? ["Put the program on PATH, or install it with --setup."] : []),
    ...(UNSET_VARIABLE.test(output) ? ["If it needs a variable of yours, name that in `tools.shell.env`."] : []),
  ];
  const failure = `${timedOut ? "times out" : `exits with ${exitCode}`}${said && `: ${said}`}`;
  if (remedies.length === 0 && topic === "check") return { level: "ok", text: `runs, and ${failure}` };
  return { level: "failed", text: [failure, ...remedies].join("\n") };
}

const UNSET_VARIABLE =
  /unbound variable|environment variable|env var|\b[A-Z][A-Z_]{3,}\b.* (is )?(not set|required|undefined)|KeyError: '[A-Z_]+'/;
