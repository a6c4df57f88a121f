import { existsSync } from "node:fs";
import { join } from "node:path";
import { UsageError } from "../base/errors.js";
import { clip } from "../base/text.js";
import type { Neighbours } from "../checkout/branches/neighbours.js";
import { Checkout, openShellIn } from "../checkout/checkout.js";
import { Guarded } from "../checkout/guarded.js";
import { landsIn, locate } from "../checkout/location.js";
import { FolderSecrets } from "../checkout/secrets/folder-secrets.js";
import { ensureTrees } from "../checkout/snapshots/packs.js";
import { changesOnDisk, openStorage } from "../checkout/storage.js";
import type { Evaluator } from "../checks/evaluate.js";
import { cannotSeeLayers, evaluate } from "../checks/evaluate.js";
import { readKnownTests } from "../checks/evaluator.js";
import { decidingChecks } from "../checks/final.js";
import { assertFolderFree } from "../db/folders.js";
import type { Job } from "../job/schema.js";
import { redactor } from "../models/secrets.js";
import { describeCheck, finalChecks, patternsOf } from "../plan/plan.js";
import type { Services } from "../run/context.js";
import { whySandboxIsNeeded } from "../sandbox/missing-sandbox.js";
import type { State } from "../state.js";
import { callReadOnly } from "../tools/action.js";

export interface Verdict {
  thread: string;
  pass: boolean;
  checks: { check: string; pass: boolean; evidence: string }[];
}

/** Files to check in place of the current ones. */
export interface OtherFiles {
  snapshot: string;
  neighbours?: Neighbours;
  /** Changes the copy before the checks run. */
  prepare?(copy: Checkout): Promise<void>;
}

/** Runs a thread's final checks on a copy of the current files. It takes no lease, and changes no file or record. */
export async function recheck(
  { db, home, env, checks: custom, tools = [] }: Services,
  thread: string,
  state: State,
  other?: OtherFiles,
): Promise<Verdict> {
  const { plan, files } = state;
  // Work that has landed is checked in the owner's folder.
  const hasLanded = landsIn(state.job) && state.status === "complete";
  const job: Job = hasLanded ? { ...state.job, workspace: { ...state.job.workspace, isolation: "none" } } : state.job;
  if (finalChecks(job, plan).checks.length === 0) throw new UsageError("This thread has no checks yet.");
  const { folder } = await locate(job, home, thread);
  if (!existsSync(folder)) throw new UsageError("The thread has no files on this machine to check.");
  await assertFolderFree(db.query, thread, folder);
  const storage = await openStorage(job, { home, env }, thread, "recheck");
  const guarded = new Guarded(folder, patternsOf(job, plan));
  await guarded.lookAtDisk(async () => []);
  const shell = await openShellIn(storage, guarded, job, { home, env });
  const refusal = whySandboxIsNeeded(job, shell, env, "give `verify` the flag --no-sandbox.");
  if (refusal) throw new UsageError(refusal);
  const checkout = new Checkout(storage, shell, guarded, join(storage.backups.dir, `scratch-${process.pid}`));

  const checks: Verdict["checks"] = [];
  const { protection } = guarded;
  if (files) await ensureTrees({ db, thread }, storage.snapshots.git, [files.baseline, other?.snapshot ?? []].flat());
  const changes = files ? await changesOnDisk(storage, files.baseline, await protection.list(folder)) : [];
  if (files && !other && !protection.isEmpty) {
    const changed = changes.filter((change) => protection.forbids(change));
    const evidence = changed.map(({ path, status }) => `${path} (${status})`).join("\n");
    checks.push({ check: "protected files are unchanged", pass: changed.length === 0, evidence });
  }

  const deciding = await decidingChecks(db.query, thread, state);
  const servers = deciding.some(({ call }) => call)
    ? await (await import("../tools/mcp/tools.js")).connectServers(job, env)
    : undefined;
  const secrets = new FolderSecrets(job.workspace);
  if (folder !== storage.original) secrets.include(folder);
  const evaluator: Evaluator = {
    custom,
    call: (name, args) => callReadOnly([...tools, ...(servers?.tools ?? [])], name, args, new AbortController().signal),
    knownTests: (check) => readKnownTests(db.query, thread, state.checking, check),
    seesHiddenFiles: () => true,
    watch: (_check, work) => work().finally(() => secrets.expire()),
  };
  try {
    const more = await storage.owners?.missingIgnored();
    const withoutLayers = cannotSeeLayers(deciding);
    const { snapshot: at, neighbours } = other ?? {};
    const scratch = await checkout.scratch({ at, neighbours, showsHidden: true, withoutLayers, more });
    await other?.prepare?.(scratch);
    for (const { check, pass, evidence } of (await evaluate(scratch, deciding, evaluator)).results.values()) {
      const shown = clip(secrets.redact(redactor(job, env)(evidence)), 4000);
      checks.push({ check: describeCheck(check), pass, evidence: shown });
    }
  } finally {
    await Promise.all([checkout.close(), servers?.close()]);
  }
  return { thread, pass: checks.every(({ pass }) => pass), checks };
}
