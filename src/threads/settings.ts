import { z } from "zod";
import { UsageError } from "../base/errors.js";
import { assertAboveSpent } from "../budget/limits.js";
import type { Spent } from "../db/spend.js";
import type { DriveOptions } from "../graph/drive.js";
import { ratesSchema } from "../job/models.js";
import { describeProblem, JobError, looseKey, parseJob, problemsOf } from "../job/parse.js";
import type { Budget, Job, JobInput } from "../job/schema.js";
import { budgetOf, type Settings, withoutCostBudget } from "../job/settings.js";
import { shellOf } from "../job/shell.js";
import { problemsWithAgents } from "../models/agent-rules.js";
import { rememberedFrom } from "../models/remembered.js";
import type { Providers } from "../models/resolve.js";
import { modelFor, modelsOf } from "../models/roles.js";
import { shownSecret } from "../models/secrets.js";

export type SettingChanges = Pick<DriveOptions, "model" | "yes" | "budget" | "price">;

/**
 * Computes the settings of a run. Throws if they would leave the thread without a usable model.
 * @param spent What the thread has spent. A new budget total may not be lower.
 */
export function settingsFor(
  job: Job,
  settings: Settings,
  services: Providers,
  changes: SettingChanges,
  spent?: Spent,
): Settings {
  const changed: Settings = {
    ...settings,
    ...(changes.model !== undefined && {
      model: changes.model,
      windows: undefined,
      outputLimits: undefined,
      withoutVision: undefined,
    }),
    yes: changes.yes ?? settings.yes,
    budget: changes.budget ? raised(job, settings.budget, changes.budget) : settings.budget,
    shares: changes.budget ? undefined : settings.shares,
    environment: rememberedFrom(services.env, settings),
  };
  if (spent) assertAboveSpent(budgetOf(job, changed), Object.keys(changes.budget ?? {}).map(looseKey), spent);
  if (changes.price) changed.prices = withPrice(job, changed, services, changes.price);
  const problems = problemsWithAgents(job, changed, services);
  if (problems.length > 0) throw new JobError(problems);
  for (const { model } of modelsOf(job, changed, services)) {
    const { keyVariable } = model;
    if (keyVariable && shellOf(job).env.includes(keyVariable)) throw new JobError([shownSecret(keyVariable)]);
  }
  return changed;
}

/** A price is stored under the name of the model that it was given for, so that it never applies to another model. */
function withPrice(job: Job, settings: Settings, services: Providers, price: NonNullable<SettingChanges["price"]>) {
  const parsed = ratesSchema.safeParse(price, { reportInput: true });
  if (!parsed.success) {
    const problems = problemsOf(parsed.error.issues, z.toJSONSchema(ratesSchema, { io: "input" })).map(describeProblem);
    throw new UsageError(`The price must look like input=3,output=15, per million tokens. ${problems.join(". ")}`);
  }
  const unlimited = withoutCostBudget(settings);
  const unpriced = modelsOf(job, unlimited, services).flatMap(({ model }) => (model.price ? [] : model));
  const priced = unpriced.length > 0 ? unpriced : [modelFor("executor", job, unlimited, services)];
  const names = priced.map(({ name }) => name);
  return { ...settings.prices, ...Object.fromEntries(names.map((name) => [name, parsed.data])) };
}

function raised(job: Job, earlier: Partial<Budget> | undefined, totals: NonNullable<JobInput["budget"]>): Budget {
  const { budget } = parseJob({ goal: job.goal, budget: { ...job.budget, ...earlier, ...totals } });
  if (budget.currency !== job.budget.currency) throw new UsageError("A thread's currency cannot be changed.");
  const removed = (["cost", "deadline"] as const).find((key) => totals[key] !== undefined && budget[key] === undefined);
  if (removed)
    throw new UsageError(`Only an amendment takes a limit away. Amend the job, and set budget.${removed} to none.`, {
      onCommandLine: `longhaul amend THREAD --budget ${removed}=none`,
    });
  if (totals.deadline && Date.parse(budget.deadline ?? "") <= Date.now()) {
    throw new UsageError(`The deadline ${budget.deadline} is in the past.`);
  }
  return budget;
}
