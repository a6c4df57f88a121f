import { createHash } from "node:crypto";
import { readFileSync, readlinkSync } from "node:fs";
import { join } from "node:path";
import { statusIn } from "../../base/paths.js";
import { MAX_FILE_BYTES } from "../read.js";

/*
 * Notes record what a git tree cannot, such as file modes. They are tiny files in a folder that exists only in
 * snapshots. Each fact has a path of its own, so that diffs and overlays carry it like any other change.
 */

export const NOTES = ".longhaul-snapshot";

/** Every snapshot has this note, except those of schema 5 and before, which have no notes at all. */
export const FORMAT_NOTE = `${NOTES}/format-2`;

const FILE_MODES = `${NOTES}/file-modes/`;
const FOLDER_MODES = `${NOTES}/folder-modes/`;
const LAST_BACKUP = `${NOTES}/last-loss/`;

export const isNote = (path: string): boolean => path.startsWith(`${NOTES}/`);

/** A pathspec for everything but the notes. */
export const WITHOUT_NOTES = `:(exclude)${NOTES}`;

/** The note that holds a file's permissions, if they are not the usual ones. */
export const fileModeNote = (path: string): string => FILE_MODES + path;

/** The folder's path is encoded as one name, because a note is a file and cannot contain its subfolders' notes. */
export const folderModeNote = (path: string): string => FOLDER_MODES + encodeURIComponent(`/${path}`);

/** The note that names the latest backup. See backups/backup-log.ts. */
export const backupNote = (id: string): string => LAST_BACKUP + id;

export const backupNamedBy = (path: string): string | undefined =>
  path.startsWith(LAST_BACKUP) ? path.slice(LAST_BACKUP.length) : undefined;

/** The file that a path in a snapshot is about. Undefined for a note that is about none. */
export function subjectOf(path: string): string | undefined {
  if (path.startsWith(FILE_MODES)) return path.slice(FILE_MODES.length);
  return isNote(path) ? undefined : path;
}

export const modeText = (mode: number): string => `${mode.toString(8)}\n`;

export const blobIdOf = (contents: string | Buffer): string =>
  createHash("sha1")
    .update(`blob ${Buffer.byteLength(contents)}\0`)
    .update(contents)
    .digest("hex");

/** The id that git would give to a file in this folder. Undefined if no snapshot could hold what is there. */
export function blobOnDisk(folder: string, path: string): string | undefined {
  const stats = statusIn(folder)(path);
  if (!stats || !(stats.isSymbolicLink() || (stats.isFile() && stats.size <= MAX_FILE_BYTES))) return undefined;
  const file = join(folder, path);
  return blobIdOf(stats.isFile() ? readFileSync(file) : readlinkSync(file, "buffer"));
}

let modesByBlob: Map<string, number> | undefined;

/** There are only 512 modes, so a note is read from its blob's id, without asking git. */
export function modeIn(blob: string | undefined): number | undefined {
  if (blob === undefined) return undefined;
  modesByBlob ??= new Map(Array.from({ length: 0o1000 }, (_, mode) => [blobIdOf(modeText(mode)), mode]));
  return modesByBlob.get(blob);
}

const UMASK = process.umask();

/** The permissions that git gives to what it creates. */
export const usualMode = (executable: boolean): number => (executable ? 0o777 : 0o666) & ~UMASK;
