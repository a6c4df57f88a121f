import { existsSync, lstatSync, realpathSync } from "node:fs";
import { homedir, tmpdir } from "node:os";
import { basename, delimiter, dirname, isAbsolute, join, relative } from "node:path";
import type { Env } from "../base/environment.js";
import { isWithin, statusIn } from "../base/paths.js";
import { blankingMounts, type Masks, maskingMounts } from "./masks.js";

/** The owner's repository around a workspace. */
export interface Surroundings {
  /** Its checkout and its git directory, which commands may read. */
  repository: string[];
  /** Where commands see the workspace. A copy is seen in its original's place, among its neighbours. */
  shownAt: string;
  /** Each `.git` in the workspace, relative to it. Commands may read them. */
  gits: string[];
  /** With hidden files: all of git's directories, which commands must not read. */
  history?: string[];
  /** Paths in the workspace at which commands see the owner's own files, read-only. */
  shared?(): readonly string[];
  /** Folders of another checkout that show through this one's. */
  layers?: Layer[];
}

/** What a command writes in such a folder lands in the workspace, and `below` stays as it is. */
export interface Layer {
  /** Relative to the workspace. */
  path: string;
  below: string;
  /** Where the kernel keeps its working files. */
  work: string;
}

/** What a sandboxed command may see and change. All paths are real and absolute. */
export interface SandboxPolicy extends Pick<Surroundings, "shownAt" | "gits" | "history" | "layers" | "shared"> {
  folder: string;
  home: string;
  cache: string;
  /** The folders that are hidden: home folders, temporary folders, service sockets and Longhaul's own data. */
  hidden: string[];
  /** Toolchains, and the owner's repository, which stay readable although they lie in a hidden folder. */
  toolchains: string[];
  /** Longhaul's data, which stays hidden even inside the workspace. */
  data: string;
  /** Files in the workspace that may not be changed. */
  readOnly: string[];
  /** The files in the workspace that may not be seen. */
  masks?: Masks;
  /** A copy to show in place of the cache. */
  cacheCopy?: string;
  /** For a sandbox with a supervisor: the folder of its code, and the socket of its proxy. */
  supervisor?: { code: string; socket?: string };
}

/** Where bubblewrap shows those two. /dev is the one place that is always new and can be written to. */
export const MOUNTED = { code: "/dev/longhaul/code", socket: "/dev/longhaul/proxy" };

/** Version managers and language installs that live in a home folder. None of them holds credentials. */
const HOME_TOOLCHAINS = `.nvm .fnm .volta .asdf .bun/bin .deno/bin .pyenv .rbenv .rvm .rustup .cargo/bin .cargo/registry
  .sdkman .m2/repository .ghcup .opam .nix-profile go/pkg .local/lib .local/pipx .local/share/fnm .local/share/mise
  .local/share/pipx .local/share/pnpm .local/share/uv/python .local/share/uv/tools`.split(/\s+/);

const real = (paths: string[]) => [...new Set(paths.filter(existsSync).map((path) => realpathSync(path)))];

export function policyFor(folder: string, data: string, cache: string, env: Env, around?: Surroundings): SandboxPolicy {
  const { repository = [], shownAt = folder, gits = [".git"], history, layers, shared } = around ?? {};
  const home = env.HOME || homedir();
  const hidden = real([home, data, tmpdir(), "/home", "/root", "/Users", "/tmp", "/var/tmp", "/run", "/mnt", "/media"])
    .filter((path) => path !== "/")
    .sort();
  // The supervisor runs on Longhaul's own Node.
  const onPath = [...(env.PATH ?? "").split(delimiter), dirname(process.execPath)].filter(isAbsolute);
  // A program in `prefix/bin` usually needs the rest of `prefix`, but ~/.cargo and its like also hold tokens.
  const prefixes = onPath
    .filter((path) => /^\.?bin$/.test(basename(path)) && dirname(dirname(path)) !== home)
    .map(dirname);
  // A package inside a monorepo resolves its dependencies, and finds its repository, further up.
  const above: string[] = [];
  for (let path = dirname(shownAt); path !== "/"; path = dirname(path)) {
    above.push(join(path, "node_modules"), join(path, ".git"));
  }
  // Longhaul's data is hidden again on top of these, but no other hidden folder is.
  const shown = real(repository).filter(
    (path) => !isWithin(shownAt, path) && !hidden.some((secret) => secret !== data && isWithin(path, secret)),
  );
  const toolchains = [...HOME_TOOLCHAINS.map((name) => join(home, name)), ...prefixes, ...onPath, ...above].filter(
    (path) =>
      existsSync(path) &&
      // The model can turn anything in the workspace into a link to somewhere private.
      !isWithin(folder, path) &&
      !isWithin(shownAt, path) &&
      hidden.some((secret) => isWithin(secret, path)) &&
      !hidden.some((secret) => isWithin(realpathSync(path), secret)),
  );
  const outermost = [...new Set([...toolchains, ...shown])].filter(
    (path, _, all) => !all.some((other) => other !== path && isWithin(other, path)),
  );
  return {
    folder,
    home: real([home])[0] ?? home,
    cache,
    hidden,
    toolchains: outermost,
    data,
    readOnly: [],
    shownAt,
    gits,
    history,
    layers,
    shared,
  };
}

export function bubblewrap(policy: SandboxPolicy, network: boolean): string[] {
  const { folder, cache, data, shownAt, masks, history, layers, cacheCopy, supervisor } = policy;
  const readOnly = (path: string) => ["--ro-bind-try", path, path];
  return [
    ...["bwrap", "--die-with-parent", "--new-session", "--unshare-all", "--cap-drop", "ALL"],
    ...(network ? ["--share-net"] : []),
    ...["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"],
    ...policy.hidden.flatMap((path) => ["--tmpfs", path]),
    ...policy.toolchains.flatMap(readOnly),
    ...(network ? real(["/etc/resolv.conf"]).flatMap(readOnly) : []),
    ...(policy.toolchains.some((path) => isWithin(path, data)) ? ["--tmpfs", data] : []),
    ...["--bind", folder, shownAt],
    ...(isWithin(shownAt, data) ? ["--tmpfs", data] : []),
    ...sharedPaths(policy).flatMap(readOnly),
    ...(masks ? maskingMounts(masks, folder, shownAt) : []),
    ...(layers ? layeringMounts(layers, folder, shownAt) : []),
    ...mountableGits(policy).flatMap((path) => readOnly(join(shownAt, path))),
    ...blankingMounts([
      ...(history ?? []),
      ...(history ? mountableGits(policy).map((path) => join(shownAt, path)) : []),
    ]),
    ...policy.readOnly.flatMap(readOnly),
    ...(supervisor ? ["--ro-bind", supervisor.code, MOUNTED.code] : []),
    ...(supervisor?.socket ? ["--bind", supervisor.socket, MOUNTED.socket] : []),
    ...["--bind", cacheCopy ?? cache, cache, "--chdir", shownAt, "--"],
  ];
}

const sharedPaths = ({ shared, shownAt }: SandboxPolicy) => shared?.().map((path) => join(shownAt, path)) ?? [];

/** A layer that is no longer a plain folder on both sides is left out. */
export function layeringMounts(layers: Layer[], folder: string, shownAt: string): string[] {
  return layers
    .filter(({ path, below }) => statusIn(folder)(path)?.isDirectory() && isRealFolder(below))
    .flatMap(({ path, below, work }) => [
      "--overlay-src",
      below,
      "--overlay",
      join(folder, path),
      work,
      join(shownAt, path),
    ]);
}

const isRealFolder = (path: string) => statusIn("/")(path.slice(1))?.isDirectory();

/**
 * A text that changes when a running sandbox no longer fits the disk. A mount holds on to a file and not to its name, so
 * it goes stale when that file is replaced, as by a restore or the owner's editor.
 */
export function stampOf(argv: string[], { folder, shownAt }: SandboxPolicy): string {
  const inWorkspace = argv.filter((word) => isAbsolute(word) && isWithin(shownAt, word));
  const identities = inWorkspace
    .flatMap((path) => [path, join(folder, relative(shownAt, path))])
    .map((path) => (existsSync(`${dirname(path)}/.`) ? lstatSync(path, { throwIfNoEntry: false }) : undefined))
    .map((stats) => `${stats?.ino} ${stats?.birthtimeMs}`);
  return JSON.stringify([argv, identities]);
}

/** A command may have replaced a repository's folder by a file or a link. Mounting there would stop the sandbox. */
function mountableGits({ folder, shownAt, gits }: SandboxPolicy): string[] {
  const [inFolder, inOriginal] = [statusIn(folder), statusIn(shownAt)];
  return gits.filter((path) => {
    const [real, mountPoint] = [inOriginal(path), inFolder(path)];
    if (!real || real.isSymbolicLink() || !inFolder(dirname(path))?.isDirectory()) return false;
    return !mountPoint || (!mountPoint.isSymbolicLink() && mountPoint.isDirectory() === real.isDirectory());
  });
}

/** macOS. Later rules override earlier ones. Paths are passed as parameters, so they never become profile text. */
export function seatbelt(policy: SandboxPolicy, network: boolean): string[] {
  const { folder, cacheCopy, masks, history, supervisor } = policy;
  const gits = policy.gits.map((path) => join(folder, path));
  const unseen = [
    ...(masks?.entries.map((path) => join(folder, path)) ?? []),
    ...(history ? [...history, ...gits] : []),
  ];
  const lent = [...sharedPaths(policy), ...(history ? [] : policy.gits.map((path) => join(policy.shownAt, path)))];
  const values: string[] = [];
  const under = (paths: string[]) => paths.map((path) => `(subpath (param "P${values.push(path)}"))`).join(" ");
  const profile = [
    "(version 1) (allow default) (deny file-write*)",
    `(deny file-read-data ${under(policy.hidden)})`,
    // A check must not test the original in place of its checkout.
    `(deny file-read-data ${under([policy.shownAt])})`,
    `(allow file-read-data ${under([folder, ...lent, ...real(policy.toolchains), ...(supervisor ? [supervisor.code] : [])])})`,
    `(allow file-write* (subpath "/dev") ${under([folder])})`,
    `(deny file-write* ${under([...gits, ...policy.readOnly])})`,
    isWithin(policy.data, folder) ? "" : `(deny file-read-data file-write* ${under([policy.data])})`,
    `(allow file-read-data file-write* ${under([cacheCopy ?? policy.cache])})`,
    unseen.length > 0 ? `(deny file-read* file-write* ${under(unseen)})` : "",
    `(deny network-outbound (remote unix-socket))`,
    network
      ? '(allow network-outbound (literal "/private/var/run/mDNSResponder"))'
      : '(deny network-outbound) (allow network-outbound (remote ip "localhost:*"))',
    supervisor?.socket ? `(allow network-outbound ${under([supervisor.socket])})` : "",
  ].join("\n");
  return ["sandbox-exec", ...values.flatMap((value, index) => ["-D", `P${index + 1}=${value}`]), "-p", profile];
}
