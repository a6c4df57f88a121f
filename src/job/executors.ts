import type { ModelConfig } from "./models.js";
import type { Path } from "./parse.js";
import type { Job } from "./schema.js";

/* The models that a job names, and the job as each racer or stronger model gets it. */

/** The racers with a model of their own and the models to escalate to, each with its place in the job. */
export function otherExecutors({ models, race, milestones = [] }: Job): { path: Path; config: ModelConfig }[] {
  const listed = (path: Path, list: Job["race"]) =>
    Array.isArray(list) ? list.map((config, index) => ({ path: [...path, index], config })) : [];
  return [
    ...listed(["models", "escalate"], models.escalate),
    ...listed(["race"], race),
    ...milestones.flatMap((milestone, index) => listed(["milestones", index, "race"], milestone.race)),
  ];
}

/** All the settings of a model that the job holds. */
export function modelConfigsOf(job: Job): { path: Path; config: ModelConfig }[] {
  const { escalate: _listedBelow, ...roles } = job.models;
  const ofRoles = Object.entries(roles).flatMap(([role, config]) => (config ? { path: ["models", role], config } : []));
  return [...ofRoles, ...otherExecutors(job)];
}

export const withExecutor = (job: Job, executor: ModelConfig | undefined): Job =>
  executor ? { ...job, models: { ...job.models, executor } } : job;
