import { isWithin } from "../base/paths.js";
import { barForGood, nestedGits, type Storage } from "./storage.js";

export interface Occasion {
  /** Commands cannot change the workspace's own `.git`. */
  sandboxed: boolean;
  /** The folder has just been made ready, so nothing in it is the model's work. */
  fresh: boolean;
}

/**
 * Makes backups of what the snapshot just taken leaves out, and bars the owner's ignored files from later ones.
 * @returns What could not be copied.
 */
export async function takeBackups(storage: Storage, { sandboxed, fresh }: Occasion): Promise<string[]> {
  const { snapshots, backups, hidden } = storage;
  const { coverage } = snapshots;
  const isLonghauls = (path: string) => hidden.some((part) => isWithin(`/${part}`, `/${path}`));
  const ignored = [...(await coverage.ignored()), ...coverage.survey.ignored].filter((path) => !isLonghauls(path));
  const inPlace = storage.original === storage.folder;
  // Files that a private folder gains later are the model's, and must be delivered if the work stops ignoring them.
  if (inPlace || fresh) barForGood(storage, ignored);
  const gits = inPlace ? [...nestedGits(storage), ...(sandboxed ? [] : [".git"])] : [];
  const entries = new Set([...backups.ignored, ...ignored, ...gits, ...snapshots.unstorable]);
  const { files } = await snapshots.contents();
  const notKept = await backups.keep([...entries], (path) => files.has(path));
  return [...new Set([...notKept, ...snapshots.unstorable.filter((path) => !backups.isWatched(path))])];
}
