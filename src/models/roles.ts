import type { Env } from "../base/environment.js";
import type { AgentConfig } from "../job/agent.js";
import { agentOf, jobsOfExecutors, nameOfAgent } from "../job/executors.js";
import { PROVIDER_NAMES } from "../job/models.js";
import { JobError } from "../job/parse.js";
import type { Job } from "../job/schema.js";
import type { Settings } from "../job/settings.js";
import { withoutCostBudget } from "../job/settings.js";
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
 * Resolves the model that an agent calls. That is the executor's model, if the agent speaks its protocol. Otherwise it
 * is the agent's own provider at its usual address, under the agent's name until a request names a model.
 * @param requested The model that a request names. It gets the price of the job's model only if none other is known.
 */
function agentsModel(agent: AgentConfig, job: Job, settings: Settings, given: Env, requested?: string): Model {
  const env = withRemembered(given, settings);
  const named = namedExecutor(job, settings, env);
  if (agent.name === "opencode" && !named && !agent.login)
    throw new JobError([
      {
        path: ["agent"],
        message: "opencode has no model of its own. Set LONGHAUL_MODEL or `models.default.model`",
        flag: "--model NAME",
      },
    ]);
  const { config, usable } = configForAgent(agent, job, named, env);
  const price = settings.prices?.[config.model];
  const models = {
    default: { ...config, ...(price && { price }) },
    ...(requested !== undefined && { executor: { provider: config.provider, model: requested } }),
  };
  // A cost budget needs a price only once it is known which model the agent calls with a key.
  const needsPrice = requested !== undefined || (usable && !agent.login);
  const choices = { ...(needsPrice ? settings : withoutCostBudget(settings)), model: undefined };
  const resolved = resolveModel("executor", { ...job, models }, choices, { env });
  return {
    ...resolved,
    needsKey: !agent.login && (usable ?? resolved).needsKey,
    agent: { ...agent, choosesModel: !usable },
    ...(agent.login && { price: undefined }),
  };
}

/** The executor's model, if the job, a flag or the environment names one. */
function namedExecutor(job: Job, settings: Settings, env: Env): Model | undefined {
  const name = job.models.executor?.model ?? settings.model ?? job.models.default?.model ?? env.LONGHAUL_MODEL;
  return name?.trim() ? resolveModel("executor", job, withoutCostBudget(settings), { env }) : undefined;
}

/** Where the agent's requests go. `usable` is the named model, if the agent speaks its protocol. */
function configForAgent(agent: AgentConfig, job: Job, named: Model | undefined, env: Env) {
  const written = { ...job.models.default, ...job.models.executor };
  const stated = named?.provider ?? statedProvider(written);
  const speaks = presetOf(agent)?.provider;
  if (speaks && stated && vendorOf(speaks) !== vendorOf(stated === "ollama" ? "openai" : stated))
    return { config: { provider: speaks, model: nameOfAgent(agent) } };
  if (named) {
    const address = { base_url: named.baseUrl + named.query, api_key_env: named.keyVariable };
    return { config: { ...written, ...address, provider: named.provider, model: named.name }, usable: named };
  }
  const withKey = PROVIDER_NAMES.find((provider) => PROVIDERS[provider].keyVariables.some((name) => env[name]));
  return { config: { ...written, provider: stated ?? speaks ?? withKey ?? "openai", model: nameOfAgent(agent) } };
}

export function describeModel({ name, baseUrl, agent }: Model): string {
  if (!agent) return `${name} at ${baseUrl}`;
  if (agent.login) return `${nameOfAgent(agent)} with its own login`;
  return `${nameOfAgent(agent)} with ${agent.choosesModel ? "its own choice of model" : name} at ${baseUrl}`;
}
