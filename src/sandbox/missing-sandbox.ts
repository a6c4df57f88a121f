import { type Env, SCRIPTED_MODEL_VARIABLE } from "../base/environment.js";
import type { Job } from "../job/schema.js";
import { shellOf } from "../job/shell.js";
import type { Shell } from "./shell.js";

const INSTALL = "sudo apt install bubblewrap (on Fedora: sudo dnf install bubblewrap)";

/**
 * Returns why the job may not run commands in this shell and what its owner can do, or undefined if it may.
 * @param doWithout Ends a sentence that tells the owner how to turn the sandbox off in the interface they are using.
 */
export function whySandboxIsNeeded(job: Job, { problem }: Shell, env: Env, doWithout: string): string | undefined {
  if (!problem) return undefined;
  const install = problem === "bubblewrap is not installed" ? `\nTo install it: ${INSTALL}` : "";
  if (job.workspace.hide?.length) return `The job hides files, which takes a sandbox, and ${problem}.${install}`;
  if (shellOf(job).sandbox === "required") return `The job requires a sandbox, and ${problem}.${install}`;
  // A scripted model runs only the commands that its author wrote.
  if (env[SCRIPTED_MODEL_VARIABLE]) return undefined;
  return `The job's commands need a sandbox, and ${problem}.${install}\nTo do without one, and let commands reach all that you can, ${doWithout}`;
}
