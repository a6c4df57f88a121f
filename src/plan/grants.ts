import { Globs, literal } from "../base/globs.js";
import type { Job, ShellConfig } from "../job/schema.js";
import type { Grant } from "../job/settings.js";
import { shellOf } from "../job/shell.js";
import type { Plan } from "./plan.js";
import { patternsOf, trustedPatterns } from "./plan.js";

/** Returns the job with the owner's grants applied. If the job already has them all, the same object is returned. */
export function withGrants(job: Job, plan: Plan, grants: Grant[] = []): Job {
  return grants.reduce((granted, grant) => withGrant(granted, plan, grant), job);
}

function withGrant(job: Job, plan: Plan, grant: Grant): Job {
  const shell = job.tools.shell || { ...shellOf(job), checks_only: true };
  const { network, paths = [] } = shell;
  const withShell = (change: Partial<ShellConfig>) => ({
    ...job,
    tools: { ...job.tools, shell: { ...shell, ...change } },
  });
  if ("path" in grant) return paths.includes(grant.path) ? job : withShell({ paths: [...paths, grant.path] });
  if ("host" in grant) {
    const entries = network === true ? [grant.host] : network || [];
    return entries.includes(grant.host) ? job : withShell({ network: [...entries, grant.host] });
  }

  const pattern = literal(grant.file);
  const { protect, freeze } = patternsOf(job, plan);
  const covering = Object.entries({ protect, freeze }).filter(([, patterns]) => new Globs(patterns).covers(grant.file));
  if (covering.length === 0) return job;
  const lifted = Object.fromEntries(covering.map(([key, patterns]) => [key, [...patterns, `!${pattern}`]]));
  // Trust the file too. It may be test configuration, and the audit would then ask the owner about it again.
  return { ...job, workspace: { ...job.workspace, ...lifted, trust: [...trustedPatterns(job, plan), pattern] } };
}

export function describeGrant(grant: Grant): string {
  if ("host" in grant) return `connect to ${grant.host}`;
  return "path" in grant ? `read ${grant.path}` : `change the protected file ${grant.file}`;
}
