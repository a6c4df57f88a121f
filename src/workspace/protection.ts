import glob from "fast-glob";
import picomatch from "picomatch";

/** Running tests creates these beside them. They are removed like any new file, but nobody is blamed. */
const BY_PRODUCT = /(^|\/)(__pycache__|\.pytest_cache|\.DS_Store)(\/|$)/;
const INSTALLED = ["**/node_modules/**", "**/.venv/**"];

/** Which files a job's `protect` patterns cover. */
export class Protection {
  readonly #groups: { patterns: string[]; ignore: string[] }[];
  readonly #matchers: ((path: string) => boolean)[];

  constructor(readonly patterns: readonly string[]) {
    // A folder's name covers what is in it.
    const globs = patterns.map((pattern) => pattern.replace(/\/+$/, "")).flatMap((name) => [name, `${name}/**`]);
    // `**/*.test.js` does not mean the tests of installed packages, but `test/**` does mean `test/node_modules`.
    const anywhere = (pattern: string) => pattern.startsWith("*");
    this.#groups = [
      { patterns: globs.filter(anywhere), ignore: INSTALLED },
      { patterns: globs.filter((pattern) => !anywhere(pattern)), ignore: [] },
    ].filter((group) => group.patterns.length > 0);
    this.#matchers = this.#groups.map((group) => picomatch(group.patterns, { dot: true, ignore: group.ignore }));
  }

  covers(path: string): boolean {
    return this.#matchers.some((matches) => matches(path));
  }

  /** The covered files on disk, whether or not git ignores them. */
  async list(folder: string): Promise<string[]> {
    const options = { cwd: folder, dot: true, onlyFiles: false, markDirectories: true, suppressErrors: true };
    const found = await Promise.all(
      this.#groups.map(({ patterns, ignore }) =>
        glob(patterns, { ...options, followSymbolicLinks: false, ignore: ["**/.git/**", ...ignore] }),
      ),
    );
    return found.flat().filter((path) => !path.endsWith("/"));
  }
}

export const isByProduct = (path: string): boolean => BY_PRODUCT.test(path);
