import { rm } from "node:fs/promises";
import type { Git } from "./git.js";
import { type Change, indexInfo } from "./trees.js";

/** Makes `folder` hold just the files that these changes write. */
export async function exportFiles(git: Git, changes: Change[], folder: string): Promise<void> {
  await rm(folder, { recursive: true, force: true });
  await git.emptyScratch();
  const input = indexInfo(changes.filter(({ status }) => status !== "deleted"));
  await git.run(["update-index", "-z", "--index-info"], { scratch: true, input });
  await git.run(["checkout-index", "--all", `--prefix=${folder}/`], { scratch: true });
}
