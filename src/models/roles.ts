import type { Env } from "../base/environment.js";
import type { AgentConfig } from "../job/agent.js";
import { nameOfAgent } from "../job/agent.js";
import { agentOf, jobsOfExecutors } from "../job/executors.js";
import { PROVIDER_NAMES } from "../job/models.js";
import { JobError } from "../job/parse.js";
import type { Job } from "../job/schema.js";
import type { Settings } from "../job/settings.js";
import { presetOf } from "./agents.js";
import { statedProvider } from "./endpoint.js";
import { PROVIDERS, vendorOf } from "./providers.js";
import { withRemembered } from "./remembered.js";
import type { Model, Providers, Role } from "./resolve.js";
import { resolveModel, rolesOf } from "./resolve.js";

/* Which model each role gets, in a job whose executor may be another agent. */

/** False for a job that names only an agent. It then has no planner, summarizer or judge. */
export function hasOwnModel(job: Job, settings: Settings, { env, models }: Providers): boolean {
  const named =
    job.models.planner?.model ??
    settings.model ??
    job.models.default?.model ??
    withRemembered(env, settings).LONGHAUL_MODEL;
  return !agentOf(job) || Boolean(named?.trim() || models?.planner || models?.default);
}

export function modelFor(role: Role, job: Job, settings: Settings, providers: Providers, requested?: string): Model {
  const agent = agentOf(job);
  const isAgents =
    role === "executor" || role === "delegate" || (role !== "embeddings" && !hasOwnModel(job, settings, providers));
  return agent && isAgents
    ? agentsModel(agent, job, settings, providers.env, requested)
    : resolveModel(role, job, settings, providers);
}

/** Each model that the job may call, with what it is for. Throws if one cannot be used. */
export function modelsOf(job: Job, settings: Settings, providers: Providers): { role: Role; model: Model }[] {
  const isUsed = (role: Role) => role === "executor" || role === "embeddings" || hasOwnModel(job, settings, providers);
  return [
    ...rolesOf(job)
      .filter(isUsed)
      .map((role) => ({ role, model: modelFor(role, job, settings, providers) })),
    ...jobsOfExecutors(job)
      .slice(1)
      .map((other) => ({
        role: "executor" as const,
        model: modelFor("executor", other, settings, { env: providers.env }),
      })),
  ];
}

/**
 * The executor's model, if the agent speaks its protocol. Otherwise it is the agent's own provider at its usual address,
 * and has the agent's name until a request names a model.
 * @param requested The model that a request names. It is priced as the job's model is only if nothing better is known.
 */
function agentsModel(agent: AgentConfig, job: Job, settings: Settings, given: Env, requested?: string): Model {
  const env = withRemembered(given, settings);
  const speaks = presetOf(agent)?.provider;
  const config = { ...job.models.default, ...job.models.executor };
  const named = (job.models.executor?.model ?? settings.model ?? config.model ?? env.LONGHAUL_MODEL)?.trim();
  const unlimited = { ...settings, model: undefined, budget: { ...settings.budget, cost: undefined } };
  const own = named ? resolveModel("executor", job, { ...unlimited, model: settings.model }, { env }) : undefined;
  const stated = own?.provider ?? statedProvider(config);
  const fits = !speaks || !stated || vendorOf(speaks) === vendorOf(stated === "ollama" ? "openai" : stated);
  if (agent.name === "opencode" && !named && !agent.login)
    throw new JobError([
      {
        path: ["agent"],
        message: "opencode has no model of its own. Set LONGHAUL_MODEL or `models.default.model`",
        flag: "--model NAME",
      },
    ]);

  const withKey = PROVIDER_NAMES.find((provider) => PROVIDERS[provider].keyVariables.some((name) => env[name]));
  const provider = (fits ? stated : undefined) ?? speaks ?? withKey ?? "openai";
  const model = (fits && own?.name) || nameOfAgent(agent);
  const place = fits && own ? { base_url: own.baseUrl + own.query, api_key_env: own.keyVariable } : {};
  const base = {
    ...(fits && config),
    ...place,
    provider,
    model,
    ...(settings.prices?.[model] && { price: settings.prices[model] }),
  };
  const models = { default: base, ...(requested !== undefined && { executor: { provider, model: requested } }) };
  const isPriced = requested !== undefined || (fits && own && !agent.login);
  const resolved = resolveModel(
    "executor",
    { ...job, models },
    isPriced ? { ...settings, model: undefined } : unlimited,
    { env },
  );
  const needsKey = !agent.login && (fits && own ? own.needsKey : resolved.needsKey);
  return {
    ...resolved,
    needsKey,
    agent: { ...agent, choosesModel: !(fits && own) },
    ...(agent.login && { price: undefined }),
  };
}

export function describeModel({ name, baseUrl, agent }: Model): string {
  if (!agent) return `${name} at ${baseUrl}`;
  if (agent.login) return `${nameOfAgent(agent)} with its own login`;
  return `${nameOfAgent(agent)} with ${agent.choosesModel ? "its own choice of model" : name} at ${baseUrl}`;
}
