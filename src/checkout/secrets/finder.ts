import { lstatSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { isEnvFile, isNamedAsKey } from "./files.js";

/** Each search asks for the status of every folder, so only this many are searched, from the top down. */
const MAX_FOLDERS = 10_000;
const MAX_FILES = 1000;

/** Some file systems keep times to the second, so a folder that changed this recently may change again unnoticed. */
const RECENT_MS = 1100;

const INSTALLED = new Set([".git", "node_modules", "__pycache__"]);
/** A folder that holds one of these is a cache or a Python environment. */
const INSTALLED_MARKS = new Set(["CACHEDIR.TAG", "pyvenv.cfg"]);

interface Listing {
  /** Undefined if the listing cannot be used again. */
  changedAt?: number;
  files: string[];
  folders: string[];
}

/** Finds `.env`-like files, keys and each `.git` in a folder. Later searches list only the folders that changed. */
export class SecretFileFinder {
  #listings = new Map<string, Listing>();

  constructor(private readonly top: string) {}

  /** The paths are relative to the top. Whether git ignores them plays no part. */
  find(): string[] {
    const listings = new Map<string, Listing>();
    const waiting = ["."];
    for (const folder of waiting) {
      const listing = this.#list(folder);
      listings.set(folder, listing);
      waiting.push(...listing.folders.slice(0, MAX_FOLDERS - waiting.length));
    }
    this.#listings = listings;
    return [...listings.values()].flatMap(({ files }) => files).slice(0, MAX_FILES);
  }

  #list(folder: string): Listing {
    try {
      const absolute = `${this.top}/${folder}`;
      const { ctimeMs } = lstatSync(absolute);
      const known = this.#listings.get(folder);
      if (known?.changedAt === ctimeMs) return known;
      const listing: Listing = { files: [], folders: [] };
      if (Date.now() - ctimeMs > RECENT_MS) listing.changedAt = ctimeMs;
      const entries = readdirSync(absolute, { withFileTypes: true });
      if (folder !== "." && entries.some(({ name }) => INSTALLED_MARKS.has(name))) return listing;
      for (const entry of entries) {
        const { name } = entry;
        if (entry.isDirectory() && !INSTALLED.has(name)) listing.folders.push(join(folder, name));
        else if (name === ".git" || isEnvFile(name) || isNamedAsKey(name)) listing.files.push(join(folder, name));
      }
      return listing;
    } catch {
      // A folder that is gone, or that Longhaul cannot read, is just as unreadable to the model.
      return { files: [], folders: [] };
    }
  }
}
