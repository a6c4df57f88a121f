import { existsSync } from "node:fs";
import { isAbsolute, join } from "node:path";
import { readJsonFile, removeTree, writeJsonFile } from "../base/files.js";
import { entriesIn } from "../base/looking.js";
import type { Caches } from "../sandbox/toolchains/caches.js";
import type { BuiltFolders } from "./built-folders.js";
import { isToolCache } from "./built-folders.js";
import { fingerprintOfTree } from "./unstored.js";

/**
 * Adds the owner's active environments, such as `~/.venv`, to a checkout's built folders, by absolute path. As with
 * `node_modules`, what commands install there belongs to the thread and is not delivered.
 */
export function withEnvironments(built: BuiltFolders, caches: Caches | undefined): BuiltFolders {
  if (!caches?.environments.length) return built;
  const ledgerFile = join(caches.place.dir, "environments.json");
  const bySetup = () => readJsonFile<Record<string, string>>(ledgerFile) ?? {};
  const fingerprints = () =>
    Object.fromEntries(
      caches.environments.flatMap(({ path, upper }) => (holdsFiles(upper) ? [[path, fingerprintOfTree(upper)]] : [])),
    );
  return {
    source: built.source,
    async changedBuilt() {
      const [before, now] = [bySetup(), fingerprints()];
      return [...(await built.changedBuilt()), ...Object.keys(now).filter((path) => before[path] !== now[path])];
    },
    canPutBack: (path) => isAbsolute(path) || built.canPutBack(path),
    async copyBuilt(path, signal) {
      const environment = caches.environments.find((each) => each.path === path);
      await (environment ? removeTree(environment.upper) : built.copyBuilt(path, signal));
    },
    isBySetup: (path) => path in bySetup() || built.isBySetup(path),
    async noteSetup() {
      await built.noteSetup();
      if (existsSync(caches.place.dir)) writeJsonFile(ledgerFile, fingerprints());
    },
  };
}

const holdsFiles = (folder: string): boolean =>
  entriesIn(folder).some(
    (entry) => !isToolCache(entry.name) && (!entry.isDirectory() || holdsFiles(join(folder, entry.name))),
  );
