import { mkdir, realpath } from "node:fs/promises";
import { join, relative } from "node:path";
import { Stop } from "../base/errors.js";
import type { Job } from "../job/schema.js";
import { isWithin } from "./paths.js";

/** Thread ids come from API clients too, so one is never used as a path as it is. */
const fileName = (thread: string) => encodeURIComponent(thread).replaceAll(".", "%2E");

/** A job that names no folder gets a private one. */
export const folderOf = (job: Job, home: string, thread: string): string =>
  job.workspace.path ?? join(home, "workspaces", fileName(thread));

/** The real paths of a thread's files and snapshots. `hidden` is Longhaul's home, if that lies in the workspace. */
export async function locate(job: Job, home: string, thread: string) {
  const path = folderOf(job, home, thread);
  await mkdir(job.workspace.path ? home : path, { recursive: true, mode: 0o700 });
  const folder = await realpath(path).catch(() => {
    throw new Stop("failed", `The workspace ${path} does not exist on this machine.`);
  });
  const data = await realpath(home);
  const hidden = isWithin(folder, data) ? [relative(folder, data)] : [];
  return { folder, hidden, gitDir: join(data, "snapshots", `${fileName(thread)}.git`) };
}
