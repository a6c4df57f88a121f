import { lstatSync } from "node:fs";
import { join } from "node:path";
import { isWithin } from "../../base/paths.js";
import { isDependencyFolder } from "../built-folders.js";
import type { SharedPath, Sharing, Storage } from "../storage.js";
import type { Size } from "../unstored.js";
import { fingerprintOfTree, fitsIn, sizeOf, unstoredEntries } from "../unstored.js";

const SMALL: Size = { bytes: 5_000_000, files: 300 };

export interface SharingTerms {
  /** Commands run in bubblewrap. */
  isShownInPlace: boolean;
  /** Large folders may be mounted as overlays. Only commands and the file tools see what an overlay holds. */
  mayLayer: boolean;
  /** More paths to share, from other folders. */
  more?: SharedPath[];
}

/** Lists what to share beside the last snapshot. Large folders become overlays where possible, or else copies. */
export async function share(storage: Storage, { isShownInPlace, mayLayer, more = [] }: SharingTerms): Promise<Sharing> {
  const { folder, original, enclosing, snapshots, hidden, scratch } = storage;
  const shared = storage.shared();
  const isLonghauls = (path: string) =>
    hidden.some((part) => isWithin(`/${part}`, `/${path}`) || isWithin(`/${path}`, `/${part}`));
  const paths = (await unstoredEntries(snapshots)).filter((path) => !isLonghauls(path) && !shared.includes(path));
  const all: SharedPath[] = [...paths.map((path) => ({ path, from: join(folder, path) })), ...more];
  const large = new Set(all.filter(({ from }) => !fitsIn(sizeOf(from, SMALL), SMALL)));

  const inherited = scratch?.sharing.layered ?? [];
  const overlaps = (one: string, other: string) => isWithin(`/${one}`, `/${other}`) || isWithin(`/${other}`, `/${one}`);
  const folders = [...large].filter(
    ({ path, from }) => lstatSync(from).isDirectory() && !inherited.some((layer) => overlaps(layer.path, path)),
  );
  const layered = mayLayer ? folders : [];
  return {
    original: original ?? folder,
    enclosing,
    objects: join(snapshots.git.dir, "objects"),
    survey: snapshots.coverage.survey,
    cacheDirs: [storage.cache.dir, ...storage.cache.below],
    copied: all
      .filter((entry) => !layered.includes(entry))
      .map((entry) => (large.has(entry) ? { ...entry, fingerprint: fingerprintOfTree(entry.from) } : entry)),
    layered: [...inherited, ...layered],
    shared,
    barred: [...(await snapshots.coverage.ignoredAmong(paths)), ...snapshots.unstorable, ...shared],
    isShownInPlace,
  };
}

/** Shares only the parent's ignore rules, for an item that runs on a different machine from its parent. */
export const sharingOfRules = (rules: string[], cacheDir: string): Sharing => ({
  ...{
    original: undefined,
    enclosing: null,
    cacheDirs: [cacheDir],
    copied: [],
    layered: [],
    shared: [],
    barred: [],
    isShownInPlace: true,
  },
  survey: { rules, counted: [], ignored: [], nested: [] },
});

/** Whether a machine that has only the snapshot can make the same folder. */
export const canBeRebuilt = ({ barred }: Sharing, hasSetup: boolean): boolean =>
  barred.every((path) => hasSetup && isDependencyFolder(path));
