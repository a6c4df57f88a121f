import { UsageError } from "../base/errors.js";
import type { Run } from "../engine/run.js";
import { parseJob } from "../job/parse.js";
import type { Budget, Job, JobInput } from "../job/schema.js";
import type { Settings } from "../job/settings.js";
import { resolveModel, rolesOf } from "../models/resolve.js";

type Changes = Pick<Settings, "model" | "yes"> & Pick<JobInput, "budget">;

/** The settings of a run, refused before they are saved if they leave the thread without a usable model. */
export function settingsFor(
  { job, settings, services }: Pick<Run, "job" | "settings" | "services">,
  changes: Changes,
): Settings {
  const { env } = services;
  const changed: Settings = {
    ...settings,
    model: changes.model ?? settings.model,
    yes: changes.yes ?? settings.yes,
    budget: changes.budget ? raised(job, settings.budget, changes.budget) : settings.budget,
    environment: {
      model: env.LONGHAUL_MODEL || settings.environment?.model,
      baseUrl: env.OPENAI_BASE_URL || settings.environment?.baseUrl,
    },
  };
  for (const role of rolesOf(job)) resolveModel(role, job, changed, services);
  return changed;
}

function raised(job: Job, earlier: Partial<Budget> | undefined, totals: NonNullable<JobInput["budget"]>): Budget {
  const { budget } = parseJob({ goal: job.goal, budget: { ...job.budget, ...earlier, ...totals } });
  if (budget.currency !== job.budget.currency) throw new UsageError("A thread's currency cannot be changed.");
  if (totals.deadline && Date.parse(budget.deadline ?? "") <= Date.now()) {
    throw new UsageError(`The deadline ${budget.deadline} is in the past.`);
  }
  return budget;
}
