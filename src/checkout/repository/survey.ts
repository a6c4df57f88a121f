import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { homedir } from "node:os";
import { join, relative, resolve } from "node:path";
import type { Env } from "../../base/environment.js";
import { isWithin } from "../../base/paths.js";
import { commitAtHead } from "./commits.js";
import { rebaseRules } from "./ignore-rules.js";
import { OwnersGit } from "./owners-git.js";

/* These functions ask the owner's git about a folder. They only read, and run no filter. */

/** The repository that a workspace lies in. All paths are absolute. */
export interface Enclosing {
  top: string;
  gitDir: string;
  /** The same as `gitDir`, except in a linked worktree. */
  commonDir: string;
}

/** All paths are relative to the folder. */
export interface Survey {
  /** The ignore rules that apply from outside the folder, as if written at its top. */
  rules: string[];
  /** Files that count whatever the rules say: the tracked ones, and all that a nested repository does not ignore. */
  counted: string[];
  /** What nested repositories ignore. A folder ends in a slash. */
  ignored: string[];
  /** The folders of submodules and other nested repositories, each before those inside it. */
  nested: string[];
  /** The files in `counted` that their nested repository does not track. */
  untracked?: string[];
  /** The owner's folder, whose secret files stay out of snapshots, and the patterns of the exceptions. */
  owner?: { path?: string; reveal?: string[] };
}

const GITLINK = "160000";

/** Reading is safe in another user's repository, and its ignore rules must hold there too. */
const reader = (folder: string, env: Env) => new OwnersGit(folder, env, { config: { "safe.directory": "*" } });

const readerOf = ({ top, gitDir }: Pick<Enclosing, "top" | "gitDir">, folder: string, env: Env) =>
  reader(folder, env).with({ env: { GIT_DIR: gitDir, GIT_WORK_TREE: top } });

/** Finds the repository around a folder. One that ignores the whole folder, as for dotfiles, does not count. */
export async function findEnclosing(folder: string, env: Env): Promise<Enclosing | null> {
  const git = reader(folder, env);
  const found = await git.ask(["rev-parse", "--show-toplevel", "--absolute-git-dir", "--git-common-dir"]);
  const [top, gitDir, commonDir] = found.split("\n");
  if (!top || !gitDir || !commonDir || !isWithin(top, folder)) return null;
  if ((await isIgnored(git.in(top), folder)) && (await git.ask(["ls-files"])) === "") return null;
  return { top, gitDir, commonDir: resolve(folder, commonDir) };
}

/** What is checked out. There is no commit in a new repository, and no branch on a detached HEAD. */
export async function headOf(enclosing: Enclosing, env: Env): Promise<{ commit: string; branch: string }> {
  const git = readerOf(enclosing, enclosing.top, env);
  const [commit, branch] = await Promise.all([
    commitAtHead(git),
    git.ask(["symbolic-ref", "--quiet", "--short", "HEAD"]),
  ]);
  return { commit, branch };
}

/** @param findNested Lists the nested repositories that these rules do not ignore. */
export async function survey(
  folder: string,
  enclosing: Enclosing | null,
  env: Env,
  findNested: (rules: string[]) => Promise<string[]>,
): Promise<Survey> {
  const [rules, tracked] = enclosing
    ? await Promise.all([outerRules(enclosing, folder, env), trackedIn(readerOf(enclosing, folder, env))])
    : [[], { files: [], submodules: [] }];
  const untracked: string[] = [];
  const found: Survey = { rules, counted: tracked.files, ignored: [], nested: [], untracked };
  const waiting = new Set([...tracked.submodules, ...(await findNested(rules))]);
  // A set's iterator also visits what is added on the way.
  for (const path of waiting) {
    const top = join(folder, path);
    if (!existsSync(join(top, ".git"))) continue;
    found.nested.push(path);
    const inner = await listNested(readerOf({ top, gitDir: join(top, ".git") }, top, env)).catch(() => undefined);
    for (const name of inner?.counted ?? []) found.counted.push(`${path}/${name}`);
    for (const name of inner?.untracked ?? []) untracked.push(`${path}/${name}`);
    for (const name of inner?.ignored ?? []) found.ignored.push(`${path}/${name}`);
    for (const name of inner?.nested ?? []) waiting.add(`${path}/${name}`);
  }
  return found;
}

/** Git also lists a folder that merely holds only ignored files. It is dropped, as the files are listed too. */
export function withoutMereParents(ignored: string[]): string[] {
  return ignored.filter((path, index) => !(path.endsWith("/") && ignored[index + 1]?.startsWith(path)));
}

export const LIST_IGNORED = ["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"];

async function listNested(git: OwnersGit) {
  const [tracked, others, ignored] = await Promise.all([
    trackedIn(git),
    git.records(["ls-files", "-z", "--others", "--exclude-standard"]),
    git.records(LIST_IGNORED),
  ]);
  const untracked = others.filter((path) => !path.endsWith("/"));
  return {
    counted: [...tracked.files, ...untracked],
    untracked,
    ignored: withoutMereParents(ignored),
    nested: [...tracked.submodules, ...repositoriesAmong(others)],
  };
}

/** Among untracked files, git lists a nested repository as its folder's name and a slash. */
export const repositoriesAmong = (untracked: string[]): string[] =>
  untracked.filter((path) => path.endsWith("/")).map((path) => path.slice(0, -1));

async function trackedIn(git: OwnersGit) {
  const tracked = { files: [] as string[], submodules: [] as string[] };
  for (const record of await git.records(["ls-files", "-z", "--stage", "-t"])) {
    // "S" marks a file that a sparse checkout leaves out.
    if (record.startsWith("S")) continue;
    const path = record.slice(record.indexOf("\t") + 1);
    (record.startsWith(GITLINK, 2) ? tracked.submodules : tracked.files).push(path);
  }
  return tracked;
}

/** Returns the outer ignore rules, weakest first: the global ones, the repository's, and each `.gitignore` above. */
async function outerRules(enclosing: Enclosing, folder: string, env: Env): Promise<string[]> {
  const { top, commonDir } = enclosing;
  const git = readerOf(enclosing, top, env);
  const below = relative(top, folder).split("/").filter(Boolean);
  const configHome = env.XDG_CONFIG_HOME || join(env.HOME || homedir(), ".config");
  const global = (await git.ask(["config", "--path", "core.excludesFile"])) || join(configHome, "git", "ignore");
  const sources = [
    { file: resolve(top, global), depth: 0 },
    { file: join(commonDir, "info", "exclude"), depth: 0 },
    ...below.map((_, depth) => ({ file: join(top, ...below.slice(0, depth), ".gitignore"), depth })),
  ];
  const rules: string[][] = [];
  for (const { file, depth } of sources) {
    const text = new TextDecoder().decode(await readFile(file).catch(() => undefined));
    rules.push(rebaseRules(text, below.slice(depth)));
  }
  return [...rules.flat(), ...((await isIgnored(git, folder)) ? ["*"] : [])];
}

async function isIgnored(atTop: OwnersGit, folder: string): Promise<boolean> {
  const path = relative(atTop.folder, folder);
  return path !== "" && (await atTop.ask(["check-ignore", "--no-index", `./${path}`])) !== "";
}
