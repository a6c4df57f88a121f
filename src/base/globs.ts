import { existsSync } from "node:fs";
import { resolve } from "node:path";
import glob from "fast-glob";
import picomatch from "picomatch";

/** Running tests creates these beside the test files. No pattern covers them. */
const BY_PRODUCT =
  /(^|\/)(__pycache__|\.(pytest|mypy|ruff)_cache|\.hypothesis|node_modules\/\.(cache|vite)|\.DS_Store)(\/|$)/;
const INSTALLED = ["**/node_modules/**", "**/.venv/**"];

export const isByProduct = (path: string): boolean => BY_PRODUCT.test(path);

/** The pattern that matches just this path. */
export const literal = (path: string): string => glob.escapePath(path);

/** Brackets in a pattern may be meant as a glob, or as part of a name such as `app/(shop)/[id]`. */
export const readingsOf = (pattern: string): string[] => [
  ...new Set([pattern, pattern.replace(/(?<!\\)[()[\]]/g, "\\$&")]),
];

export const isExclusion = (pattern: string): boolean => pattern.startsWith("!");

/** Matches files against a job's glob patterns. A `!` pattern excludes files, wherever it is in the list. */
export class Globs {
  readonly #groups: { patterns: string[]; ignore: string[] }[];
  readonly #matchers: ((path: string) => boolean)[];
  readonly #excluded: Globs | undefined;

  constructor(readonly patterns: readonly string[]) {
    const exclusions = patterns.filter(isExclusion).map((pattern) => pattern.slice(1));
    this.#excluded = exclusions.length > 0 ? new Globs(exclusions) : undefined;
    const globs = patterns
      .filter((pattern) => !isExclusion(pattern))
      .map((pattern) => pattern.trim().replace(/\/+$/, ""))
      .flatMap(readingsOf)
      // A folder's name covers what is in it.
      .flatMap((name) => [name, `${name}/**`]);
    // `**/*.test.js` does not mean the tests of installed packages, but `test/**` does mean `test/node_modules`.
    const anywhere = (pattern: string) => pattern.startsWith("*");
    this.#groups = [
      { patterns: globs.filter(anywhere), ignore: INSTALLED },
      { patterns: globs.filter((pattern) => !anywhere(pattern)), ignore: [] },
    ].filter((group) => group.patterns.length > 0);
    this.#matchers = this.#groups.map((group) => picomatch(group.patterns, { dot: true, ignore: group.ignore }));
  }

  covers(path: string): boolean {
    return !isByProduct(path) && this.#matchers.some((matches) => matches(path)) && !this.#excluded?.covers(path);
  }

  /** The covered files and links on disk, whether or not git ignores them. */
  async list(folder: string): Promise<string[]> {
    const options = { cwd: folder, dot: true, onlyFiles: false, markDirectories: true, suppressErrors: true };
    const found = await Promise.all(
      this.#groups.map(({ patterns, ignore }) =>
        glob(patterns, { ...options, followSymbolicLinks: false, ignore: ["**/.git/**", ...ignore] }),
      ),
    );
    // A pattern without a wildcard comes back as it was written, so its escapes have to be removed.
    const paths = found.flat().map((path) => (existsSync(resolve(folder, path)) ? path : path.replace(/\\(.)/g, "$1")));
    return [
      ...new Set(paths.filter((path) => !path.endsWith("/") && !isByProduct(path) && !this.#excluded?.covers(path))),
    ];
  }
}

const natural = new Intl.Collator("en", { numeric: true });

/**
 * The files under these globs or folders, with chapter 2 before chapter 10.
 * @param confine Throws for a path that is not the job's to see.
 */
export async function filesMatching(folder: string, patterns: string[], confine: (path: string) => Promise<unknown>) {
  const globs = patterns.map((pattern) => {
    if (pattern === ".") return "**";
    // A pattern that names an existing path is taken literally, even if it contains a wildcard.
    return existsSync(resolve(folder, pattern)) ? literal(pattern) : pattern;
  });
  const found: string[] = [];
  for (const path of await new Globs(globs).list(folder)) {
    if (await confine(path).catch(() => false)) found.push(path);
  }
  return found.sort(natural.compare);
}
