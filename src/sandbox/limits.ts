import { existsSync, statfsSync } from "node:fs";
import { totalmem } from "node:os";
import { join } from "node:path";
import { CLOCK_LAG_MS } from "../base/files.js";
import { entriesIn, statusAt } from "../base/looking.js";
import { formatBytes } from "../base/text.js";
import type { ShellConfig } from "../job/schema.js";
import { readAbout } from "./supervisor/groups.mjs";

/*
 * Most machines do not let an ordinary user create cgroups. So Longhaul polls a sandbox's processes from outside,
 * several times a second, and kills all of them when they exceed a limit.
 */

export type Limits = Required<NonNullable<ShellConfig["limits"]>>;

const GB = 1024 ** 3;
const TMPFS = 0x01021994;
const LOOK_MS = { least: 100, most: 1000 };
/** The pause between polls is this many times as long as a poll, so polling uses about 2% of a core at most. */
const REST_FACTOR = 50;
/** Bubblewrap, the supervisor and their watchers do not count towards the process limit. */
const OWN_PROCESSES = 4;

/** Whether this machine shows which processes a command has started, as Linux does. */
export const canWatchProcesses = existsSync(`/proc/self/task/${process.pid}/children`);

/** Returns the job's limits, with defaults that leave the machine enough resources to keep working. */
export function limitsFor({ limits }: ShellConfig, folder: string): Limits {
  const memory = Math.min(totalmem(), process.constrainedMemory() || Number.POSITIVE_INFINITY);
  return {
    memory: limits?.memory ?? Math.round(0.75 * memory),
    processes: limits?.processes ?? 2000,
    disk: limits?.disk ?? Math.min(100 * GB, Math.round(0.9 * freeBytes(folder))),
  };
}

export function describeLimits({ memory, processes, disk }: Limits): string {
  const onDisk = `${formatBytes(disk)} of new files`;
  return canWatchProcesses
    ? `${formatBytes(memory)} of memory, ${processes} processes and ${onDisk}`
    : `${onDisk}. Memory and processes cannot be limited on this machine`;
}

export interface Watched {
  pid: number;
  limits: Limits;
  /** The folders that the sandbox writes to. */
  folders: string[];
  /** The sandbox's temporary folders, whose files count as memory. */
  inMemory: string[];
  isIdle?(): boolean;
}

/** Calls `onPassed` once, with a notice for the model and the owner. Returns a function that stops watching. */
export function watchLimits(watched: Watched, onPassed: (notice: string) => void): () => void {
  const passesDisk = diskWatcher(watched);
  const look = () => {
    const began = performance.now();
    const passed = !watched.isIdle?.() && (passedByProcesses(watched) ?? (passesDisk() && "disk"));
    if (passed) return onPassed(noticeOf(passed, watched.limits));
    const restMs = REST_FACTOR * (performance.now() - began);
    timer = setTimeout(look, Math.min(LOOK_MS.most, Math.max(LOOK_MS.least, restMs))).unref();
  };
  let timer = setTimeout(look, LOOK_MS.least).unref();
  return () => clearTimeout(timer);
}

function noticeOf(limit: keyof Limits, limits: Limits): string {
  const what = {
    memory: `${formatBytes(limits.memory)} of memory, which counts the files in /tmp`,
    processes: `${limits.processes} processes`,
    disk: `${formatBytes(limits.disk)} on disk. Delete what it wrote`,
  }[limit];
  return `All processes in the sandbox were ended, as they passed its limit of ${what}. The owner can raise \`tools.shell.limits.${limit}\`.`;
}

function passedByProcesses({ pid, limits, inMemory }: Watched): "memory" | "processes" | undefined {
  const pids = [pid];
  for (const parent of pids) {
    for (const { name } of entriesIn(`/proc/${parent}/task`))
      pids.push(...(readAbout(parent, `task/${name}/children`).match(/\d+/g) ?? []).map(Number));
    if (pids.length > limits.processes + OWN_PROCESSES) return "processes";
  }
  const sum = (file: string, fields: RegExp) =>
    pids
      .flatMap((each) => [...readAbout(each, file).matchAll(fields)])
      .reduce((bytes, [, kb]) => bytes + 1024 * Number(kb), 0);
  const room = limits.memory - bytesInMemory(pids, inMemory);
  // The first sum is cheap, but counts a shared page once per process. The second sum is exact.
  const isOver =
    sum("status", /^(?:RssAnon|RssShmem|VmSwap):\s+(\d+)/gm) > room &&
    sum("smaps_rollup", /^(?:Pss_Anon|Pss_Shmem|SwapPss):\s+(\d+)/gm) > room;
  return isOver ? "memory" : undefined;
}

function bytesInMemory(pids: number[], folders: string[]): number {
  // A process with a pid in a nested namespace, other than pid 1, sees the sandbox's final mounts.
  const depthOf = (ids: string | undefined) => ids?.split("\t").length ?? 0;
  const idsOf = (pid: number) => /^NSpid:(.*)$/m.exec(readAbout(pid, "status"))?.[1];
  const outside = depthOf(idsOf(process.pid));
  const inside = pids.find((pid) => depthOf(idsOf(pid)) > outside && !idsOf(pid)?.endsWith("\t1"));
  let bytes = 0;
  for (const folder of inside ? folders : []) {
    try {
      const { type, blocks, bfree, bsize } = statfsSync(`/proc/${inside}/root${folder}`);
      if (type === TMPFS) bytes += (blocks - bfree) * bsize;
    } catch {
      // The process has just ended.
    }
  }
  return bytes;
}

/** Free space also drops when other programs write, so a drop only triggers measuring the sandbox's new files. */
function diskWatcher({ folders, limits: { disk } }: Watched): () => boolean {
  const since = Date.now() - CLOCK_LAG_MS;
  const newBytesAt = (path: string): number => {
    const stats = statusAt(path);
    if (!stats?.isDirectory()) return stats && stats.ctimeMs >= since ? stats.blocks * 512 : 0;
    return entriesIn(path).reduce((sum, { name }) => sum + newBytesAt(join(path, name)), 0);
  };
  const disks = [...new Map(folders.map((folder) => [statusAt(folder)?.dev, folder])).values()];
  const free = () => disks.reduce((sum, folder) => sum + freeBytes(folder), 0);
  let measureBelow = free() - disk;
  return () => {
    const now = free();
    if (now >= measureBelow) return false;
    const left = disk - folders.reduce((sum, folder) => sum + newBytesAt(folder), 0);
    measureBelow = now - Math.max(left, disk / 20);
    return left < 0;
  };
}

function freeBytes(folder: string): number {
  const { bavail = 0, bsize = 0 } = existsSync(folder) ? statfsSync(folder) : {};
  return bavail * bsize;
}
