import { existsSync, realpathSync } from "node:fs";
import { homedir } from "node:os";
import type { Env } from "../base/environment.js";
import { isWithin } from "../base/paths.js";

const real = (path: string) => (existsSync(path) ? realpathSync.native(path) : path);

/** Why a folder cannot be a workspace, if it is the home folder or lies above it. */
export function whyTooWide(folder: string | undefined, env: Env): string | undefined {
  if (folder === undefined) return undefined;
  const [workspace, home] = [real(folder), real(env.HOME || homedir())];
  if (!isWithin(workspace, home)) return undefined;
  const relation = workspace === home ? "is" : "holds";
  return `${folder} ${relation} your home folder, so the model could read your keys and logins. Choose a project's own folder`;
}
