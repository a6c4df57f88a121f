import { existsSync } from "node:fs";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { foldersAbove } from "../../base/paths.js";
import { commitTree } from "../repository/commits.js";
import type { OwnersGit } from "../repository/owners-git.js";
import { type Edit, stage } from "./staging.js";

const GITLINK = "160000";

/** The author of commits when the owner has configured no git identity. */
const FALLBACK_IDENTITY = { "user.name": "Longhaul", "user.email": "longhaul@localhost" };

export interface CommitRequest {
  /** The commit that the branch began from. */
  base: string | null;
  parent: string | null;
  edits: Edit[];
  /** The folders of the repositories inside this one, whether or not they are submodules. */
  nested: string[];
  message: string;
  /** With a date, the same request gives the same commit. */
  date?: string;
  /** If the edits change nothing, no commit is made, and the result is `parent`. */
  unlessEmpty?: boolean;
}

export interface Committed {
  commit: string;
  /** Files that no commit can hold, as they are in a repository that is no submodule, or not checked out. */
  leftOut: string[];
}

export async function withIdentity(git: OwnersGit): Promise<OwnersGit> {
  const strict = git.with({ config: { "user.useConfigOnly": "true" } });
  return (await strict.ask(["var", "GIT_COMMITTER_IDENT"])) ? git : git.with({ config: FALLBACK_IDENTITY });
}

export function branchName(thread: { id: string; name: string | null }): string {
  const words = [thread.name?.slice(0, 40), thread.id.slice(0, 8)].join(" ").match(/[A-Za-z0-9]+/g) ?? ["thread"];
  return `longhaul/${words.join("-")}`;
}

/** A branch that Longhaul builds in one of the owner's repositories. Their checkout and index are never changed. */
export class GitBranch {
  /**
   * @param git Runs at the top of the owner's checkout.
   * @param scratch A path of Longhaul's own, used as the prefix of temporary files.
   */
  constructor(
    private readonly git: OwnersGit,
    private readonly name: string,
    private readonly scratch: string,
  ) {}

  /**
   * A commit on `parent` that makes these edits. The branch does not move. Edits in a submodule become a commit there,
   * on a branch of the same name, and this commit points at it.
   */
  async commit(request: CommitRequest): Promise<Committed> {
    const { base, parent, edits, nested, message, date, unlessEmpty } = request;
    const [linked, linkedAtBase] = [await this.#submodules(parent), await this.#submodules(base)];
    const leftOut: string[] = [];
    const links: string[] = [];
    let own = edits;
    for (const folder of new Set([...linked.keys(), ...(await this.#untrackedAmong(nested, parent))])) {
      const isInside = (path: string) => path.startsWith(`${folder}/`);
      const fromInside = (path: string) => path.slice(folder.length + 1);
      const inside = own.filter(({ path }) => isInside(path));
      own = own.filter(({ path }) => !isInside(path));
      if (inside.length === 0) continue;
      const [commit, submodule] = [linked.get(folder), this.#inSubmodule(folder)];
      if (!commit || !submodule) {
        leftOut.push(...inside.map(({ path }) => path));
        continue;
      }
      const made = await submodule.commit({
        ...request,
        base: linkedAtBase.get(folder) ?? commit,
        parent: commit,
        edits: inside.map((edit) => ({ ...edit, path: fromInside(edit.path) })),
        nested: nested.filter(isInside).map(fromInside),
      });
      if (made.commit !== commit) await submodule.publish(made.commit);
      leftOut.push(...made.leftOut.map((path) => `${folder}/${path}`));
      const emptied = (await submodule.git.run(["ls-tree", made.commit])) === "";
      links.push(emptied ? `0 ${commit}\t${folder}\0` : `${GITLINK} ${made.commit}\t${folder}\0`);
    }

    // The index is named for this process, so that the lock file of a killed one is never in the way.
    const index = `${this.scratch}.index-${process.pid}`;
    const git = this.git.with({ env: { GIT_INDEX_FILE: index }, config: { "core.sparseCheckout": "false" } });
    await git.run(["read-tree", parent ?? "--empty"]);
    await git.run(["update-index", "-z", "--index-info"], links.join(""));
    await stage(git, own, base, this.scratch);
    // A partial clone lacks the files that were never checked out.
    const tree = await git.run(["write-tree", "--missing-ok"]);
    await rm(index);
    if (unlessEmpty && parent && tree === (await this.#resolve(`${parent}^{tree}`))) return { commit: parent, leftOut };
    const dated = (await withIdentity(this.git)).with({
      env: date ? { GIT_AUTHOR_DATE: date, GIT_COMMITTER_DATE: date } : {},
    });
    return { commit: await commitTree(dated, tree, parent ? [parent] : [], message), leftOut };
  }

  /**
   * Points the branch at a commit, forwards or backwards. A ref of Longhaul's own remembers where it last put the
   * branch, and the branch is left alone once a person has moved it or checked it out.
   * @returns Why the branch did not move.
   */
  async publish(commit: string): Promise<string | undefined> {
    // Longhaul's ref is not `refs/${name}`, because git would resolve the branch's short name to that.
    const [theirs, ours] = [`refs/heads/${this.name}`, `refs/delivered/${this.name}`];
    if ((await this.tip()) === commit) return undefined;
    const [inTheWay, inOurWay] = [await this.#refInTheWayOf(theirs), await this.#refInTheWayOf(ours)];
    if (inOurWay) return `${this.#describeClash(inOurWay)} The work is the commit ${commit}.`;
    const free = !inTheWay && (await this.isFree());
    const updates = (free ? [theirs, ours] : [ours]).map((ref) => `update ${ref} ${commit}\n`);
    await (await withIdentity(this.git)).run(["update-ref", "--stdin"], updates.join(""));
    for (const [folder, linked] of await this.#submodules(commit)) {
      const submodule = this.#inSubmodule(folder);
      if (submodule && (await submodule.#resolve(ours))) await submodule.publish(linked);
    }
    if (free) return undefined;
    const why = inTheWay
      ? this.#describeClash(inTheWay)
      : `${this.name} is checked out or has been moved, so it was left alone.`;
    return `${why} The work is at ${ours}.`;
  }

  /** Why git cannot make a branch of this name, if another name is in its way. */
  async nameClash(): Promise<string | undefined> {
    const ref =
      (await this.#refInTheWayOf(`refs/heads/${this.name}`)) ??
      (await this.#refInTheWayOf(`refs/delivered/${this.name}`));
    return ref && this.#describeClash(ref);
  }

  /** Git treats a ref's name as a path, so `fix` and `fix/a` cannot both exist. */
  async #refInTheWayOf(ref: string): Promise<string | undefined> {
    const related = await this.git.run(["for-each-ref", "--format=%(refname)", ref.split("/", 3).join("/")]);
    return related.split("\n").find((other) => foldersAbove(ref).includes(other) || other.startsWith(`${ref}/`));
  }

  #describeClash(ref: string): string {
    return `Git cannot have a branch ${this.name} beside ${ref.replace("refs/heads/", "the branch ")}.`;
  }

  /** Empty if there is no such branch. */
  tip(): Promise<string> {
    return this.#resolve(`refs/heads/${this.name}`);
  }

  /** Whether `publish` would move the branch: it is new or where Longhaul last put it, and is not checked out. */
  async isFree(): Promise<boolean> {
    const checkouts = (await this.git.run(["worktree", "list", "--porcelain"])).split("\n");
    if (checkouts.includes(`branch refs/heads/${this.name}`)) return false;
    return ["", await this.#resolve(`refs/delivered/${this.name}`)].includes(await this.tip());
  }

  /** The commit that each submodule is at, by its folder. */
  async #submodules(commit: string | null): Promise<Map<string, string>> {
    // `-d` lists folders and submodules, and no files.
    const records = commit ? await this.git.records(["ls-tree", "-r", "-d", "-z", commit]) : [];
    const links = records.map((record) => /^160000 commit (\w+)\t(.*)$/s.exec(record)).filter((link) => link !== null);
    return new Map(links.map(([, linked = "", folder = ""]) => [folder, linked]));
  }

  async #untrackedAmong(folders: string[], commit: string | null): Promise<string[]> {
    if (!commit || folders.length === 0) return folders;
    const tracked = await this.git.records(["--literal-pathspecs", "ls-tree", "-z", "--name-only", commit, ...folders]);
    return folders.filter((folder) => !tracked.includes(folder));
  }

  #inSubmodule(folder: string): GitBranch | undefined {
    const top = join(this.git.folder, folder);
    return existsSync(join(top, ".git")) ? new GitBranch(this.git.in(top), this.name, this.scratch) : undefined;
  }

  #resolve(name: string): Promise<string> {
    return this.git.ask(["rev-parse", "--verify", "--quiet", name]);
  }
}
