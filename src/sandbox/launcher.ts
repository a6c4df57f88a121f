import { existsSync } from "node:fs";
import { join } from "node:path";
import { childEnv, type Env } from "../base/environment.js";
import { packageFile } from "../base/package.js";
import { partsOfEntry } from "../job/hosts.js";
import type { ShellConfig } from "../job/schema.js";
import type { Masks } from "./masks.js";
import { type Finished, OUTPUT_HALF_BYTES, runInProcessGroup } from "./process.js";
import { bubblewrap, MOUNTED, type SandboxPolicy, seatbelt, stampOf } from "./sandbox.js";
import { Supervised } from "./supervised.js";
import { LOOPBACK, type Setup } from "./supervisor/protocol.mjs";

const INTERPRETER = existsSync("/bin/bash") ? "/bin/bash" : "/bin/sh";
export const MAC = process.platform === "darwin";
const SUPERVISOR = packageFile("dist/sandbox/supervisor");

export const argvFor = (command: string): string[] => [INTERPRETER, "-c", "--", command];

export interface Launch {
  config: ShellConfig;
  env: Env;
  policy: SandboxPolicy;
  /** The hidden files as they are now. */
  masks?(): Masks | undefined;
  sandboxed: boolean;
  /** The folder by which `endCommandsIn` finds the commands. */
  label: string;
}

/** Runs one command in a sandbox of its own, so that nothing an earlier command left outside the workspace is there. */
export async function runAlone(
  launch: Launch,
  command: string,
  timeoutMs: number,
  signal?: AbortSignal,
): Promise<Finished> {
  if (!Array.isArray(launch.config.network))
    return runInProcessGroup([...wrapperFor(launch), ...argvFor(command)], { ...placeOf(launch), timeoutMs, signal });

  // The way to the proxy leads through a supervisor.
  const sandbox = await openSupervised(launch);
  const started = sandbox.start(argvFor(command), OUTPUT_HALF_BYTES);
  started.limitTo(timeoutMs);
  await started.until(() => started.exitCode !== undefined, signal);
  await started.stop(0);
  await sandbox.close();
  signal?.throwIfAborted();
  const refusals = started.exitCode === 0 ? [] : (sandbox.proxy?.takeRefusals() ?? []);
  const output = started.takeOutput(0) + refusals.map((refusal) => `\n[${refusal}]`).join("");
  return { exitCode: started.exitCode ?? 1, timedOut: started.timedOut, output };
}

export async function openSupervised(launch: Launch): Promise<Supervised> {
  const { network } = launch.config;
  const hosts = Array.isArray(network) ? network : undefined;
  const proxy = hosts && (await (await import("./network/proxy.js")).HostProxy.open(hosts, launch.env));
  const isolated = launch.sandboxed && !MAC;
  const setup: Setup = {
    isolated,
    proxy: proxy && {
      socket: isolated ? MOUNTED.socket : proxy.socket,
      loopback: (hosts ?? []).map(partsOfEntry).filter(({ wildcard, host }) => !wildcard && LOOPBACK.includes(host)),
    },
  };
  const argv = [
    ...wrapperFor(launch, { code: SUPERVISOR, socket: proxy?.socket }),
    ...[process.execPath, join(isolated ? MOUNTED.code : SUPERVISOR, "main.mjs"), JSON.stringify(setup)],
  ];
  const sandbox = await Supervised.open(argv, placeOf(launch), proxy);
  if (isolated) await proxy?.unlink();
  return sandbox;
}

/** Changes when a sandbox that is started now would differ from one that was started before. */
export function stampNow(launch: Launch): string {
  const { policy } = launch;
  return stampOf([policy.shownAt, ...wrapperFor(launch)], policy);
}

function wrapperFor({ config, policy, masks, sandboxed }: Launch, supervisor?: SandboxPolicy["supervisor"]): string[] {
  if (!sandboxed) return [];
  const now = { ...policy, supervisor, masks: masks?.() };
  return (MAC ? seatbelt : bubblewrap)(now, config.network === true);
}

function placeOf({ config, env, label, policy: { folder, cache, cacheCopy } }: Launch) {
  // Bubblewrap shows a copy of the cache in the cache's place.
  const caches = (MAC && cacheCopy) || cache;
  const variables = {
    TERM: "dumb",
    XDG_CACHE_HOME: caches,
    npm_config_cache: join(caches, "npm"),
    npm_config_update_notifier: "false",
    ...(MAC && { TMPDIR: caches }),
    ...childEnv(env, config.env),
  };
  return { cwd: folder, folder: label, env: variables };
}
