import { existsSync, realpathSync, statSync } from "node:fs";
import { messageOf } from "../base/errors.js";
import { compileSchema } from "../base/json-schema.js";
import { foldersAbove } from "../base/paths.js";
import { whyTooWide } from "../checkout/too-wide.js";
import { unknownCheck } from "../checks/custom.js";
import { eachOf, IS_MANY_THREADS } from "../job/each.js";
import { JobError, type Path, type Problem } from "../job/parse.js";
import type { Job } from "../job/schema.js";
import { shellOf } from "../job/shell.js";
import { KEY_VARIABLES } from "../models/providers.js";
import { notifyVariables, secretVariables, shownSecret } from "../models/secrets.js";
import type { Services } from "../run/context.js";
import { formatOf } from "../status/message.js";
import { listSkills } from "../tools/guidance.js";
import { toolNames } from "../tools/toolbox.js";
import { type SettingChanges, settingsFor } from "./settings.js";

/** A secret of at least this length cannot appear in a job by coincidence. */
const CERTAIN_SECRET_CHARS = 16;

type Supplied = Omit<Services, "db" | "home">;

/**
 * Throws if a job cannot start on this machine at this time. Loads neither the graph nor the database, so it answers at
 * once.
 */
export function preflight(job: Job, changes: SettingChanges, supplied: Supplied, now = Date.now()): void {
  checkJob(job, supplied, now);
  settingsFor(job, {}, supplied, changes);
}

/** Makes all the checks of `preflight` except those of the models. */
export function checkJob(job: Job, supplied: Supplied, now = Date.now()): void {
  const { env } = supplied;
  const problems: Problem[] = [];
  const refuse = (path: Path, message: string) => problems.push({ path, message });

  const folder = job.workspace.path;
  const stats = folder === undefined ? undefined : statSync(folder, { throwIfNoEntry: false });
  if (folder !== undefined && !stats?.isDirectory()) {
    refuse(["workspace", "path"], `${folder} ${stats ? "is not a folder" : "does not exist"}`);
  }
  const isInRepository = (path: string) => [...foldersAbove(path), path].some((above) => existsSync(`${above}/.git`));
  if (folder && stats && job.workspace.isolation === "copy" && !isInRepository(realpathSync(folder)))
    refuse(["workspace", "isolation"], `a branch takes a git repository, and ${folder} is in none`);
  if (eachOf(job)) refuse(["milestones", 0, "deliver"], IS_MANY_THREADS);
  const tooWide = whyTooWide(folder, env);
  if (tooWide) refuse(["workspace", "path"], tooWide);
  try {
    listSkills(job);
  } catch (error) {
    refuse(["skills"], messageOf(error));
  }
  if (job.workspace.hide?.length && shellOf(job).sandbox === "off")
    refuse(["workspace", "hide"], "takes a sandbox, and tools.shell.sandbox is off");
  for (const path of (shellOf(job).paths ?? []).filter((each) => !existsSync(each)))
    refuse(["tools", "shell", "paths"], `${path} does not exist`);
  const { deadline } = job.budget;
  if (deadline && Date.parse(deadline) <= now) refuse(["budget", "deadline"], `${deadline} is in the past`);

  const tools = toolNames(job, supplied.tools ?? []);
  const twice = tools.find((name, index) => tools.indexOf(name) !== index);
  if (twice) refuse([], `two tools are called "${twice}"`);
  const ofServer = (tool: string) => Object.keys(job.mcp).some((server) => tool.startsWith(`${server}__`));
  for (const [index, milestone] of (job.milestones ?? []).entries()) {
    for (const name of milestone.tools?.filter((tool) => !tools.includes(tool) && !ofServer(tool)) ?? []) {
      refuse(["milestones", index, "tools"], `there is no tool "${name}". There are: ${tools.join(", ")}`);
    }
  }
  const groups = [
    { path: ["done_when"], checks: job.done_when },
    { path: ["invariants"], checks: job.invariants },
    ...(job.milestones ?? []).map(({ checks }, index) => ({ path: ["milestones", index, "checks"], checks })),
  ];
  for (const { path, checks } of groups) {
    for (const [index, check] of checks.entries()) {
      const custom = supplied.checks?.find(({ name }) => name === check.use);
      try {
        if (check.use !== undefined && !custom) throw new Error(unknownCheck(check.use));
        if (check.call !== undefined && !tools.includes(check.call) && !ofServer(check.call))
          throw new Error(`there is no tool "${check.call}"`);
        if (check.json_schema) compileSchema(check.json_schema);
        custom?.accept(check.with ?? {});
      } catch (error) {
        refuse([...path, index], messageOf(error));
      }
    }
  }

  const hook = job.notify?.url ?? "";
  if (URL.canParse(hook) && ["slack", "discord"].includes(formatOf(hook)))
    refuse(["notify", "url"], "this address is a secret, and jobs are stored. Put it in a variable, and write '$NAME'");
  for (const name of notifyVariables(job).filter((each) => !env[each])) refuse(["notify"], `${name} is not set`);
  for (const name of secretVariables(job)) {
    const value = env[name] ?? "";
    // The project's own commands may need the key of a provider that the job does not use.
    if (shellOf(job).env.includes(name) && (name === "OPENAI_API_KEY" || !KEY_VARIABLES.includes(name)))
      problems.push(shownSecret(name));
    if (value.length >= CERTAIN_SECRET_CHARS && JSON.stringify(job).includes(value)) {
      refuse([], `the job holds the value of ${name}. Jobs are stored and shown to models, so take it out`);
    }
  }
  if (problems.length > 0) throw new JobError(problems);
}
