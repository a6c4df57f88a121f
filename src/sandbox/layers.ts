import { mkdirSync, statSync } from "node:fs";
import { mkdir, mkdtemp } from "node:fs/promises";
import { join } from "node:path";
import { execa } from "execa";
import { removeTree } from "../base/files.js";

/*
 * A layer is an overlay: commands see the lower folders at its path, and all their writes go to the upper folder.
 * Bubblewrap mounts overlays only from version 0.11, and each of those syncs the whole disk when the sandbox ends. So a
 * second bubblewrap mounts the layers, in a namespace around the sandbox.
 */

export interface Layer {
  path: string;
  upper: string;
  /** The lower folders, topmost first. If there are none, the upper folder is mounted directly. */
  lowers: string[];
  /** Where the kernel keeps its working files. It is on the upper folder's file system. */
  work: string;
}

/** /dev is new in the outer namespace. Links there give each folder a name that mount options need not quote. */
const placeOf = (index: number) => `/dev/layers/${index}`;

/** Returns the prefix for the sandbox's command line, and a function that gives the folder to bind for a layer. */
export function mountLayers(bwrap: string, layers: Layer[]): { around: string[]; sourceOf(layer: Layer): string } {
  const overlays = layers.filter(({ lowers }) => lowers.length > 0);
  const sourceOf = (layer: Layer) =>
    overlays.includes(layer) ? `${placeOf(overlays.indexOf(layer))}/all` : layer.upper;
  if (overlays.length === 0) return { around: [], sourceOf };

  const links = overlays.flatMap(({ upper, work, lowers }, index) => {
    mkdirSync(work, { recursive: true });
    const named = [["upper", upper], ["work", work], ...lowers.entries()] as const;
    return [
      "--dir",
      `${placeOf(index)}/all`,
      ...named.flatMap(([name, to]) => ["--symlink", to, `${placeOf(index)}/${name}`]),
    ];
  });
  const mounts = overlays.map(({ lowers }, index) => {
    const options = `lowerdir=${[...lowers.keys()].join(":")},upperdir=upper,workdir=work,userxattr,index=off,volatile`;
    return `cd ${placeOf(index)} && rm -rf work/work && mount --no-mtab -t overlay -o ${options} overlay all`;
  });
  // The owner's PATH may lead into the workspace, and these commands are not yet in the sandbox.
  const script = `(PATH=/usr/bin:/bin:/usr/sbin:/sbin; ${mounts.join(" && ")}) || exit; exec "$@"`;
  const namespace = ["--die-with-parent", "--unshare-user", "--uid", "0", "--gid", "0", "--cap-add", "ALL"];
  return {
    around: [bwrap, ...namespace, "--bind", "/", "/", "--dev", "/dev", ...links, "/bin/sh", "-c", script, "sh"],
    sourceOf,
  };
}

const trials = new Map<string, Promise<boolean>>();

/** Tests overlays by mounting one. They need Linux 5.11, and a file system that is not itself an overlay. */
export function canLayerIn(dir: string, bwrap: string): Promise<boolean> {
  const key = `${statSync(dir).dev} ${bwrap}`;
  const trial = trials.get(key) ?? tryLayer(dir, bwrap);
  trials.set(key, trial);
  return trial;
}

async function tryLayer(dir: string, bwrap: string): Promise<boolean> {
  const trial = await mkdtemp(join(dir, "layer-trial-"));
  const layer = { path: trial, upper: join(trial, "upper"), lowers: [join(trial, "lower")], work: join(trial, "work") };
  for (const folder of [layer.upper, ...layer.lowers]) await mkdir(folder);
  const [, ...args] = mountLayers(bwrap, [layer]).around;
  const { failed } = await execa(bwrap, [...args, bwrap, "--unshare-all", "--ro-bind", "/", "/", "true"], {
    reject: false,
  });
  await removeTree(trial);
  return !failed;
}
