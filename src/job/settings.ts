import { sameJson } from "../base/text.js";
import type { Provider, Rates } from "./models.js";
import type { Budget, Job } from "./schema.js";

/** What a thread's row holds beside its job. Unlike the state, it does not go back with a rewind. */
export type Settings = Beginning & Choices & Findings;

/** Fixed when the thread is created. */
interface Beginning {
  /** From `--dry-run`. Outside actions are listed and not made. */
  dryRun?: boolean;
  /** The project whose remembered facts a fork shares, as the fork no longer has its parent's folder. */
  project?: string;
  /** A prefix for business keys, so that each trial of an evaluation has its own. */
  keyScope?: string;
  /** The thread that this one follows up, and the checkpoint at which it had ended. */
  follows?: { thread: string; checkpoint: string };
  /** What tells this thread's actions from the same ones of the thread that it follows. Its forks share it. */
  actionScope?: string;
  /** The commit whose files the work begins from, in place of the folder's. */
  startAt?: string;
  /** The milestone's checks are run before any model is called, as they may pass already. */
  checksFirst?: boolean;
  forge?: ForgeLink;
  /** For a child: what its copy must be like. */
  copy?: {
    /** The parent's ignore rules from outside its folder. */
    rules: string[];
    /** The parent has a sandbox, and so the child must have one, wherever it runs. */
    sandboxed: boolean;
    /** It can be made on any machine. */
    anywhere: boolean;
  };
  /** For a child: it is one of several with the same work, and so may only read outside its checkout. */
  isRacer?: boolean;
}

/** Set by the owner's commands, between two runs. */
interface Choices {
  /** New totals, from `resume --budget`. */
  budget?: Partial<Budget>;
  /** Set if the thread has one budget with others. Each run then works out `budget` anew. */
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
  /** The addresses that have answered this thread. A failure at any other is no outage. */
  answered?: string[];
  /** Set while a provider's failures are being waited out. */
  outage?: Outage;
  /** How often in a row an agent's usage limit has been waited for. */
  limitWaits?: number;
  /** The budgets whose 80% mark has been announced. */
  warned?: string[];
  /** Why commands first ran without a sandbox, if any have. No rewind takes that back. */
  withoutSandbox?: string;
  /** The last command that a stop cut off, by its place in the transcript, with the end of its output. */
  cutOff?: { call: string; output: string };
  /** The owner's folder, and the commit that was checked out there when the work began. */
  origin?: {
    folder: string;
    commit: string | null;
    /** The work may land while one of these is checked out. */
    branches?: string[];
  };
  /** What the owner has approved of the model's requests. It counts as part of the job. */
  granted?: Grant[];
}

export type Totals = Pick<Budget, "steps" | "tokens" | "cost" | "time">;

export interface SharedBudget {
  total: Totals;
  /** The names or ids of the threads that spend from it. The follow-ups of their pull requests do too. */
  members: string[];
  /** One run may spend this fraction of what is left: 4 means a quarter. */
  ways: number;
}

/** What a thread has to do with an issue or a pull request. */
export interface ForgeLink {
  /** As `owner/name`. */
  repository: string;
  /** `lastComment` is the id of the last one that was there before the thread. */
  issue?: { number: number; title: string; lastComment: number };
  /** The branch that its pull request is to be merged into. Without one, none is opened unless the owner asks. */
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

/**
 * `budget.outage` on the command line, the server and the workers, where no program is waiting for a call to return.
 */
export const DEFAULT_OUTAGE = "6h";

export const settingsOf = (row: { settings: string }): Settings => JSON.parse(row.settings);

/** The job's budget, with the totals that were raised since it started. */
export const budgetOf = (job: Job, settings: Settings): Budget => ({ ...job.budget, ...settings.budget });

/** For resolving a model whose price need not be known. */
export const withoutCostBudget = (settings: Settings): Settings => ({
  ...settings,
  budget: { ...settings.budget, cost: undefined },
});

/** The thread's budget is not all that is left, so running out of it is no news for the owner. */
export const isOnlyAPart = (shares: SharedBudget | undefined): boolean => (shares?.ways ?? 1) > 1;

export const withNewGrants = ({ granted = [] }: Findings, more: Grant[]): Grant[] => [
  ...granted,
  ...more.filter((grant) => !granted.some((known) => sameJson(known, grant))),
];

/** What a family has learned of its models, and been granted. A child takes it from its parent, and hands back what it adds. */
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

/** A child's own settings, under all that its parent's owner has chosen. */
export function settingsForChild(own: Settings, parent: Settings): Settings {
  const { budget, model, prices, yes, dryRun, environment, host, project, keyScope, actionScope } = parent;
  const chosen = { budget, model, prices, yes, dryRun, environment, host, project, keyScope, actionScope };
  return withLearned({ ...own, ...chosen }, parent);
}
