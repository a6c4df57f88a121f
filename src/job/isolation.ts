import type { Job } from "./schema.js";
import { shellOf } from "./shell.js";

/** Returns why a job cannot use a separate checkout, if its checks or tools would reach the owner's folder anyway. */
export function whyInPlace(job: Job, tools: readonly { name: string; effect: string }[] = []): string | undefined {
  if (job.workspace.isolation !== "merge" || job.workspace.path === undefined) return undefined;
  if (shellOf(job).sandbox === "off") return "the sandbox is off";
  const ofServers = Object.values(job.mcp).flatMap((server) => Object.entries(server.tools ?? {}));
  const all = [...tools, ...ofServers.map(([name, { effect }]) => ({ name, effect }))];
  const tool = all.find(({ effect }) => effect === "workspace");
  return tool && `the tool ${tool.name} changes its files`;
}

/** Returns the job for a new thread, switched to working in place if it cannot use a separate checkout. */
export function withIsolationChosen(job: Job, tools?: Parameters<typeof whyInPlace>[1]): Job {
  return whyInPlace(job, tools) ? { ...job, workspace: { ...job.workspace, isolation: "none" } } : job;
}
