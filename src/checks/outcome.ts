import type { Shell } from "../workspace/shell.js";

export interface Outcome {
  pass: boolean;
  /** Why it failed, cause first. */
  evidence: string;
}

export const PASSED: Outcome = { pass: true, evidence: "" };
export const failed = (evidence: string): Outcome => ({ pass: false, evidence });

export interface CheckContext {
  shell: Shell;
  /** Confines a path to the workspace. */
  resolve(path: string): Promise<{ absolute: string }>;
  signal?: AbortSignal;
}
