import { existsSync } from "node:fs";
import { join } from "node:path";
import { move, removeFast, removeTree } from "../base/files.js";
import { cachesOf, copiesOf, gitDirOf, itemCopiesOf, privateFolder, replacedOf, viewDirOf } from "./location.js";

/** Deletes a checkout, which a later run can rebuild. It is renamed first, so that no run finds half of it. */
export async function discardCheckout(home: string, thread: string): Promise<void> {
  const doomed = join(copiesOf(home, thread), "discarded");
  await removeTree(copiesOf(home, thread));
  if (!existsSync(privateFolder(home, thread))) return;
  await move(privateFolder(home, thread), doomed);
  await removeFast(doomed);
  await removeTree(copiesOf(home, thread));
}

/** Deletes all that Longhaul keeps of a thread on this machine's disk. */
export async function removeFilesOf(home: string, thread: string): Promise<void> {
  for (const folder of [privateFolder, gitDirOf, viewDirOf, copiesOf, cachesOf, replacedOf, itemCopiesOf])
    await removeTree(folder(home, thread));
}
