import { existsSync } from "node:fs";
import { UsageError } from "../base/errors.js";
import { confine } from "../base/paths.js";
import { clip } from "../base/text.js";
import { landsIn, locate } from "../checkout/location.js";
import { ownersPrograms, Protection } from "../checkout/protection.js";
import { FolderSecrets } from "../checkout/secrets/folder-secrets.js";
import { changesOnDisk, openSite, surroundingsOf } from "../checkout/site.js";
import { ensureTrees } from "../checkout/snapshots/packs.js";
import { Throwaway } from "../checkout/throwaway.js";
import { runCheck } from "../checks/check.js";
import { decidingChecks } from "../checks/final.js";
import { readKnownTests } from "../checks/try.js";
import { assertFolderFree } from "../db/folders.js";
import { isOpinion } from "../job/checks.js";
import { type Job, shellOf } from "../job/schema.js";
import { redactor } from "../models/secrets.js";
import { describeCheck, finalChecks, patternsOf } from "../plan/plan.js";
import { whySandboxIsNeeded } from "../sandbox/missing-sandbox.js";
import { openShell } from "../sandbox/shell.js";
import type { State } from "../state.js";
import { callReadOnly } from "../tools/action.js";
import type { ThreadServices } from "./services.js";

export interface Verdict {
  thread: string;
  pass: boolean;
  checks: { check: string; pass: boolean; evidence: string }[];
}

/** Runs a thread's final checks on a copy of the files as they are now. It takes no lease, and changes no file or record. */
export async function recheck(
  { db, home, env, checks: custom, tools = [] }: ThreadServices,
  thread: string,
  state: State,
): Promise<Verdict> {
  const { plan, files } = state;
  // What has landed is checked where it has landed.
  const hasLanded = landsIn(state.job) && state.status === "complete";
  const job: Job = hasLanded ? { ...state.job, workspace: { ...state.job.workspace, isolation: "none" } } : state.job;
  if (finalChecks(job, plan).checks.length === 0) throw new UsageError("This thread has no checks yet.");
  const { folder } = await locate(job, home, thread);
  if (!existsSync(folder)) throw new UsageError("The thread has no files on this machine to check.");
  await assertFolderFree(db.query, thread, folder);
  const site = await openSite(job, { home, env }, thread, "recheck");
  const protection = await new Protection(patternsOf(job, plan)).throughLinks(folder, () => true);
  const config = shellOf(job);
  const shell = await openShell(config, folder, home, env, {
    readOnly: ownersPrograms(job, site.original ?? folder),
    around: surroundingsOf(site, protection.hidesAny),
  });
  const refusal = whySandboxIsNeeded(job, shell, env, "give `verify` the flag --no-sandbox.");
  if (refusal) throw new UsageError(refusal);

  const checks: Verdict["checks"] = [];
  if (files && !protection.isEmpty) {
    await ensureTrees({ db, thread }, site.snapshots.git, [files.baseline]);
    const changes = await changesOnDisk(site, files.baseline, await protection.list(folder));
    const changed = changes.filter((change) => protection.forbids(change));
    const evidence = changed.map(({ path, status }) => `${path} (${status})`).join("\n");
    checks.push({ check: "protected files are unchanged", pass: changed.length === 0, evidence });
  }
  const programs = (await decidingChecks(db.query, thread, state)).filter((check) => !isOpinion(check));
  const servers = programs.some(({ call }) => call)
    ? await (await import("../tools/mcp/tools.js")).connectServers(job, env)
    : undefined;
  const outside = [...tools, ...(servers?.tools ?? [])];
  const secrets = new FolderSecrets(job.workspace);
  if (folder !== site.original) secrets.include(folder);
  const { signal } = new AbortController();
  await Throwaway.use({ site, shell, name: `verify-${process.pid}` }, async (copy) => {
    await site.owners?.lendPackagesTo(copy.folder);
    for (const check of programs) {
      const { pass, evidence } = await runCheck(check, {
        custom,
        shell: copy.shell,
        resolve: (path) => confine(copy.folder, [], path),
        call: (name, args) => callReadOnly(outside, name, args, signal),
        knownTests: (each) => readKnownTests(db.query, thread, state.checking, each),
      });
      secrets.expire();
      const shown = secrets.blank(redactor(job, env)(evidence));
      checks.push({ check: describeCheck(check), pass, evidence: clip(shown, 4000) });
    }
  }).finally(() => servers?.close());
  return { thread, pass: checks.every(({ pass }) => pass), checks };
}
