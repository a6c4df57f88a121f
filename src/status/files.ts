import { existsSync } from "node:fs";
import { gitDirOf, viewDirOf } from "../checkout/location.js";
import { Git } from "../checkout/snapshots/git.js";
import { ensureTrees } from "../checkout/snapshots/packs.js";
import { Trees } from "../checkout/snapshots/trees.js";
import { findById } from "../db/threads.js";
import type { Reader } from "./read.js";

/**
 * A thread's snapshots, for reading. Those that this machine lacks are fetched.
 * @param index Names an index file, for whoever needs one.
 */
export async function openTrees({ db, home }: Reader, thread: string, snapshots: string[], index = "view") {
  // A thread's own store marks it as belonging to this machine, so looking at the thread must not make one.
  const owner = (await findById(db.query, thread))?.parent ?? thread;
  const dir = existsSync(gitDirOf(home, owner)) ? gitDirOf(home, owner) : viewDirOf(home, owner);
  // Only trees are compared, so any folder will do for a work tree.
  const git = await Git.open(dir, dir, index);
  await ensureTrees({ db, thread }, git, snapshots);
  return new Trees(git);
}
