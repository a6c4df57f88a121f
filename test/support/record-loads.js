// Loaded with --import. Prints each package and each of Longhaul's own folders that the process loads code from.
import { writeSync } from "node:fs";
import { register } from "node:module";
import { isMainThread } from "node:worker_threads";

if (isMainThread) register(import.meta.url);

export async function load(url, context, next) {
  const loaded = await next(url, context);
  // In a chunk of the bundled command line, esbuild names each source file in a comment.
  const bundled = url.includes("/dist/cli/") ? String(loaded.source).match(/(?<=^\/\/ )\S+\.[cm]?[jt]s$/gm) : null;
  for (const line of new Set([url, ...(bundled ?? [])].flatMap(originOf))) writeSync(2, `${line}\n`);
  return loaded;
}

function originOf(path) {
  const inPackage = /^.*node_modules\/((?:@[^/]+\/)?[^/]+)/.exec(path);
  if (inPackage) return `package ${inPackage[1]}`;
  const inFolder = /(?:^src|.*\/dist)\/([^/]+)\//.exec(path);
  return inFolder ? `folder ${inFolder[1]}` : [];
}
