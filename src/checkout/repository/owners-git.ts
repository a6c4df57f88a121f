import { spawn } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Env } from "../../base/environment.js";
import { foldersAbove } from "../../base/paths.js";
import { oneLine, shellWord } from "../../base/text.js";
import { type FinishedGit, type GitCommand, runGit } from "../git-starter.js";

/**
 * Settings that outrank the owner's. Without them, git may start a program that the configuration names, and that
 * program may be a file in the workspace. Filters are not covered: only `staging.ts` gives a command that runs them.
 */
const OVERRIDES = {
  "core.hooksPath": "/dev/null",
  "core.fsmonitor": "false",
  "core.splitIndex": "false",
  "core.untrackedCache": "false",
};

/** By default git syncs neither objects nor refs, so a power cut could leave a branch at an empty object. */
const SYNCING = { "core.fsync": "loose-object,reference" };

/** Variables that point git at a repository. They are set when Longhaul is started from a hook or an alias. */
const LOCATING = /^GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|OBJECT_DIRECTORY|PREFIX|NAMESPACE|\w+_PATHSPECS)$/;

/** Offline, these commands start no program of the owner's, such as a filter or ssh, and so may share a shell. */
const SELF_CONTAINED = new Set(
  `cat-file check-ignore check-ref-format commit-tree config diff-tree for-each-ref ls-files ls-tree merge-base read-tree
  rev-list rev-parse symbolic-ref update-ref var worktree write-tree`.split(/\s+/),
);

interface Options {
  config?: Record<string, string>;
  env?: Env;
}

/** Git failed in one of the owner's repositories. The message says why, for the owner. */
export class GitRefused extends Error {}

/** Git with the owner's configuration, in one of their folders. It runs no hook, and only `loggedIn` lets it fetch. */
export class OwnersGit {
  constructor(
    readonly folder: string,
    private readonly env: Env,
    private readonly fixed: Options = {},
  ) {}

  in(folder: string): OwnersGit {
    return new OwnersGit(folder, this.env, { config: this.fixed.config });
  }

  /** Returns a copy that adds these settings and variables to every command. */
  with({ config, env }: Options): OwnersGit {
    return new OwnersGit(this.folder, this.env, {
      config: { ...this.fixed.config, ...config },
      env: { ...this.fixed.env, ...env },
    });
  }

  /** @param alsoFine Exit codes that mean "no match" for this command. */
  async run(args: string[], input = "", alsoFine: number[] = []): Promise<string> {
    const inherited = Object.entries(this.env).filter(([name]) => !LOCATING.test(name));
    const settings = Object.entries({ ...this.fixed.config, ...OVERRIDES, ...SYNCING });
    const env = {
      PATH: process.env.PATH,
      HOME: process.env.HOME,
      ...Object.fromEntries(inherited),
      // A partial clone would otherwise fetch the objects that it lacks.
      GIT_ALLOW_PROTOCOL: "none",
      ...this.fixed.env,
      GIT_OPTIONAL_LOCKS: "0",
    };
    const options = settings.flatMap(([key, value]) => ["-c", `${key}=${value}`]);
    const command = { args: [...options, ...args], folder: this.folder, env, input };
    const mayShare = SELF_CONTAINED.has(String(args[0])) && env.GIT_ALLOW_PROTOCOL === "none";
    const { exitCode, problem, output } = await (mayShare ? runGit : runAlone)(command);
    if (exitCode !== 0 && !alsoFine.includes(exitCode ?? -1))
      throw new GitRefused(`git ${args[0]} failed in ${this.folder}: ${oneLine(problem, 400)}`);
    return output.toString().replace(/\n$/, "");
  }

  /** Runs a query that git may answer by failing, and returns "" in that case. */
  ask(args: string[]): Promise<string> {
    return this.run(args).catch(() => "");
  }

  /** For commands that print NUL-terminated records. */
  async records(args: string[], input?: string, alsoFine?: number[]): Promise<string[]> {
    return (await this.run(args, input, alsoFine)).split("\0").slice(0, -1);
  }
}

/** Runs git with streams and a process group of its own. execa would double what each start costs. */
function runAlone({ args, folder, env, input }: GitCommand): Promise<FinishedGit> {
  const child = spawn("git", args, { cwd: folder, env, detached: true });
  // Git may exit without reading its input.
  child.stdin.on("error", () => {}).end(input);
  const [printed, said]: [Buffer[], Buffer[]] = [[], []];
  child.stdout.on("data", (chunk) => printed.push(chunk));
  child.stderr.on("data", (chunk) => said.push(chunk));
  return new Promise((resolve) => {
    child.on("error", ({ message }) => resolve({ exitCode: null, problem: message, output: Buffer.alloc(0) }));
    child.on("close", (exitCode, signal) => {
      const problem = Buffer.concat(said).toString() || `it ended with ${signal ?? exitCode}`;
      resolve({ exitCode, problem, output: Buffer.concat(printed) });
    });
  });
}

export interface Repository {
  /** Runs at the top of the checkout. */
  git: OwnersGit;
  /** The workspace's path within the repository: empty, or a path that ends in a slash. */
  prefix: string;
}

const LOCATE = ["rev-parse", "--show-toplevel", "--show-prefix"];

/** Null if the folder is in no repository. Throws `GitRefused` if it is in one that git will not use. */
export async function repositoryAround(folder: string, env: Env): Promise<Repository | null> {
  const git = new OwnersGit(folder, env);
  try {
    const [top = "", prefix = ""] = (await git.run(LOCATE)).split("\n");
    return { git: git.in(top), prefix };
  } catch (error) {
    const [top] = (await git.with({ config: { "safe.directory": "*" } }).ask(LOCATE)).split("\n");
    if (top) {
      const command = `git config --global --add safe.directory ${shellWord(top)}`;
      throw new GitRefused(`Git does not use ${top}, as it belongs to another user. If you trust it, run: ${command}`);
    }
    if (foldersAbove(`${folder}/`).some((path) => existsSync(join(path || "/", ".git")))) throw error;
    return null;
  }
}
