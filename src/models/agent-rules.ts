import { agentsOf } from "../job/executors.js";
import type { Path, Problem } from "../job/parse.js";
import type { Job } from "../job/schema.js";
import type { Settings } from "../job/settings.js";
import { budgetOf } from "../job/settings.js";
import { modelsShell } from "../job/shell.js";
import { ownersChecks } from "../plan/authors.js";
import { whyAgentIsMissing } from "./agents.js";
import type { Providers } from "./resolve.js";
import { hasOwnModel } from "./roles.js";

/** Lists the problems that prevent a job's agents from running it. */
export function problemsWithAgents(job: Job, settings: Settings, providers: Providers): Problem[] {
  const agents = agentsOf(job);
  const problems: Problem[] = [];
  const refuse = (path: Path, message: string, flag?: string) => problems.push({ path, message, flag });
  for (const missing of new Set(agents.flatMap((agent) => whyAgentIsMissing(agent, providers.env) ?? [])))
    refuse(["agent"], missing);
  if (agents.length > 0 && (!modelsShell(job) || !job.tools.files))
    refuse(["tools"], "an agent brings its own shell and file tools, so those cannot be turned off");
  if (agents.some(({ login }) => login) && budgetOf(job, settings).cost !== undefined)
    refuse(
      ["budget", "cost"],
      "cannot be kept with the agent's own login, as Longhaul does not see what that spends. Limit `time` and `steps`, or use an API key",
    );
  if (agents.some(({ login }) => login) && settings.dryRun)
    refuse(["agent", "login"], "a dry run has no network, and a login needs one");
  if (hasOwnModel(job, settings, providers)) return problems;

  const needsModel = "needs a model of Longhaul's own. Set LONGHAUL_MODEL or `models.default.model`";
  if (!job.milestones && job.done_when.length === 0)
    refuse([], `The job has no check. Give one in \`done_when\`. Planning one ${needsModel}`, "--check COMMAND");
  if (job.review) refuse(["review"], needsModel);
  if (job.milestones?.some(({ expand }) => expand)) refuse(["milestones"], `\`expand\` ${needsModel}`);
  if (ownersChecks(job).some(({ judge }) => judge)) refuse([], `A \`judge\` ${needsModel}`);
  return problems;
}
