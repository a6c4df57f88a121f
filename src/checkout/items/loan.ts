import { lstatSync, readdirSync } from "node:fs";
import { mkdir } from "node:fs/promises";
import { basename, join } from "node:path";
import { execa } from "execa";
import { readJsonFile, removeTree, writeJsonFile } from "../../base/files.js";
import { isWithin } from "../../base/paths.js";
import { layeringMounts } from "../../sandbox/sandbox.js";
import { isDependencyFolder } from "../built-folders.js";
import { itemCopiesOf } from "../location.js";
import type { Enclosing, Survey } from "../repository/survey.js";
import { type Site, surroundingsOf } from "../site.js";

/** What a parent lends to its items' copies on this machine, beside the snapshot that they start from. */
export interface Loan {
  folder: string;
  /** The parent's git objects, which the copies read. */
  objects: string;
  /** Where the parent's commands see its folder. A copy is shown there too, as a virtual environment has its path in it. */
  shownAt: string;
  enclosing: Enclosing | null;
  survey: Survey;
  /** What no snapshot holds. Small things are copied for each item, and large ones once for each copy or not at all. */
  small: string[];
  large: string[];
  layered: string[];
  /** The owner's paths that the parent sees read-only. */
  shared: readonly string[];
}

const SMALL = { bytes: 5_000_000, entries: 300 };
const CACHES = /^(__pycache__|\.(pytest|mypy|ruff)_cache|\.DS_Store)$/;

const loanFile = (home: string, parent: string) => join(itemCopiesOf(home, parent), "loan.json");

/** Undefined on a machine on which the parent is not at work. */
export const readLoan = (home: string, parent: string): Loan | undefined => readJsonFile(loanFile(home, parent));

export async function lend(
  site: Site,
  { home, parent }: { home: string; parent: string },
  { sandboxed, hidesFiles }: { sandboxed: boolean; hidesFiles: boolean },
): Promise<Loan> {
  const { folder, snapshots, enclosing, hidden } = site;
  const { survey } = snapshots.coverage;
  const unstored = [...(await snapshots.coverage.ignored()), ...survey.ignored, ...snapshots.unstorable];
  const isLonghauls = (path: string) =>
    hidden.some((part) => isWithin(`/${part}`, `/${path}`) || isWithin(`/${path}`, `/${part}`));
  const paths = [...new Set(unstored.map((path) => path.replace(/\/$/, "")))].filter(
    (path) => !CACHES.test(basename(path)) && !isLonghauls(path) && !site.shared().includes(path),
  );
  const large = paths.filter((path) => !isSmall(join(folder, path)));
  const folders = large.filter((path) => lstatSync(join(folder, path)).isDirectory());
  await mkdir(itemCopiesOf(home, parent), { recursive: true, mode: 0o700 });
  const layered = sandboxed && folders.length > 0 && (await canLayer(itemCopiesOf(home, parent))) ? folders : [];
  const loan: Loan = {
    ...{ folder, enclosing, survey, layered, shared: site.shared() },
    objects: join(snapshots.git.dir, "objects"),
    shownAt: surroundingsOf(site, hidesFiles).shownAt,
    small: paths.filter((path) => !large.includes(path)),
    large: large.filter((path) => !layered.includes(path)),
  };
  writeJsonFile(loanFile(home, parent), loan);
  return loan;
}

export const lentIn = ({ small, large, layered, shared }: Loan): string[] => [
  ...small,
  ...large,
  ...layered,
  ...shared,
];

/** Whether a machine that has only the snapshot can make the same folder. */
export const canBeRebuilt = (loan: Loan, hasSetup: boolean): boolean =>
  lentIn(loan).every((path) => hasSetup && isDependencyFolder(path));

function isSmall(top: string): boolean {
  const room = { ...SMALL };
  const fits = (path: string): boolean => {
    const stats = lstatSync(path, { throwIfNoEntry: false });
    room.bytes -= stats?.size ?? 0;
    if (room.bytes < 0 || --room.entries < 0) return false;
    return !stats?.isDirectory() || readdirSync(path).every((name) => fits(join(path, name)));
  };
  return fits(top);
}

/** It takes a recent bubblewrap and kernel, and a file system that is no overlay itself. Only a trial tells. */
async function canLayer(dir: string): Promise<boolean> {
  const trial = join(dir, "trial");
  const [below, above, scratch] = ["below", "above", "scratch"].map((name) => join(trial, name)) as [
    string,
    string,
    string,
  ];
  for (const path of [join(below, "layer"), join(above, "layer"), join(scratch, "0")])
    await mkdir(path, { recursive: true });
  const mounts = layeringMounts({ paths: ["layer"], below, scratch }, above, above);
  const { failed } = await execa("bwrap", ["--unshare-all", "--ro-bind", "/", "/", ...mounts, "true"], {
    reject: false,
  });
  await removeTree(trial);
  return !failed;
}
