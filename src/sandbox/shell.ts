import { mkdir, realpath } from "node:fs/promises";
import type { Env } from "../base/environment.js";
import { isWithin } from "../base/paths.js";
import { listSome, oneLine } from "../base/text.js";
import type { ShellConfig } from "../job/schema.js";
import { durationMs } from "../job/units.js";
import { findBubblewrap } from "./bubblewrap.js";
import { explain, PORT_IS_TAKEN } from "./explain.js";
import { type Launch, MAC, runAlone } from "./launcher.js";
import { canLayerIn } from "./layers.js";
import type { SandboxPolicy, Surroundings } from "./policy.js";
import { policyFor } from "./policy.js";
import type { Finished } from "./process.js";
import { Session } from "./session.js";
import type { CachePlace } from "./toolchains/caches.js";
import { Caches } from "./toolchains/caches.js";
import { surveyToolchains } from "./toolchains/survey.js";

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
  /** Whether restoring the files undoes everything that a command can do. */
  confined: boolean;
  timeout: string;
  /** Runs the model's commands. Whoever uses it must close it. */
  session: Session;
  /** What the sandbox did to a command, and which setting would change that. */
  explain(command: string, finished: Finished): string[];
  /** Runs a check or `setup` in its own sandbox, and ends what it leaves running. Adds `explain` to a failure. */
  run(command: string, options?: CommandOptions): Promise<Finished>;
  /** Undefined without a sandbox, because commands then use the owner's caches directly. */
  caches: Caches | undefined;
  /** Whether commands can read this absolute path. */
  shows(path: string): boolean;
  /** Where a path really leads, if that is under one of the job's `paths` and outside the workspace. */
  allowed(path: string): string | undefined;
  /** Returns the same shell for a scratch checkout, which commands see at this checkout's path. */
  inScratch(
    scratch: Pick<SandboxPolicy, "folder" | "borrowed" | "standIns">,
    how: { showsHidden: boolean; caches?: Caches },
  ): Shell;
}

interface ShellOptions {
  readOnly?: string[];
  around?: Surroundings;
  masks?: Launch["masks"];
  cache?: CachePlace;
  /** The job's own checks and `setup`. */
  commands?: string[];
}

/** Tries the sandbox once, as an installed one may still be forbidden, for instance inside a container. */
export async function openShell(
  config: ShellConfig,
  folder: string,
  home: string,
  env: Env,
  { readOnly = [], around, masks, cache, commands = [] }: ShellOptions = {},
): Promise<Shell> {
  await mkdir(home, { recursive: true, mode: 0o700 });
  const policy = { ...policyFor(config, folder, await realpath(home), env, around), readOnly };
  const launch = { config, env, policy, masks, label: folder, sandboxed: config.sandbox !== "off" };
  if (!launch.sandboxed) return shellFor(launch, undefined);

  const problem = await problemWith({
    ...launch,
    config: { ...config, network: false },
    policy: { ...policy, borrowed: [] },
  });
  if (problem) return shellFor({ ...launch, sandboxed: false }, problem);
  const toolchains = surveyToolchains(policy.view, env, policy.shownAt, commands);
  if (!cache) return shellFor(launch, undefined);
  const canLayer = !MAC && (await canLayerIn(policy.data, findBubblewrap(policy, env)));
  // Without layers, an item writes straight to its parent's caches.
  const place = canLayer ? cache : { dir: cache.below[0] ?? cache.dir, below: [] };
  return shellFor({ ...launch, caches: new Caches(place, toolchains, folder, canLayer) }, undefined);
}

async function problemWith(launch: Launch): Promise<string | undefined> {
  const { exitCode, output } = await runAlone(launch, "true", 20_000);
  if (exitCode === 0) return undefined;
  if (exitCode === 127) return `${SANDBOX} is not installed`;
  return `${SANDBOX} cannot start: ${oneLine(output, 200)}${APPARMOR.test(output) ? `. ${APPARMOR_FIX}` : ""}`;
}

function shellFor(launch: Launch, problem: string | undefined): Shell {
  const { config, policy, sandboxed, caches } = launch;
  const session = new Session(launch);
  const explainFor = (used: Launch) => (command: string, finished: Finished) => [
    ...finished.notices,
    ...(sandboxed ? explain(command, finished, used) : []),
  ];
  return {
    sandbox: sandboxed ? SANDBOX : undefined,
    problem,
    network: config.network,
    confined: sandboxed && !config.network,
    timeout: config.timeout,
    session,
    caches,
    shows: (path) => !sandboxed || policy.view.isVisible(path),
    allowed(path) {
      const { view, data } = policy;
      const real =
        /^[/~]/.test(path) && config.paths ? view.trace(path.replace(/^~/, view.home), new Map()) : undefined;
      const isUnder = (folder: string | undefined) => real && folder && isWithin(folder, real);
      const isWithheld = [data, ...(policy.history ?? []), ...view.replaced.keys(), ...view.blanked].some(isUnder);
      return !isWithheld && config.paths?.some((each) => isUnder(view.trace(each))) ? real : undefined;
    },
    explain: explainFor(launch),
    async run(command, { timeout = config.timeout, network, signal } = {}) {
      // Two sandboxes cannot have one layer mounted at once.
      if (policy.borrowed?.length || caches?.warm().size || caches?.place.below.length) await session.close();
      const used = network ? { ...launch, config: { ...config, network } } : launch;
      let finished = await runAlone(used, command, durationMs(timeout), signal);
      // With the network on, ports are shared with the host, so another checkout's server may have taken one.
      if (sandboxed && !MAC && config.network === true && PORT_IS_TAKEN.test(finished.output))
        finished = await runAlone({ ...launch, ownPorts: true }, command, durationMs(timeout), signal);
      const notices = finished.exitCode === 0 ? [] : explainFor(used)(command, finished);
      return { ...finished, notices, output: finished.output + notices.map((notice) => `\n[${notice}]`).join("") };
    },
    inScratch: (scratch, how) =>
      shellFor(
        {
          ...launch,
          policy: { ...policy, ...scratch },
          caches: how.caches,
          masks: how.showsHidden ? undefined : launch.masks,
        },
        problem,
      ),
  };
}

export function describeSandbox({ sandbox, network, problem }: Shell): string {
  if (!sandbox) return `none (${problem ?? "turned off"}). Commands can reach all that you can`;
  if (Array.isArray(network)) return `${sandbox}, network only to ${listSome(network)}`;
  return `${sandbox}, network ${network ? "on" : "off"}`;
}
