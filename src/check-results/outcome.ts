import type { Check } from "../job/checks.js";
import type { Score } from "../plan/score.js";
import type { Shell } from "../sandbox/shell.js";
import type { TestResult } from "./junit.js";
import type { Counts } from "./runners.js";
import type { KnownTests, TestSummary } from "./test-results.js";

export interface CheckOutcome {
  pass: boolean;
  /** Why the check failed, cause first, or what shows that it passed. */
  evidence: string;
}

/** The result of one of Longhaul's own checks. The extra fields apply only to checks that run a command. */
export interface CheckResult extends CheckOutcome {
  /** Kept only for a failure, because a `for_each` may have thousands of checks that pass. */
  output?: string;
  counts?: Counts;
  timedOut?: boolean;
  /** The program that the shell could not find. */
  missingProgram?: string;
  tests?: { results: TestResult[]; summary: TestSummary };
}

export interface Evaluated extends CheckResult {
  check: Check;
  /** What a model may be told of a failure. */
  forModel: string;
  /** The check failed, and then passed on the same files. */
  isFlaky?: boolean;
}

export const PASSED: CheckOutcome = { pass: true, evidence: "" };
export const failed = (evidence: string): CheckOutcome => ({ pass: false, evidence });

/** A check that the host program supplies. */
export interface CustomCheck {
  name: string;
  /** Throws if the arguments do not fit. */
  accept(args: unknown): void;
  run(args: unknown, context: { workspace: string; signal: AbortSignal | undefined }): Promise<CheckOutcome>;
}

export interface CheckContext {
  custom?: readonly CustomCheck[];
  shell: Shell;
  /** Calls a read-only outside tool. Undefined if there is none of that name. */
  call?(name: string, args: Record<string, unknown>): Promise<{ ok: boolean; text: string }> | undefined;
  /** Confines a path to the workspace. */
  resolve(path: string): Promise<{ absolute: string }>;
  /** Returns the tests from a check's earlier reports, or undefined if the check has never produced a report. */
  knownTests?(check: Check): Promise<KnownTests | undefined>;
  signal?: AbortSignal;
}

/** Why an attempt at a milestone has failed. */
export interface Failure {
  /** One line. */
  cause: string;
  evidence?: string;
  /** The checks that failed. Unset if the work was not judged on its merits, as when it tampered with a check. */
  checks?: Check[];
  /** How far the work has got. It is missing where that is not known, or the work has tampered with its checks. */
  score?: Score;
  /** The model has given up, so trying again is pointless. */
  hopeless?: boolean;
  /** The model kept repeating itself. */
  looped?: boolean;
  /** The work was said to be done, and a check showed that it was not. */
  falseClaim?: boolean;
}
