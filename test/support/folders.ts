import { chmodSync, mkdirSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { scratch, writeFiles } from "./world.js";

/** A new folder with these files and links. A file that starts with `#!` is executable. */
export function homeWith(files, links = {}) {
  const home = scratch();
  writeFiles(home, files);
  for (const [path, text] of Object.entries(files)) if (text.startsWith("#!")) chmodSync(join(home, path), 0o755);
  for (const [path, target] of Object.entries(links)) {
    mkdirSync(dirname(join(home, path)), { recursive: true });
    symlinkSync(target, join(home, path));
  }
  return home;
}

export function outside(files) {
  const folder = scratch();
  writeFiles(folder, files);
  return folder;
}
