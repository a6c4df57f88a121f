import { join } from "node:path";
import { execa } from "execa";
import { oneLine, storable } from "../base/text.js";
import { assertSucceeded, type Git } from "./git.js";
import { type Change, indexInfo } from "./snapshots.js";

/**
 * The user's repository, in which a thread that works on a copy builds its branch. Their checkout and index are never
 * used.
 */
export class Repository {
  constructor(
    private readonly folder: string,
    private readonly snapshots: Git,
  ) {}

  /** Undefined outside a repository. `commit` is null in one that has none yet. */
  async head(): Promise<{ commit: string | null; dirty: boolean } | undefined> {
    const status = await this.#git(["--no-optional-locks", "status", "--porcelain", "."], { index: false }).catch(
      () => undefined,
    );
    return status === undefined ? undefined : { commit: (await this.#resolve("HEAD")) || null, dirty: status !== "" };
  }

  /** A commit on `parent` that makes these changes. No branch moves. */
  async commit(parent: string | null, changes: Change[], subject: string): Promise<string> {
    const blobs = changes.filter(({ status }) => status !== "deleted").map(({ blob }) => `${blob}\n`);
    const pack = await this.snapshots.spawn(["pack-objects", "--stdout", "--quiet"], {
      input: blobs.join(""),
      buffer: true,
    });
    assertSucceeded(pack);
    await this.#git(["unpack-objects", "-q"], { input: Buffer.from(pack.stdout ?? []) });

    const prefix = await this.#git(["rev-parse", "--show-prefix"]);
    await this.#git(["read-tree", parent ?? "--empty"]);
    const input = indexInfo(changes.map((change) => ({ ...change, path: prefix + change.path })));
    await this.#git(["update-index", "-z", "--index-info"], { input });
    const tree = await this.#git(["write-tree"]);
    return this.#git(["commit-tree", "--no-gpg-sign", ...(parent ? ["-p", parent] : []), tree], {
      input: storable(subject),
    });
  }

  /**
   * Points the branch at a commit, forwards or backwards. A ref of Longhaul's own remembers where it last put the
   * branch, and the branch is left alone once a person has moved it or checked it out.
   * @returns Why the branch did not move.
   */
  async publish(branch: string, commit: string): Promise<string | undefined> {
    // Longhaul's ref is not `refs/${branch}`, because git would resolve the branch's short name to that.
    const [theirs, ours] = [`refs/heads/${branch}`, `refs/delivered/${branch}`];
    const [current, last] = [await this.#resolve(theirs), await this.#resolve(ours)];
    if (current === commit) return undefined;
    const checkedOut = (await this.#git(["worktree", "list", "--porcelain"])).split("\n").includes(`branch ${theirs}`);
    const free = !checkedOut && (current === "" || current === last);
    const refs = free ? [theirs, ours] : [ours];
    await this.#git(["update-ref", "--stdin"], { input: refs.map((ref) => `update ${ref} ${commit}\n`).join("") });
    return free
      ? undefined
      : `${branch} is checked out or has been moved, so it was left alone. The work is at ${ours}.`;
  }

  #resolve(name: string): Promise<string> {
    return this.#git(["rev-parse", "--verify", "--quiet", name]).catch(() => "");
  }

  async #git(args: string[], { input = "" as string | Buffer, index = true } = {}): Promise<string> {
    const result = await execa("git", ["-c", "core.hooksPath=/dev/null", ...args], {
      cwd: this.folder,
      extendEnv: false,
      env: {
        PATH: process.env.PATH,
        HOME: process.env.HOME,
        // The index is named for this process, so that the lock file of a killed one is never in the way.
        GIT_INDEX_FILE: index ? join(this.snapshots.dir, `branch-${process.pid}`) : undefined,
        ...Object.fromEntries(
          ["AUTHOR", "COMMITTER"].flatMap((who) => [
            [`GIT_${who}_NAME`, "Longhaul"],
            [`GIT_${who}_EMAIL`, "longhaul@localhost"],
          ]),
        ),
      },
      input,
      reject: false,
      detached: true,
    });
    if (result.failed)
      throw new Error(`git could not write the branch in ${this.folder}: ${oneLine(result.stderr, 300)}`);
    return result.stdout;
  }
}
