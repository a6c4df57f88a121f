import { sameJson } from "../base/text.js";
import type { Provider, Rates } from "./models.js";
import type { Budget, Job } from "./schema.js";

/** What a thread's row holds beside its job. Unlike the state, it does not go back with a rewind. */
export type Settings = Beginning & Choices & Findings;

/** Fixed when the thread is created. */
interface Beginning {
  /** From `--dry-run`. Outside actions are listed and not made. */
  dryRun?: boolean;
  /** The project whose remembered facts a fork shares. It is stored because a fork lacks its parent's folder. */
  project?: string;
  /** A prefix for business keys, so that each trial of an evaluation has its own. */
  keyScope?: string;
  /** The thread that this one follows up, and the checkpoint at which it had ended. */
  follows?: { thread: string; checkpoint: string };
  /** Distinguishes this thread's actions from identical actions of its predecessor. Forks share the scope. */
  actionScope?: string;
  /** The commit whose files the work begins from, in place of the folder's. */
  startAt?: string;
  /** The milestone's checks are run before any model is called, as they may pass already. */
  checksFirst?: boolean;
  forge?: ForgeLink;
  /** For a child: the requirements for its checkout. */
  copy?: {
    /** The parent's ignore rules from outside its folder. */
    rules: string[];
    /** The parent has a sandbox, and so the child must have one, wherever it runs. */
    sandboxed: boolean;
    /** Whether the checkout can be made on any machine. */
    anywhere: boolean;
  };
  /** For a child: whether it races others on the same work, and so may only read outside its checkout. */
  isRacer?: boolean;
}

/** Set by the owner's commands, between two runs. */
interface Choices {
  /** New totals, from `resume --budget`. */
  budget?: Partial<Budget>;
  /** Set if the thread shares one budget with other threads. Each run then recomputes `budget`. */
  shares?: SharedBudget;
  /** From `--model`. Replaces the default model. */
  model?: string;
  /** From `--price`, by model. */
  prices?: Record<string, Rates>;
  /** From `--yes`. Plans and milestones are approved without asking. */
  yes?: boolean;
  /** The model variables of the last run, for a resume from a shell that lacks them. `baseUrl` is OpenAI's. */
  environment?: { model?: string; baseUrl?: string; addresses?: Partial<Record<Provider, string>> };
  /**
   * The machine of the last `run` or `resume` outside a worker. When it is set, workers use the model in `environment`.
   */
  host?: string;
  /** The id of what was waiting when the job was last amended, if the amendment is the owner's reply to it. */
  answeredByAmendment?: string;
}

/** What runs have found out, or have been allowed. A node may change only these. */
export interface Findings {
  /** Context windows that providers turned out to have, by model. */
  windows?: Record<string, number>;
  /** By model: the output limit that its reasoning has needed, and the highest that its provider takes. */
  outputLimits?: Record<string, { raisedTo?: number; cap?: number }>;
  /** The models that have refused a picture. */
  withoutVision?: string[];
  /** The addresses that have answered this thread. A failure at any other address does not count as an outage. */
  answered?: string[];
  /** Set while a provider's failures are being waited out. */
  outage?: Outage;
  /** How often in a row an agent's usage limit has been waited for. */
  limitWaits?: number;
  /** The budgets whose 80% mark has been announced. */
  warned?: string[];
  /** The reason why commands first ran without a sandbox, if any did. A rewind does not clear it. */
  withoutSandbox?: string;
  /** The last command that a stop cut off, by its position in the transcript, with the end of its output. */
  cutOff?: { call: string; output: string };
  /** The owner's folder, and the commit that was checked out there when the work began. */
  origin?: {
    folder: string;
    commit: string | null;
    /** The work may land while one of these is checked out. */
    branches?: string[];
  };
  /** The model's access requests that the owner has approved. They count as part of the job. */
  granted?: Grant[];
}

export type Totals = Pick<Budget, "steps" | "tokens" | "cost" | "time">;

export interface SharedBudget {
  total: Totals;
  /** The names or ids of the threads that share the budget. The follow-ups of their pull requests share it too. */
  members: string[];
  /** One run may spend this fraction of what is left: 4 means a quarter. */
  ways: number;
}

/** A thread's link to an issue or a pull request. */
export interface ForgeLink {
  /** As `owner/name`. */
  repository: string;
  /** `lastComment` is the id of the last comment that existed before the thread began. */
  issue?: { number: number; title: string; lastComment: number };
  /** The branch that the pull request targets. Without it, no pull request is opened unless the owner asks. */
  base?: string;
  /** For a follow-up: the thread that opened the pull request, and the reviews, runs or base that it answers. */
  followUp?: { of: string; branch: string; answers: string[]; parents: string[] };
}

/** A host or socket to reach, an absolute path to read, or a protected file to change. */
export type Grant = { host: string } | { path: string } | { file: string };

export interface Outage {
  since: string;
  next_try: string;
  /** The model, its address and the last failure. */
  problem: string;
}

/** The default `budget.outage` for the CLI, the server and workers, where no program waits for a call to return. */
export const DEFAULT_OUTAGE = "6h";

export const settingsOf = (row: { settings: string }): Settings => JSON.parse(row.settings);

/** The job's budget, with the totals that were raised since it started. */
export const budgetOf = (job: Job, settings: Settings): Budget => ({ ...job.budget, ...settings.budget });

/** Drops the cost budget, so that a model can be resolved without a known price. */
export const withoutCostBudget = (settings: Settings): Settings => ({
  ...settings,
  budget: { ...settings.budget, cost: undefined },
});

/** Whether the thread has only a share of the remaining budget. If so, running out is not reported to the owner. */
export const isOnlyAPart = (shares: SharedBudget | undefined): boolean => (shares?.ways ?? 1) > 1;

export const withNewGrants = ({ granted = [] }: Findings, more: Grant[]): Grant[] => [
  ...granted,
  ...more.filter((grant) => !granted.some((known) => sameJson(known, grant))),
];

/** Merges in another thread's model findings and grants. A child takes its parent's, and hands back what it adds. */
export function withLearned<Own extends Findings>(settings: Own, other: Findings): Own {
  const union = (a: string[] | undefined, b: string[] | undefined) => (b ? [...new Set([...(a ?? []), ...b])] : a);
  return {
    ...settings,
    windows: other.windows ? { ...settings.windows, ...other.windows } : settings.windows,
    outputLimits: other.outputLimits ? { ...settings.outputLimits, ...other.outputLimits } : settings.outputLimits,
    withoutVision: union(settings.withoutVision, other.withoutVision),
    answered: union(settings.answered, other.answered),
    granted: other.granted ? withNewGrants(settings, other.granted) : settings.granted,
  };
}

/** Returns a child's own settings, overridden by everything that the owner has chosen for its parent. */
export function settingsForChild(own: Settings, parent: Settings): Settings {
  const { budget, model, prices, yes, dryRun, environment, host, project, keyScope, actionScope } = parent;
  const chosen = { budget, model, prices, yes, dryRun, environment, host, project, keyScope, actionScope };
  return withLearned({ ...own, ...chosen }, parent);
}
