import { basename } from "node:path";
import type { AgentConfig } from "./agent.js";
import type { ExecutorConfig, ModelConfig } from "./models.js";
import type { Path } from "./parse.js";
import type { Job } from "./schema.js";

/* The models that a job names, and the job as each racer or stronger model gets it. */

/** Lists the racers that have their own model and the models to escalate to, each with its path in the job. */
export function otherExecutors({ models, race, milestones = [] }: Job): { path: Path; config: ExecutorConfig }[] {
  const listed = (path: Path, list: Job["race"]) =>
    Array.isArray(list) ? list.map((config, index) => ({ path: [...path, index], config })) : [];
  return [
    ...listed(["models", "escalate"], models.escalate),
    ...listed(["race"], race),
    ...milestones.flatMap((milestone, index) => listed(["milestones", index, "race"], milestone.race)),
  ];
}

/** Lists every model configuration in the job. */
export function modelConfigsOf(job: Job): { path: Path; config: ModelConfig }[] {
  const { escalate: _listedBelow, ...roles } = job.models;
  const ofRoles = Object.entries(roles).flatMap(([role, config]) => (config ? { path: ["models", role], config } : []));
  return [...ofRoles, ...otherExecutors(job)];
}

/** Applies an executor's settings to the job. A model alone keeps the job's agent, and an agent alone its model. */
export function withExecutor(job: Job, config: ExecutorConfig | undefined): Job {
  if (!config) return job;
  const { agent = agentOf(job), ...executor } = config;
  const models = Object.keys(executor).length > 0 ? { ...job.models, executor } : job.models;
  // `--agent-login` also applies to the agents that race.
  return { ...job, models, agent: agent && { ...agent, login: agent.login ?? job.agent?.login } };
}

/** The agent that does the job's work, if any. If all racers are agents, the first one continues after the race. */
export function agentOf({ agent, race }: Job): AgentConfig | undefined {
  return agent ?? (Array.isArray(race) && race.every((racer) => racer.agent) ? race[0]?.agent : undefined);
}

/** The job as each of its executors gets it, with the default executor first. */
export const jobsOfExecutors = (job: Job): Job[] => [
  job,
  ...otherExecutors(job).map(({ config }) => withExecutor(job, config)),
];

export const agentsOf = (job: Job): AgentConfig[] => jobsOfExecutors(job).flatMap((each) => agentOf(each) ?? []);

export const nameOfExecutor = ({ agent, model }: ExecutorConfig = {}): string | undefined =>
  [agent && nameOfAgent(agent), model].filter(Boolean).join(" with ") || undefined;

export const nameOfAgent = ({ name, command = [] }: AgentConfig): string => name ?? basename(command.at(0) ?? "");

/** The caveat that the plan, the terminal and the report show if an agent uses its own login. Otherwise undefined. */
export function weakerWithLogin(job: Job): string | undefined {
  if (!agentsOf(job).some(({ login }) => login)) return undefined;
  return "The agent uses your own login, so some promises are weaker. Its cost and tokens are not counted, and only time and steps limit it. Longhaul cannot redact what it sends to its provider, so secret files are kept from it. Its commands can reach its provider, and can read and change its login and settings.";
}
