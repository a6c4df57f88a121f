import { existsSync, realpathSync, rmSync } from "node:fs";
import { delimiter, dirname, isAbsolute, join, relative } from "node:path";
import type { Env } from "../base/environment.js";
import { statusAt } from "../base/looking.js";
import { foldersAbove, isWithin, statusIn } from "../base/paths.js";
import type { Guest } from "./guest.js";
import { pathsOfGuest } from "./guest.js";
import type { Layer } from "./layers.js";
import { mountLayers } from "./layers.js";
import type { Masks } from "./masks.js";
import { blankingMounts, maskingMounts } from "./masks.js";
import type { Mounts, SandboxPolicy } from "./policy.js";
import { sharedPaths } from "./policy.js";
import { standInMounts } from "./stand-ins.js";

/** Where the supervisor's code and proxy socket are mounted. Only /dev is new and writable in every sandbox. */
export const MOUNTED = { code: "/dev/longhaul/code", socket: "/dev/longhaul/proxy" };

/** Finds `bwrap` on PATH. It runs outside the sandbox, so folders that the model can write to are skipped. */
export function findBubblewrap({ folder, shownAt }: SandboxPolicy, env: Env): string {
  const isSafe = (path: string) => isAbsolute(path) && !isWithin(folder, path) && !isWithin(shownAt, path);
  const folders = (env.PATH ?? "").split(delimiter).filter(isSafe);
  return folders.map((path) => join(path, "bwrap")).find(existsSync) ?? "/nowhere/bwrap";
}

const readOnly = (path: string) => ["--ro-bind-try", path, path];

export function bubblewrap(bwrap: string, policy: SandboxPolicy, mounts: Mounts, sharesNetwork: boolean): string[] {
  const { folder, data, shownAt, history } = policy;
  const { masks, supervisor } = mounts;
  const borrowed = borrowedLayers(policy);
  const { around, sourceOf } = mountLayers(bwrap, [...mounts.caches, ...borrowed]);
  const bind = (layer: Layer) => ["--bind", sourceOf(layer), layer.path];
  const gits = mountableGits(policy).map((path) => join(shownAt, path));
  const resolver = sharesNetwork && existsSync("/etc/resolv.conf") ? readOnly(realpathSync("/etc/resolv.conf")) : [];
  return [
    ...around,
    ...[bwrap, "--die-with-parent", "--new-session", "--unshare-all", "--cap-drop", "ALL"],
    // The outer namespace maps the user to root, so the sandbox maps it back to the real ids.
    ...(around.length > 0
      ? ["--unshare-user", "--uid", `${process.getuid?.()}`, "--gid", `${process.getgid?.()}`]
      : []),
    ...(sharesNetwork ? ["--share-net"] : []),
    ...["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"],
    ...outsideTheWorkspace(policy, mounts, bind),
    ...resolver,
    ...["--bind", folder, shownAt],
    ...(isWithin(shownAt, data) ? ["--tmpfs", data] : []),
    ...sharedPaths(policy).flatMap(readOnly),
    ...(masks ? maskingMounts(masks, folder, shownAt) : []),
    ...borrowed.flatMap(bind),
    ...gits.flatMap(readOnly),
    ...blankingMounts(history ? [...history, ...gits] : []),
    ...policy.readOnly.flatMap(readOnly),
    ...(supervisor ? ["--ro-bind", supervisor.code, MOUNTED.code] : []),
    ...(supervisor?.socket ? ["--bind", supervisor.socket, MOUNTED.socket] : []),
    ...(mounts.guest ? guestMounts(mounts.guest) : []),
    ...["--chdir", shownAt, "--"],
  ];
}

function guestMounts(guest: Guest): string[] {
  const inside = pathsOfGuest(guest, true);
  return [
    ...["--bind", guest.home, inside.home, "--ro-bind", guest.sockets, inside.sockets],
    ...guest.writable.flatMap((path) => ["--bind-try", path, path]),
    ...guest.emptied.flatMap((path) => ["--ro-bind", "/dev/null", path]),
  ];
}

interface Mount {
  path: string;
  /** The mount shows the owner's files, so paths under it are already visible and no new mount point can be made. */
  showsOwners?: boolean;
  /** The mount only exposes the owner's own file, folder or link at this path. */
  isPlain?: boolean;
  /** The folder in which nested mount points are made. It is set only if commands can change that folder. */
  upper?: string;
  args: string[];
}

/** Returns the mount arguments for paths outside the workspace. Outer paths come first, so inner ones override. */
function outsideTheWorkspace(
  { view, data, standIns }: SandboxPolicy,
  mounts: Mounts,
  bind: (layer: Layer) => string[],
): string[] {
  const isAllowed = (path: string) => path !== data && view.shown.has(path);
  const cached = new Set(mounts.caches.filter(({ path, lowers }) => lowers.includes(path)).map(({ path }) => path));
  const isShown = (path: string) =>
    view.isVisible(path) && ![data, ...view.blanked].some((folder) => isWithin(folder, path));
  const { emptied = [], entries = [] } = standIns ? standInMounts(standIns, isShown) : {};
  // Of two mounts at one path, the later one counts.
  const all: Mount[] = [
    ...entries.map((entry) => ({ ...entry, showsOwners: true })),
    ...[...view.hidden, ...view.blanked]
      .filter((path) => !isAllowed(path))
      .map((path) => ({ path, args: ["--tmpfs", path] })),
    ...[...view.shown]
      .filter((path) => !cached.has(path))
      .map((path) => ({ path, showsOwners: true, isPlain: true, args: readOnly(path) })),
    ...emptied,
    ...[...view.links].map(([path, target]) => ({ path, isPlain: true, args: ["--symlink", target, path] })),
    ...mounts.caches.map((layer) => ({ ...layer, showsOwners: cached.has(layer.path), args: bind(layer) })),
    ...[...mounts.replacements].map(([path, file]) => ({ path, args: ["--ro-bind", file, path] })),
  ];

  const made: Mount[] = [];
  for (const mount of all.sort((a, b) => a.path.length - b.path.length)) {
    const around = made.findLast(({ path }) => `${mount.path}/`.startsWith(`${path}/`));
    if (around?.showsOwners && (mount.isPlain || !existsSync(mount.path))) continue;
    if (around?.upper) clearWayIn(around.upper, relative(around.path, mount.path));
    made.push(mount);
  }
  return made.flatMap(({ args }) => args);
}

/** Removes a link or file from a mount point's path. Bubblewrap, still unconfined, would follow a command's link. */
function clearWayIn(folder: string, path: string): void {
  const statusOf = statusIn(folder);
  const obstacle = [...foldersAbove(path), path].find((each) => statusOf(each)?.isDirectory() === false);
  if (obstacle) rmSync(join(folder, obstacle));
}

/** Returns the overlays for shared folders, skipping any that is not a real folder in both checkouts. */
function borrowedLayers({ borrowed = [], folder, shownAt }: SandboxPolicy): Layer[] {
  return borrowed
    .filter(({ path, below }) => statusIn(folder)(path)?.isDirectory() && statusIn("/")(below.slice(1))?.isDirectory())
    .map(({ path, below, work }) => ({ path: join(shownAt, path), upper: join(folder, path), lowers: [below], work }));
}

/**
 * Returns a fingerprint that changes when a running sandbox's mounts go stale. A mount follows a file and not its name,
 * so it goes stale when that file is replaced, as by a restore or the owner's editor.
 */
export function stampOf(policy: SandboxPolicy, masks: Masks | undefined): string {
  const { folder, shownAt } = policy;
  const masking = masks ? maskingMounts(masks, folder, shownAt) : [];
  const mounted = [
    ...[shownAt, ...sharedPaths(policy), ...policy.readOnly],
    ...borrowedLayers(policy).map(({ path }) => path),
    ...mountableGits(policy).map((path) => join(shownAt, path)),
    ...masking.filter((word) => isAbsolute(word) && isWithin(shownAt, word)),
  ];
  const identities = [...mounted.flatMap((path) => [path, join(folder, relative(shownAt, path))]), ...policy.sockets]
    .map((path) => statusAt(path))
    .map((stats) => `${stats?.ino} ${stats?.birthtimeMs}`);
  return JSON.stringify([masking, mounted, identities]);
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
