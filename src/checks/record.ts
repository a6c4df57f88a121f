import { digest } from "../base/text.js";
import type { Counts } from "../check-results/runners.js";
import type { TestSummary } from "../check-results/test-results.js";
import type { Check } from "../job/checks.js";
import { checkKey } from "../plan/plan.js";
import type { Suppression } from "./suppressions.js";

/** What a thread knows about its checks, beyond the plan. It is part of state, so all of it is bounded. */
export interface Checking {
  /** How the checks that may decide the job fared before the work, by `idOf`. */
  trials: Record<string, Trial>;
  /** For each check with a report: the stored row with its known tests, by `idOf`. */
  known: Record<string, number>;
  /** The reports of the latest verification. */
  tests: TestSummary[];
  /** The ignored runner configuration that was there before the work. Undefined until the first milestone begins. */
  ignoredConfiguration?: string[];
  /** What the model's calls changed in dependency folders, and what was done about those changes. */
  dependencies?: { paths: string; fate: "undone" | "rebuilt" | "left" };
  /** The key of the finding that the work was last sent back for. */
  disputed?: string;
  audit?: Audit;
  /** Set once the owner's checks have had their first run, or the owner has been asked about that. */
  firstRun?: "asked" | "done";
  /**
   * Whether any check has failed before the work that it was to check. Undefined if the thread began without noting
   * that.
   */
  sawFailure?: boolean;
  /** The suppressions that the work had added when it was last concluded. */
  suppressions?: Suppression[];
}

export interface Trial {
  passed: boolean;
  /** The files that the check's failure named. */
  named: string[];
  /** A digest of the check's output, without the numbers. */
  shape: string;
  /** The snapshot on which the check ran. */
  snapshot?: string;
  /** What a model may be told of the failure. Only the first few checks keep this. */
  evidence?: string;
  counts?: Counts;
}

/** What was found when the passing checks were themselves tested. */
export interface Audit {
  snapshot: string;
  checks: Audited[];
  /** The changed files that are tests or test configuration, and are not protected. */
  unprotected: string[];
}

export interface Audited {
  id: string;
  /** `approved` means that the audit objected, and that the owner accepted the change. */
  control: "noticed" | "only loaded" | "unnoticed" | "nothing to spoil" | "approved";
  /** The test counts that the runner reported when the check passed. */
  counts?: Counts;
  originals: "unchanged" | "passed" | "untestable" | "approved";
}

export const NOTHING_CHECKED: Checking = { trials: {}, known: {}, tests: [] };

export const idOf = (check: Check): string => digest(checkKey(check)).slice(0, 16);

export const shapeOf = (output: string): string => digest(output.replace(/[\d.]+/g, "")).slice(0, 16);

export const anyFailedBefore = ({ trials }: Checking, checks: Check[]): boolean =>
  checks.some((check) => trials[idOf(check)]?.passed === false);
