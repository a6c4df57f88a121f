import { cp, mkdir, readdir, realpath, rm } from "node:fs/promises";
import { join } from "node:path";
import { execa } from "execa";
import { childEnv } from "../base/environment.js";
import { isWithin } from "../base/paths.js";

/**
 * Copies a folder, except for the paths in `excluded`. If git would take the copy to be part of a repository outside
 * it, as it does for a worktree's copy or a folder in a checkout, the copy gets an empty repository of its own.
 */
export async function copyForTrial(from: string, to: string, excluded: string[]): Promise<void> {
  await copyWithout(excluded, from, to);
  const options = { cwd: to, extendEnv: false, env: childEnv(process.env, []) };
  const { failed, stdout } = await execa("git", ["rev-parse", "--absolute-git-dir"], { ...options, reject: false });
  if (failed || isWithin(await realpath(to), stdout)) return;
  await rm(join(to, ".git"), { recursive: true, force: true });
  await execa("git", ["init", "--quiet", "--template="], options);
}

/**
 * `cp`'s own filter is not used, because `cp` refuses a folder that holds its destination, and Longhaul's home may lie
 * in there.
 */
async function copyWithout(excluded: string[], from: string, to: string): Promise<void> {
  if (excluded.includes(from)) return;
  if (!excluded.some((path) => isWithin(from, path))) return cp(from, to, { recursive: true, verbatimSymlinks: true });
  await mkdir(to, { recursive: true });
  for (const part of await readdir(from)) await copyWithout(excluded, join(from, part), join(to, part));
}
