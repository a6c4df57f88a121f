import { existsSync, realpathSync, statSync } from "node:fs";
import { join, relative, resolve } from "node:path";
import { Globs, isExclusion, literal } from "../base/globs.js";
import { foldersAbove, isWithin, statusIn } from "../base/paths.js";
import type { Job } from "../job/schema.js";
import type { Patterns } from "../plan/plan.js";
import type { Change } from "./snapshots/trees.js";

/** Which files the model may not change, add or see. */
export class Protection {
  readonly #protected: Globs;
  readonly #frozen: Globs;
  readonly #hidden: Globs;

  constructor(readonly patterns: Patterns) {
    this.#protected = new Globs(patterns.protect);
    this.#frozen = new Globs(patterns.freeze);
    this.#hidden = new Globs(patterns.hide);
  }

  get isEmpty(): boolean {
    return Object.values(this.patterns).flat().every(isExclusion);
  }

  get hidesAny(): boolean {
    return this.patterns.hide.length > 0;
  }

  covers(path: string): boolean {
    return this.#protected.covers(path) || this.#frozen.covers(path) || this.hides(path);
  }

  hides(path: string): boolean {
    return this.#hidden.covers(path);
  }

  /** Whether the model may not make this change to the baseline. Frozen patterns still allow new files. */
  forbids({ path, status }: Pick<Change, "path" | "status">): boolean {
    return status === "added" ? this.#protected.covers(path) || this.hides(path) : this.covers(path);
  }

  /** The covered files on disk, whether or not git ignores them. */
  async list(folder: string): Promise<string[]> {
    const lists = await Promise.all([this.#protected, this.#frozen, this.#hidden].map((globs) => globs.list(folder)));
    return [...new Set(lists.flat())].filter(statusIn(folder));
  }

  async listHidden(folder: string): Promise<string[]> {
    return (await this.#hidden.list(folder)).filter(statusIn(folder));
  }

  /**
   * Returns this protection, extended to each link that its patterns go through and to that link's target.
   * @param isOwners False for a link that the model made.
   */
  async throughLinks(folder: string, isOwners: (link: string) => boolean): Promise<Protection> {
    const statusOf = statusIn(folder);
    const follow = async (patterns: string[]) => {
      const found = new Set(patterns);
      // A set's iterator also visits what is added on the way, so a link in a link's target is followed too.
      for (const pattern of found) {
        if (isExclusion(pattern)) continue;
        const onTheWay = [...foldersAbove(pattern), pattern];
        for (const link of [...onTheWay, ...(await new Globs([pattern]).list(folder))]) {
          if (!statusOf(link)?.isSymbolicLink() || !isOwners(link) || !existsSync(join(folder, link))) continue;
          const target = relative(folder, realpathSync(join(folder, link)));
          const rest = onTheWay.includes(link) ? pattern.slice(link.length) : "";
          found.add(literal(link));
          // A link to a folder above itself would cover the sources too.
          if (isWithin(folder, join(folder, target)) && !isWithin(join(folder, target), join(folder, link)))
            found.add(literal(target) + rest);
        }
      }
      return [...found];
    };
    const { protect, freeze, hide } = this.patterns;
    return new Protection({ protect: await follow(protect), freeze: await follow(freeze), hide: await follow(hide) });
  }
}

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
