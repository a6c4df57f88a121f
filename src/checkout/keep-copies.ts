import { isWithin } from "../base/paths.js";
import { barForGood, nestedGits, type Site } from "./site.js";

export interface Occasion {
  /** Commands cannot change the workspace's own `.git`. */
  sandboxed: boolean;
  /** The folder has just been made ready, so nothing in it is the model's work. */
  fresh: boolean;
}

/**
 * Makes safety copies of what the snapshot just taken leaves out, and bars the owner's ignored files from later ones.
 * @returns What could not be copied.
 */
export async function keepCopies(site: Site, { sandboxed, fresh }: Occasion): Promise<string[]> {
  const { snapshots, copies, hidden } = site;
  const { coverage } = snapshots;
  const isLonghauls = (path: string) => hidden.some((part) => isWithin(`/${part}`, `/${path}`));
  const ignored = [...(await coverage.ignored()), ...coverage.survey.ignored].filter((path) => !isLonghauls(path));
  const inPlace = site.original === site.folder;
  // Files that a private folder gains later are the model's, and must be delivered if the work stops ignoring them.
  if (inPlace || fresh) barForGood(site, ignored);
  const gits = inPlace ? [...nestedGits(site), ...(sandboxed ? [] : [".git"])] : [];
  const entries = new Set([...copies.ignored, ...ignored, ...gits, ...snapshots.unstorable]);
  const { files } = await snapshots.contents();
  const notKept = await copies.keep([...entries], (path) => files.has(path));
  return [...new Set([...notKept, ...snapshots.unstorable.filter((path) => !copies.isWatched(path))])];
}
