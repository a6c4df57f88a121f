import { statSync } from "node:fs";

/**
 * Distinguishes a folder from a different one at the same path on another machine. Unlike the device number, these
 * values are the same on every machine that mounts the folder.
 */
export interface FolderIdentity {
  inode: string;
  /** When the folder was made. Null if the file system does not say. */
  born: string | null;
}

/** Undefined if this machine has no such folder. */
export function identityOf(path: string): FolderIdentity | undefined {
  try {
    const { ino, birthtimeNs, ctimeNs } = statSync(path, { bigint: true });
    // If the file system has no creation time, Node gives zero or the time of the last change.
    return { inode: String(ino), born: [0n, ctimeNs].includes(birthtimeNs) ? null : String(birthtimeNs) };
  } catch {
    return undefined;
  }
}

/** Whether the folder that another machine has at this path is the one that this machine has there. */
export function isSharedFolder(path: string, theirs: FolderIdentity | null): boolean {
  const ours = identityOf(path);
  if (!ours || !theirs || ours.inode !== theirs.inode) return false;
  return ours.born === theirs.born || ours.born === null || theirs.born === null;
}
