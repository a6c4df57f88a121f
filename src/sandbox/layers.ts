import { statSync } from "node:fs";
import { mkdir, mkdtemp } from "node:fs/promises";
import { join } from "node:path";
import { execa } from "execa";
import { removeTree } from "../base/files.js";
import { layeringMounts } from "./sandbox.js";

const trials = new Map<number, Promise<boolean>>();

/** Layers take a recent bubblewrap and kernel, and a file system that is no overlay itself. Only a trial tells. */
export function canLayerIn(dir: string): Promise<boolean> {
  const { dev } = statSync(dir);
  const trial = trials.get(dev) ?? tryLayer(dir);
  trials.set(dev, trial);
  return trial;
}

async function tryLayer(dir: string): Promise<boolean> {
  const trial = await mkdtemp(join(dir, "layer-trial-"));
  for (const name of ["below", "above", "work"]) await mkdir(join(trial, name));
  const layer = { path: "above", below: join(trial, "below"), work: join(trial, "work") };
  const args = ["--unshare-all", "--ro-bind", "/", "/", ...layeringMounts([layer], trial, trial), "true"];
  const { failed } = await execa("bwrap", args, { reject: false });
  await removeTree(trial);
  return !failed;
}
