import { existsSync, realpathSync, statSync } from "node:fs";
import { resolve } from "node:path";
import glob from "fast-glob";
import picomatch from "picomatch";
import type { Job } from "../job/schema.js";
import { isWithin } from "./paths.js";

/**
 * Running tests creates these beside the test files. They are removed like any new protected file, but do not count as
 * tampering.
 */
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

/**
 * Files in the workspace that an MCP server's or `notify`'s command line names. They run outside the sandbox,
 * so a model that could edit one could escape the sandbox.
 */
export function ownersPrograms({ mcp, notify }: Job, folder: string): string[] {
  const commands = [
    ...Object.values(mcp).map(({ cwd, command = [] }) => ({ cwd, words: command })),
    // A redirection's target is written, not run.
    { cwd: notify?.cwd, words: notify?.run?.replace(/>+\s*\S+/g, "").split(/[\s;|&'"]+/) ?? [] },
  ];
  return commands
    .flatMap(({ cwd = ".", words }) => words.map((word) => resolve(cwd, word)))
    .filter((path) => existsSync(path) && statSync(path).isFile())
    .map((path) => realpathSync(path))
    .filter((path) => isWithin(folder, path));
}

const natural = new Intl.Collator("en", { numeric: true });

/**
 * The files under these globs or folders, with chapter 2 before chapter 10.
 * @param confine Throws for a path that is not the job's to see.
 */
export async function filesMatching(folder: string, patterns: string[], confine: (path: string) => Promise<unknown>) {
  const globs = patterns.map((pattern) => {
    if (pattern === ".") return "**";
    // A name that exists is meant as it is, though it may hold brackets.
    return existsSync(resolve(folder, pattern)) ? glob.escapePath(pattern) : pattern;
  });
  const found: string[] = [];
  for (const path of await new Protection(globs).list(folder)) {
    if (!isByProduct(path) && (await confine(path).catch(() => false))) found.push(path);
  }
  return found.sort(natural.compare);
}
