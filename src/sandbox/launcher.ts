import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { isAbsolute, join, relative } from "node:path";
import { childEnv, type Env } from "../base/environment.js";
import { packageFile } from "../base/package.js";
import { isWithin } from "../base/paths.js";
import { digest } from "../base/text.js";
import { allowance, hostsIn, partsOfEntry } from "../job/hosts.js";
import type { ShellConfig } from "../job/schema.js";
import { bubblewrap, findBubblewrap, MOUNTED } from "./bubblewrap.js";
import type { Guest } from "./guest.js";
import { pathsOfGuest } from "./guest.js";
import { limitsFor } from "./limits.js";
import type { Masks } from "./masks.js";
import type { Mounts, SandboxPolicy } from "./policy.js";
import type { Place } from "./process.js";
import { type Finished, OUTPUT_HALF_BYTES, runInProcessGroup } from "./process.js";
import { makeHome, seatbelt, takenPorts } from "./seatbelt.js";
import { Supervised } from "./supervised.js";
import { LOOPBACK, type Setup } from "./supervisor/protocol.mjs";
import type { Caches } from "./toolchains/caches.js";
import { cacheHomeIn } from "./toolchains/survey.js";
import { buildVariables, proxyHasLogin } from "./toolchains/variables.js";

const INTERPRETER = existsSync("/bin/bash") ? "/bin/bash" : "/bin/sh";
export const MAC = process.platform === "darwin";
const LOOPBACK_HOST = /^((.+\.)?localhost|127(\.\d+){3}|\[::1\])$/;
const SUPERVISOR = packageFile("dist/sandbox/supervisor");

export const argvFor = (command: string): string[] => [INTERPRETER, "-c", "--", command];

export interface Launch {
  config: ShellConfig;
  env: Env;
  policy: SandboxPolicy;
  /** If this is undefined, whatever commands put in a cache is lost when their sandbox ends. */
  caches?: Caches;
  /** Returns the files that are currently hidden. */
  masks?(): Masks | undefined;
  sandboxed: boolean;
  /** With the network on: the command gets ports of its own, and reaches other machines only through the proxy. */
  ownPorts?: boolean;
  /** The folder by which `endCommandsIn` finds the commands. */
  label: string;
  guest?: Guest;
}

export const isIsolated = ({ sandboxed }: Launch): boolean => sandboxed && !MAC;

export const supervisorCodeIn = (launch: Launch): string => (isIsolated(launch) ? MOUNTED.code : SUPERVISOR);

const sharesNetwork = ({ config, ownPorts }: Launch) => config.network === true && !ownPorts;

/** Returns the hosts that Longhaul's proxy allows (true for all), or undefined if commands use no such proxy. */
function proxiedHosts(launch: Launch): true | string[] | undefined {
  const { config, env } = launch;
  if (config.network === true) return launch.ownPorts || proxyHasLogin(env) || undefined;
  const hosts = [...hostsIn(config.network), ...(launch.guest?.hosts ?? [])];
  return hosts.length > 0 ? hosts : undefined;
}

/** Runs one command in a sandbox of its own, so that nothing an earlier command left outside the workspace is there. */
export async function runAlone(
  launch: Launch,
  command: string,
  timeoutMs: number,
  signal?: AbortSignal,
): Promise<Finished> {
  if (!proxiedHosts(launch)) {
    const { wrapper, place } = await prepare(launch);
    return runInProcessGroup([...wrapper, ...argvFor(command)], { ...place, timeoutMs, signal });
  }

  // Commands can reach the proxy only through a supervisor.
  const sandbox = await openSupervised(launch);
  const started = sandbox.start(argvFor(command), OUTPUT_HALF_BYTES);
  started.limitTo(timeoutMs);
  await started.until(() => started.exitCode !== undefined, signal);
  await started.stop(0);
  await sandbox.close();
  signal?.throwIfAborted();
  const { exitCode = 1, timedOut } = started;
  return { exitCode, timedOut, output: started.takeOutput(0), notices: sandbox.takeNotices() };
}

export async function openSupervised(launch: Launch): Promise<Supervised> {
  const hosts = proxiedHosts(launch);
  const proxy = hosts && (await (await import("./network/proxy.js")).HostProxy.open(hosts, launch.env));
  const isolated = isIsolated(launch);
  const loopback = hostsIn(launch.config.network)
    .map(partsOfEntry)
    .filter(({ wildcard, host }) => isolated && !wildcard && LOOPBACK_HOST.test(host));
  const { guest } = launch;
  const forward = guest?.forward && join(pathsOfGuest(guest, isolated).sockets, guest.forward);
  const setup: Setup = {
    isolated,
    forward,
    proxy: proxy && { socket: isolated ? MOUNTED.socket : proxy.socket, loopback },
  };
  const { wrapper, place } = await prepare(launch, { code: SUPERVISOR, socket: proxy?.socket });
  const supervisor = [process.execPath, join(supervisorCodeIn(launch), "main.mjs"), JSON.stringify(setup)];
  const sandbox = await Supervised.open([...wrapper, ...supervisor], place, proxy);
  if (isolated) await proxy?.unlink();
  return sandbox;
}

/** Creates the files that one sandbox needs. Returns its command line, and the folder and environment to run it in. */
async function prepare(
  launch: Launch,
  supervisor?: Mounts["supervisor"],
): Promise<{ wrapper: string[]; place: Place }> {
  const { config, env, policy, caches, sandboxed } = launch;
  const { folder, view } = policy;
  const layers = (await caches?.layers()) ?? [];
  const mounts = {
    caches: layers,
    replacements: writeReplacements(launch),
    masks: launch.masks?.(),
    supervisor,
    guest: launch.guest,
  };
  const mounted = [...view.shown, ...view.links.keys(), ...view.replaced.keys(), ...layers.map(({ path }) => path)];
  const isThere = (path: string) => !sandboxed || mounted.some((each) => isWithin(path, each) || isWithin(each, path));
  const hasProxy = (sharesNetwork(launch) || !sandboxed) && !proxyHasLogin(env);
  const place: Place = {
    cwd: folder,
    folder: launch.label,
    env: {
      XDG_CACHE_HOME: cacheHomeIn(env, view.home),
      ...buildVariables(env, hasProxy, isThere),
      ...childEnv(env, config.env),
    },
    watched: {
      limits: limitsFor(config, folder),
      folders: [folder, ...(caches ? [caches.place.dir] : [])],
      inMemory: sandboxed ? [...view.hidden, "/dev"] : [],
    },
  };
  if (!sandboxed) return { wrapper: [], place };
  if (!MAC) return { wrapper: bubblewrap(findBubblewrap(policy, env), policy, mounts, sharesNetwork(launch)), place };

  const home = join(
    caches?.place.dir ?? join(policy.data, "cache"),
    `home-${digest([folder, !supervisor]).slice(0, 8)}`,
  );
  await makeHome(home, policy, mounts);
  const inNewHome = (value: string) => (isWithin(view.home, value) ? join(home, relative(view.home, value)) : value);
  const moved = Object.entries(place.env).map(([name, value]) => [
    name,
    /^[^:]*$/.test(value) && isAbsolute(value) ? inNewHome(value) : value,
  ]);
  const taken = await takenPorts((port) => LOOPBACK.some((host) => allowance(hostsIn(config.network), { host, port })));
  return {
    wrapper: seatbelt(policy, mounts, { home, network: config.network === true, takenPorts: taken }),
    place: { ...place, env: { ...Object.fromEntries(moved), HOME: home, TMPDIR: join(home, "tmp") } },
  };
}

/** Writes the replacement settings files. Each is named by its hash, so a mounted file is never overwritten. */
function writeReplacements({ caches, policy }: Launch): Map<string, string> {
  if (!caches) return new Map();
  const dir = join(caches.place.dir, "settings");
  mkdirSync(dir, { recursive: true, mode: 0o700 });
  return new Map(
    [...policy.view.replaced].map(([path, text]) => {
      const file = join(dir, digest(text).replace(/\W/g, ""));
      if (!existsSync(file)) writeFileSync(file, text);
      return [path, file];
    }),
  );
}
