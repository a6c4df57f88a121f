import { existsSync, readdirSync } from "node:fs";
import { mkdir, readdir, rm, symlink, writeFile } from "node:fs/promises";
import { basename, dirname, join, relative } from "node:path";
import { copyExactly, copyFast, readJsonFile, removeTree, writeJsonFile } from "../../base/files.js";
import { statusAt } from "../../base/looking.js";
import { confine, foldersAbove, isWithin, statusIn } from "../../base/paths.js";
import type { BorrowedFolder } from "../../sandbox/policy.js";
import { Backups } from "../backups/backups.js";
import { assertRoom } from "../location.js";
import { relocate } from "../relocate.js";
import { Coverage } from "../snapshots/coverage.js";
import { Git } from "../snapshots/git.js";
import { Snapshots } from "../snapshots/snapshots.js";
import type { SharedPath, Sharing, Storage } from "../storage.js";
import { fingerprintOfTree, listUnstored, unstoredEntries } from "../unstored.js";

/*
 * A scratch checkout is a folder for an item's work or for a check. All of its content is also in a snapshot or in the
 * checkout that it was made from, so it can be overwritten freely. Refilling it writes only what differs.
 */

export type ScratchStorage = Storage & Required<Pick<Storage, "scratch">>;

/** @param folder By default, `files` in `dir`. */
export async function openScratch(dir: string, sharing: Sharing, folder = join(dir, "files")): Promise<ScratchStorage> {
  await mkdir(folder, { recursive: true, mode: 0o755 });
  const git = await Git.open(join(dir, "git"), folder);
  if (sharing.objects) await writeFile(join(git.dir, "objects", "info", "alternates"), `${sharing.objects}\n`);
  const barred = sharing.barred.flatMap((path) => [path, `${path}/`]);
  const snapshots = new Snapshots(git, new Coverage(git, sharing.survey, [], barred));
  snapshots.coverage.writeRules();
  const layers = sharing.layered.map(({ path, from }, index) => ({
    path,
    below: from,
    work: join(dir, "layers", `${index}`),
  }));
  return {
    ...{ folder, snapshots, hidden: [], original: sharing.original, enclosing: sharing.enclosing },
    backups: new Backups(join(dir, "copies"), folder),
    cache: { dir: join(dir, "cache"), below: sharing.cacheDirs },
    shared: () => sharing.shared,
    scratch: { dir, sharing, layers },
  };
}

/** Fills the folder with this snapshot and the shared files, and removes whatever its last use left. */
export async function fillScratch(storage: ScratchStorage, snapshot: string, signal?: AbortSignal): Promise<void> {
  const { folder, snapshots, scratch } = storage;
  const { dir, sharing, layers } = scratch;
  const kept = Object.entries(readJsonFile<Record<string, string>>(keptFile(storage)) ?? {});
  let intact = kept.flatMap(([path, marks]) => (marks === marksOf(storage, path) ? path : []));
  if (intact.length < kept.length) await rm(keptFile(storage));
  await snapshots.overwriteDisk(snapshot, intact).catch(async () => {
    // A command may have left a folder that git cannot enter.
    for (const path of [keptFile(storage), folder, join(dir, "git", "index")]) await removeTree(path);
    await mkdir(folder);
    intact = [];
    await snapshots.overwriteDisk(snapshot, []);
  });

  for (const { path } of layers) await mkdir((await confine(folder, [], path)).absolute, { recursive: true });
  const due = sharing.copied.filter(({ path }) => !intact.includes(path));
  await copyIn(storage, due, signal);
  const large = sharing.copied.flatMap(({ path, fingerprint }) => (fingerprint ? path : []));
  if (due.some(({ fingerprint }) => fingerprint)) keepInScratch(storage, large);
}

/** Marks these paths to be kept when the folder is next filled, unless they have changed. */
export function keepInScratch(storage: ScratchStorage, paths: string[]): void {
  writeJsonFile(keptFile(storage), Object.fromEntries(paths.map((path) => [path, marksOf(storage, path)])));
}

/** Whether all that `keepInScratch` was last given is still there. */
export const hasKept = (storage: ScratchStorage): boolean => existsSync(keptFile(storage));

const keptFile = ({ scratch }: ScratchStorage) => join(scratch.dir, "kept.json");

function marksOf({ folder, scratch }: ScratchStorage, path: string): string {
  const shared = scratch.sharing.copied.find((each) => each.path === path);
  return `${shared?.fingerprint} ${fingerprintOfTree(join(folder, path))}`;
}

/** Copies shared files in. Where the snapshot has files in a shared folder, only the missing entries are copied. */
async function copyIn({ folder, scratch }: ScratchStorage, due: SharedPath[], signal?: AbortSignal): Promise<void> {
  const statusOf = statusIn(folder);
  const missing = ({ path, from }: SharedPath): SharedPath[] => {
    const [shared, own] = [statusAt(from), statusOf(path)];
    if (!own) return shared ? [{ path, from }] : [];
    const names = shared?.isDirectory() && own.isDirectory() ? readdirSync(from) : [];
    return names.flatMap((name) => missing({ path: join(path, name), from: join(from, name) }));
  };
  const byFolder = new Map<string, string[]>();
  for (const { path, from } of due.flatMap(missing))
    byFolder.set(dirname(path), [...(byFolder.get(dirname(path)) ?? []), from]);
  for (const [path, entries] of byFolder) {
    const { absolute } = await confine(folder, [], path);
    await mkdir(absolute, { recursive: true });
    if (!(await copyFast(entries, `${absolute}/`, signal))) await assertRoom(folder);
  }
  for (const { path, from } of scratch.sharing.isShownInPlace ? [] : due.filter(({ path }) => statusIn(folder)(path)))
    await relocate(join(folder, path), from.slice(0, -path.length - 1), folder);
}

/** Returns the ignored files written in the folder since this time. Shared files keep their older timestamps. */
export async function writtenSince({ folder, snapshots, shared }: Storage, time: number): Promise<string[]> {
  const isLeftOut = (path: string) => shared().includes(path) || basename(path).startsWith(".env");
  const { files } = listUnstored(folder, await unstoredEntries(snapshots), isLeftOut);
  const statusOf = statusIn(folder);
  return [...files.keys()].filter((path) => statusOf(path)?.isFile() && Number(statusOf(path)?.mtimeMs) >= time);
}

export const layerAround = ({ scratch }: Storage, path: string): BorrowedFolder | undefined =>
  scratch?.layers.find((layer) => isWithin(`/${layer.path}`, `/${path}`));

/**
 * Copies a file from an overlay's lower folder into the checkout, as the file tools cannot see the sandbox's mounts.
 * @returns The file's path, after following the links in the source checkout.
 */
export async function bringUp(storage: Storage, path: string): Promise<string> {
  const layer = layerAround(storage, path);
  if (!layer || statusIn(storage.folder)(path)) return path;
  const source = layer.below.slice(0, -layer.path.length - 1);
  const { absolute, inside } = await confine(source, [], path);
  if (layerAround(storage, inside) && statusIn(source)(inside)?.isFile() && !statusIn(storage.folder)(inside))
    await copyExactly(absolute, (await confine(storage.folder, [], inside)).absolute);
  return inside;
}

/**
 * Returns the folder for a check's scratch checkout when no sandbox can mount it at the original's path. The folder is
 * placed among links to everything that surrounds the original in its repository.
 */
export async function placeAmongNeighbours({ folder, enclosing }: Storage, root: string): Promise<string> {
  if (!enclosing || !isWithin(enclosing.top, folder)) return root;
  const path = relative(enclosing.top, folder);
  if (existsSync(root)) return join(root, path);
  await mkdir(root, { recursive: true });
  for (const above of path ? [".", ...foldersAbove(path)] : []) {
    await mkdir(join(root, above), { recursive: true });
    for (const entry of (await readdir(join(enclosing.top, above))).map((name) => join(above, name))) {
      if (!isWithin(`/${entry}`, `/${path}`)) await symlink(join(enclosing.top, entry), join(root, entry));
    }
  }
  if (path === "") await symlink(join(folder, ".git"), join(root, ".git"));
  return join(root, path);
}
