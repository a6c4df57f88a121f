import { existsSync } from "node:fs";
import { join } from "node:path";
import { foldersAbove, statusIn } from "../../base/paths.js";
import type { Repository } from "../repository/owners-git.js";
import { isNote } from "../snapshots/notes.js";
import type { Change, Trees } from "../snapshots/trees.js";

const GITLINK = "160000";

const NOT_THE_MODELS = "They are not the model's work, but its checks ran with them.\n";

/** The messages of commits that hold the owner's changes. */
export const OWNERS_MESSAGES = {
  before: `Changes that were in the folder before the job\n\n${NOT_THE_MODELS}`,
  meanwhile: `Changes that were made in the folder meanwhile\n\n${NOT_THE_MODELS}`,
};

/** A tree's files by path, from the records of `ls-tree`. */
function filesIn(records: string[]): Map<string, { mode: string; blob: string }> {
  const parsed = records.map((record) => /^(\d+) \w+ (\w+)\t(.*)$/s.exec(record) ?? []);
  return new Map(parsed.map(([, mode = "", blob = "", path = ""]) => [path, { mode, blob }]));
}

/** The part of a commit that one repository holds: the workspace's own files, or those of a submodule in it. */
export interface CommittedPart {
  repository: Repository;
  commit: string;
  /** Where the files are in the workspace. It is empty, or ends with a slash. */
  place: string;
  /** By their paths below `place`. */
  files: ReturnType<typeof filesIn>;
}

/** Splits the workspace's files in a commit by repository. Only submodules that are checked out have a part. */
export async function committedParts(repository: Repository, commit: string, place = ""): Promise<CommittedPart[]> {
  const { git, prefix } = repository;
  const files = filesIn(await git.records(["ls-tree", "-r", "-z", `${commit}:${prefix}`]).catch(() => []));
  const parts = [{ repository, commit, place, files }];
  for (const [folder, { mode, blob }] of [...files]) {
    if (mode !== GITLINK) continue;
    files.delete(folder);
    const top = join(git.folder, prefix, folder);
    if (existsSync(join(top, ".git")))
      parts.push(...(await committedParts({ git: git.in(top), prefix: "" }, blob, `${place}${folder}/`)));
  }
  return parts;
}

export const filesOfParts = (parts: CommittedPart[]) =>
  new Map(parts.flatMap(({ place, files }) => [...files].map(([path, file]) => [place + path, file] as const)));

/** The workspace's files in a commit, with those of the submodules that are checked out. */
export async function committedFiles(repository: Repository, commit: string | null) {
  return filesOfParts(commit ? await committedParts(repository, commit) : []);
}

/**
 * Returns how the first snapshot differs from the commit that the work began from. A file that git filters is listed
 * even if it is unchanged, but staging it then has no effect.
 */
export async function changesBeforeWork(
  repository: Repository,
  committed: Awaited<ReturnType<typeof committedFiles>>,
  trees: Trees,
  snapshot: string,
  folder = join(repository.git.folder, repository.prefix),
): Promise<Change[]> {
  const found = filesIn(await trees.git.records(["ls-tree", "-r", "-z", snapshot]));
  const changes: Change[] = [];
  for (const [path, file] of found) {
    const former = committed.get(path);
    if (isNote(path) || (former?.blob === file.blob && former.mode === file.mode)) continue;
    changes.push({ path, status: former ? "changed" : "added", ...file });
  }
  // A snapshot also lacks files that are too large for it, and those that a sparse checkout leaves out.
  const listed = await repository.git.records(["ls-files", "-t", "-z"]);
  const sparse = new Set(listed.filter((record) => record.startsWith("S ")).map((record) => record.slice(2)));
  const onDisk = statusIn(folder);
  for (const [path, file] of committed) {
    if (!found.has(path) && !onDisk(path) && !sparse.has(repository.prefix + path))
      changes.push({ path, status: "deleted", ...file });
  }
  return changes;
}

/** Returns the workspace paths, among these, that the owner's rules ignore. */
export async function ignoredAmong({ git, prefix }: Repository, paths: string[]): Promise<Set<string>> {
  const input = paths.map((path) => `./${prefix}${path}\0`).join("");
  const records = await git.records(["check-ignore", "--no-index", "--stdin", "-z", "-n", "-v"], input, [1]);
  // Each path has four records: the file of rules, the line, the rule and the path.
  return new Set(paths.filter((_, index) => /^[^!]/.test(records[4 * index + 2] ?? "")));
}

/** The nested repositories that hold these paths. */
export function nestedAround({ git, prefix }: Repository, paths: string[]): string[] {
  const folders = new Set(paths.flatMap((path) => foldersAbove(path)));
  return [...folders].filter((folder) => existsSync(join(git.folder, prefix, folder, ".git")));
}
