import { constants, existsSync, statSync } from "node:fs";
import { mkdir, rm, writeFile } from "node:fs/promises";
import { constants as system } from "node:os";
import { join } from "node:path";
import { Stop } from "../../base/errors.js";
import { copyExactly } from "../../base/files.js";
import { oneLine, shellWord } from "../../base/text.js";
import { type Consumer, type FinishedGit, type GitCommand, type GitExit, runGit, streamGit } from "../git-starter.js";
import { NOTES } from "./notes.js";

/** Overrides the project's `.gitattributes`, so that files are stored and restored byte for byte. */
const ATTRIBUTES = `* -text -filter -ident -working-tree-encoding -export-ignore -export-subst !diff !delta
/${NOTES} export-ignore
`;

/**
 * By default git does not sync objects or the index. A power cut could then leave an empty object file, which git would
 * never rewrite because it exists. `batch` syncs all the objects of one command at once.
 */
const SYNCING = ["-c", "core.fsync=loose-object,index", "-c", "core.fsyncMethod=batch"];

const MAX_TRIES = 20;

export interface GitOptions {
  input?: string | Buffer;
  /** Uses a spare index, for building a tree that is not the one on disk. */
  scratch?: boolean;
  /** For this command, exit code 1 is an answer such as "no match", not a failure. */
  mayFindNothing?: boolean;
}

/** A git directory of Longhaul's own over a workspace. It reads neither the user's `.git` nor their configuration. */
export class Git {
  private constructor(
    readonly dir: string,
    readonly folder: string,
    private readonly index: string,
  ) {}

  /** @param index A caller that does not own the thread must name a separate index file. */
  static async open(dir: string, folder: string, index = "index"): Promise<Git> {
    const git = new Git(dir, folder, index);
    await mkdir(join(dir, "info"), { recursive: true, mode: 0o700 });
    // A lock file here is what a killed process left behind.
    for (const name of [index, `${index}-scratch`, "config", "HEAD"])
      await rm(join(dir, `${name}.lock`), { force: true });
    // `git init` syncs nothing, and does not mend a HEAD that a power cut has left empty.
    if (statSync(join(dir, "HEAD"), { throwIfNoEntry: false })?.size === 0)
      await rm(join(dir, "HEAD"), { force: true });
    if (!["HEAD", "objects", "refs"].every((name) => existsSync(join(dir, name)))) {
      await git.run(["init", "--quiet", "--template="]);
    }
    // The file is not emptied first, as another process may be taking a snapshot.
    await writeFile(join(dir, "info", "attributes"), ATTRIBUTES, { flag: constants.O_WRONLY | constants.O_CREAT });
    return git;
  }

  /** A command for the owner, which writes a snapshot's files to a tar archive. */
  commandToGet(snapshot: string): string {
    return `git --git-dir ${shellWord(this.dir)} archive -o rescued.tar ${snapshot}`;
  }

  emptyScratch(): Promise<void> {
    return rm(this.#indexFile(true), { force: true });
  }

  /** Starts from a copy of the run's index, if there is one, so that unchanged files need not be read again. */
  async borrowIndex(): Promise<void> {
    await copyExactly(join(this.dir, "index"), this.#indexFile()).catch(() => {});
  }

  #indexFile(scratch = false): string {
    return join(this.dir, scratch ? `${this.index}-scratch` : this.index);
  }

  #command(args: string[], { scratch, input }: GitOptions): GitCommand {
    const env = {
      PATH: process.env.PATH,
      GIT_DIR: this.dir,
      GIT_WORK_TREE: this.folder,
      GIT_INDEX_FILE: this.#indexFile(scratch),
      GIT_CONFIG_GLOBAL: "/dev/null",
      GIT_CONFIG_NOSYSTEM: "1",
      // Packs and notes are made for SHA-1, and every machine must name a tree alike. Git 3 defaults to SHA-256.
      GIT_DEFAULT_HASH: "sha1",
    };
    return { args: [...SYNCING, ...args], folder: this.folder, env, input };
  }

  /** Runs a command whose output may be too large to hold. */
  async stream(args: string[], consume: Consumer, options: GitOptions = {}): Promise<void> {
    assertSucceeded(await streamGit(this.#command(args, options), consume));
  }

  /** Runs a command whose failure the caller deals with. */
  attempt(args: string[], options: GitOptions = {}): Promise<FinishedGit> {
    return runGit(this.#command(args, options));
  }

  async run(args: string[], options: GitOptions = {}): Promise<string> {
    let result = await this.attempt(args, options);
    for (let tries = 1; tries < MAX_TRIES && metChangingFile(result); tries++) {
      await rm(`${this.#indexFile(options.scratch)}.lock`, { force: true });
      result = await this.attempt(args, options);
    }
    if (!(options.mayFindNothing && result.exitCode === 1)) assertSucceeded(result);
    return result.output.toString();
  }

  /** For commands that print NUL-terminated records. */
  async records(args: string[], options?: GitOptions): Promise<string[]> {
    return (await this.run(args, options)).split("\0").slice(0, -1);
  }
}

/** Git crashes or gives up if a running program changes a file at the moment when it reads or replaces it. */
function metChangingFile({ exitCode, problem }: GitExit): boolean {
  const signs = /short read|unstable object source|open\(.*\): No such file|create file .*: File exists/;
  return exitCode === 128 + system.signals.SIGBUS || (exitCode !== 0 && signs.test(problem));
}

export const nulTerminated = (records: string[]): string => records.map((record) => `${record}\0`).join("");

function assertSucceeded({ exitCode, problem }: GitExit): void {
  if (exitCode !== 0)
    throw new Stop("failed", `git could not snapshot or restore the workspace: ${oneLine(problem, 300)}`);
}
