import { existsSync } from "node:fs";
import { mkdir, realpath } from "node:fs/promises";
import { join } from "node:path";
import { childEnv, type Env } from "../base/environment.js";
import { digest, oneLine } from "../base/text.js";
import type { ShellConfig } from "../job/schema.js";
import { durationMs } from "../job/units.js";
import { explain } from "./explain.js";
import type { Masks } from "./masks.js";
import { type Finished, runInProcessGroup } from "./process.js";
import { bubblewrap, policyFor, type SandboxPolicy, type Surroundings, seatbelt } from "./sandbox.js";

const INTERPRETER = existsSync("/bin/bash") ? "/bin/bash" : "/bin/sh";
const MAC = process.platform === "darwin";
const sandboxCommand = MAC ? seatbelt : bubblewrap;

export interface CommandOptions {
  timeout?: string;
  network?: boolean;
  signal?: AbortSignal;
}

/** Runs every command of a job: the model's, the checks and `setup`. */
export interface Shell {
  sandbox: "bubblewrap" | "sandbox-exec" | undefined;
  /** Why there is no sandbox, although the job wants one. */
  problem: string | undefined;
  /** Whether putting the files back undoes all that a command can do. */
  confined: boolean;
  timeout: string;
  /** What the sandbox did to a command, if it shows, and which setting would change that. */
  explain(command: string, finished: Finished): string[];
  run(command: string, options?: CommandOptions): Promise<Finished>;
  /** The folder in which commands keep their caches. */
  cache: string;
  hidesFiles: boolean;
  /** The same shell on a throwaway copy of the workspace, and perhaps of the cache. No file is hidden there. */
  inCopy(folder: string, cache?: string): Shell;
}

/** Tries the sandbox once, as an installed one may still be forbidden, for instance inside a container. */
export async function openShell(
  config: ShellConfig,
  folder: string,
  home: string,
  env: Env,
  { readOnly = [], around, masks }: { readOnly?: string[]; around?: Surroundings; masks?(): Masks | undefined } = {},
): Promise<Shell> {
  // One cache per folder: what a command plants there cannot reach the jobs of other projects.
  const cacheName = join("cache", digest(folder).slice(0, 16));
  await mkdir(join(home, cacheName), { recursive: true, mode: 0o700 });
  const data = await realpath(home);
  const cache = join(data, cacheName);
  const policy = { ...policyFor(folder, data, cache, env, around), readOnly };
  const variablesFor = (caches: string) => ({
    TERM: "dumb",
    XDG_CACHE_HOME: caches,
    npm_config_cache: join(caches, "npm"),
    npm_config_update_notifier: "false",
    ...(MAC && { TMPDIR: caches }),
    ...childEnv(env, config.env),
  });

  const run = (sandboxed: boolean, command: string, options: CommandOptions = {}, copy?: SandboxPolicy["copy"]) => {
    const now = { ...policy, copy, masks: copy ? undefined : masks?.() };
    const wrapper = sandboxed ? sandboxCommand(now, options.network ?? config.network) : [];
    return runInProcessGroup([...wrapper, INTERPRETER, "-c", "--", command], {
      cwd: copy?.folder ?? folder,
      folder,
      // Bubblewrap shows a copy of the cache in the cache's place.
      env: variablesFor((MAC && copy?.cache) || cache),
      timeoutMs: durationMs(options.timeout ?? config.timeout),
      signal: options.signal,
    });
  };

  const trial = config.sandbox === "off" ? undefined : await run(true, "true", { timeout: "20s" });
  const sandboxed = trial?.exitCode === 0;
  const name = MAC ? "sandbox-exec" : "bubblewrap";
  const cause = trial?.exitCode === 127 ? "is not installed" : `cannot start: ${oneLine(trial?.output ?? "", 200)}`;
  const shellOn = (copy?: SandboxPolicy["copy"]): Shell => ({
    sandbox: sandboxed ? name : undefined,
    problem: trial && !sandboxed ? `${name} ${cause}` : undefined,
    confined: sandboxed && !config.network,
    timeout: config.timeout,
    explain: (command, finished) => explain(command, finished, sandboxed ? policy : undefined, config.network),
    run: (command, options) => run(sandboxed, command, options, copy),
    cache,
    hidesFiles: policy.history !== undefined,
    inCopy: (copied, copiedCache) => shellOn({ folder: copied, cache: copiedCache }),
  });
  return shellOn();
}

export function describeSandbox(shell: Shell): string {
  if (shell.sandbox) return `${shell.sandbox}, network ${shell.confined ? "off" : "on"}`;
  return `none (${shell.problem ?? "turned off"}). Commands can reach all that you can`;
}
