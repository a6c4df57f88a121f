import type { Stats } from "node:fs";
import { basename } from "node:path";
import picomatch from "picomatch";

/* The ignored folders that can be installed or built again. */

/** Ignored folders of these names can be installed or built again. */
const REBUILDABLE = new Set(
  `node_modules bower_components vendor Pods .venv venv .tox .nox __pycache__ .pytest_cache .mypy_cache .ruff_cache
  .hypothesis dist build _build target coverage .next .nuxt .svelte-kit .turbo .nx .parcel-cache .cache .gradle
  .terraform .dart_tool .DS_Store`.split(/\s+/),
);
/** A folder that contains one of these files is a cache or a Python environment. */
const REBUILDABLE_MARKS = ["CACHEDIR.TAG", "pyvenv.cfg"];

/** @param names The folder's entries. */
export function isBuiltFolder(path: string, stats: Stats, names: string[]): boolean {
  return (REBUILDABLE.has(basename(path)) && !stats.isFile()) || names.some((name) => REBUILDABLE_MARKS.includes(name));
}

/** Tools write these inside a dependency folder as they run. */
export const isToolCache = picomatch(
  `.cache .vite .vite-temp .vitest .astro .mf .tmp __pycache__ *.tsbuildinfo .lock .package-lock.json .modules.yaml
  .pnpm-workspace-state* .yarn-integrity .yarn-state.yml`.split(/\s+/),
  { dot: true },
);

export const isDependencyFolder = (path: string): boolean => /^(node_modules|\.venv|venv)$/.test(basename(path));

/** Tracks a checkout's built folders, so that they can be reset before the final checks. */
export interface BuiltFolders {
  /** The folder that holds the clean versions of the built folders. */
  readonly source: string;
  /** Returns the built folders that differ from how the owner or `setup` left them. */
  changedBuilt(): Promise<string[]>;
  canPutBack(path: string): boolean;
  /** Replaces a built folder with the version in `source`, or removes it if `source` has none. */
  copyBuilt(path: string, signal?: AbortSignal): Promise<void>;
  isBySetup(path: string): boolean;
  /** Records the current built folders as the output of `setup`. */
  noteSetup(): Promise<void>;
}

/** Files that say which packages to install. */
const MANIFEST =
  /(^|\/)(package(-lock)?\.json|(yarn|uv|poetry|bun)\.lock|pnpm-lock\.yaml|pyproject\.toml|requirements[^/]*\.txt|environment\.ya?ml)$/;

export const isManifest = (path: string): boolean => MANIFEST.test(path);
