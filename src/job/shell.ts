import type { Job, ShellConfig } from "./schema.js";

export const DEFAULT_SHELL: ShellConfig = { timeout: "10m", network: false, sandbox: "auto", env: [] };

/** How commands run. Checks and `setup` are commands too, even where the model has no shell. */
export const shellOf = (job: Job): ShellConfig => job.tools.shell || DEFAULT_SHELL;

/** The settings of the model's own shell, if it has one. */
export const modelsShell = ({ tools: { shell } }: Job): ShellConfig | false => shell && !shell.checks_only && shell;

/** The job's `tools.shell` with this sandbox. A model that had no shell still has none. */
export function withSandbox(job: Job, sandbox: ShellConfig["sandbox"]): Job["tools"]["shell"] {
  if (shellOf(job).sandbox === sandbox) return job.tools.shell;
  return { ...shellOf(job), sandbox, ...(!job.tools.shell && { checks_only: true }) };
}
