import { mkdir, realpath } from "node:fs/promises";
import { join } from "node:path";
import type { Env } from "../base/environment.js";
import { digest, listSome, oneLine } from "../base/text.js";
import type { ShellConfig } from "../job/schema.js";
import { durationMs } from "../job/units.js";
import { explain } from "./explain.js";
import { type Launch, MAC, runAlone } from "./launcher.js";
import type { Finished } from "./process.js";
import type { SandboxPolicy } from "./sandbox.js";
import { policyFor, type Surroundings } from "./sandbox.js";
import { Session } from "./session.js";

const SANDBOX = MAC ? "sandbox-exec" : "bubblewrap";

/** How bubblewrap fails where AppArmor forbids it a user namespace. */
const APPARMOR = /setting up uid map: Permission denied|Failed RTM_NEWADDR: Operation not permitted/;
const APPARMOR_FIX =
  "AppArmor probably forbids it, as on Ubuntu 24.04. Give it a profile with: " +
  "echo 'abi <abi/4.0>, profile bwrap /usr/bin/bwrap flags=(unconfined) { userns, }' | sudo tee /etc/apparmor.d/bwrap && sudo apparmor_parser -r /etc/apparmor.d/bwrap";

export interface CommandOptions {
  timeout?: string;
  /** Opens the whole network for this command. */
  network?: true;
  signal?: AbortSignal;
}

/** Runs every command of a job: the model's, the checks and `setup`. */
export interface Shell {
  sandbox: typeof SANDBOX | undefined;
  /** Why there is no sandbox, although the job wants one. */
  problem: string | undefined;
  network: ShellConfig["network"];
  /** Whether putting the files back undoes all that a command can do. */
  confined: boolean;
  timeout: string;
  /** Runs the model's commands. Whoever uses it must close it. */
  session: Session;
  /** What the sandbox did to a command, if it shows, and which setting would change that. */
  explain(command: string, finished: Finished): string[];
  /** Runs a check or `setup`, in a sandbox of its own. What it leaves running ends with it. */
  run(command: string, options?: CommandOptions): Promise<Finished>;
  /** The folder in which commands keep their caches. */
  cache: string;
  /** The same shell in a scratch checkout, which commands see in this one's place. */
  inScratch(scratch: Pick<SandboxPolicy, "folder" | "layers" | "cacheCopy">, showsHidden: boolean): Shell;
}

interface ShellOptions {
  readOnly?: string[];
  around?: Surroundings;
  masks?: Launch["masks"];
  /** The folder whose cache to use, if not this one's. */
  cacheOf?: string;
}

/** Tries the sandbox once, as an installed one may still be forbidden, for instance inside a container. */
export async function openShell(
  config: ShellConfig,
  folder: string,
  home: string,
  env: Env,
  { readOnly = [], around, masks, cacheOf = folder }: ShellOptions = {},
): Promise<Shell> {
  // One cache per folder: what a command plants there cannot reach the jobs of other projects.
  const cacheName = join("cache", digest(cacheOf).slice(0, 16));
  await mkdir(join(home, cacheName), { recursive: true, mode: 0o700 });
  const data = await realpath(home);
  const policy = { ...policyFor(folder, data, join(data, cacheName), env, around), readOnly };
  const launch = { config, env, policy, masks, label: folder, sandboxed: config.sandbox !== "off" };
  const problem = launch.sandboxed
    ? await problemWith({ ...launch, policy: { ...policy, layers: undefined } })
    : undefined;
  return shellFor({ ...launch, sandboxed: launch.sandboxed && !problem }, problem);
}

async function problemWith(launch: Launch): Promise<string | undefined> {
  const { exitCode, output } = await runAlone(withNetwork(launch, launch.config.network === true), "true", 20_000);
  if (exitCode === 0) return undefined;
  if (exitCode === 127) return `${SANDBOX} is not installed`;
  return `${SANDBOX} cannot start: ${oneLine(output, 200)}${APPARMOR.test(output) ? `. ${APPARMOR_FIX}` : ""}`;
}

const withNetwork = (launch: Launch, network: boolean): Launch => ({
  ...launch,
  config: { ...launch.config, network },
});

function shellFor(launch: Launch, problem: string | undefined): Shell {
  const { config, policy, sandboxed } = launch;
  const session = new Session(launch);
  return {
    sandbox: sandboxed ? SANDBOX : undefined,
    problem,
    network: config.network,
    confined: sandboxed && !config.network,
    timeout: config.timeout,
    session,
    explain: (command, finished) => (sandboxed ? explain(command, finished, policy, config.network) : []),
    async run(command, { timeout = config.timeout, network, signal } = {}) {
      // Two sandboxes cannot have one layer mounted at once.
      if (policy.layers?.length) await session.close();
      return runAlone(network ? withNetwork(launch, true) : launch, command, durationMs(timeout), signal);
    },
    cache: policy.cache,
    inScratch: (scratch, showsHidden) =>
      shellFor(
        { ...launch, policy: { ...policy, ...scratch }, masks: showsHidden ? undefined : launch.masks },
        problem,
      ),
  };
}

export function describeSandbox({ sandbox, network, problem }: Shell): string {
  if (!sandbox) return `none (${problem ?? "turned off"}). Commands can reach all that you can`;
  if (Array.isArray(network)) return `${sandbox}, network only to ${listSome(network)}`;
  return `${sandbox}, network ${network ? "on" : "off"}`;
}
