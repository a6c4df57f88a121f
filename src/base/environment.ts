import { resolve } from "node:path";
import envPaths from "env-paths";

export type Env = Readonly<Record<string, string | undefined>>;

/** Where the embedded database, snapshots and private workspaces live. */
export function homeFolder(env: Env): string {
  return resolve(env.LONGHAUL_HOME || envPaths("longhaul", { suffix: "" }).data);
}
