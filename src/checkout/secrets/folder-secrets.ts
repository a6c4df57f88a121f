import { basename, dirname, join, resolve } from "node:path";
import { Globs } from "../../base/globs.js";
import { foldersAbove } from "../../base/paths.js";
import { isEnvFile, readSmallText } from "./files.js";
import { SecretFileFinder } from "./finder.js";
import { redactorOf, replacementsFor } from "./redaction.js";
import { privateKeysIn, type Secret, secretsInEnvFile, secretsInGitConfig } from "./values.js";

/**
 * The secrets in the owner's folder, and in the copy that is worked on. A secret that has been seen stays known, as a
 * command may have moved its file or printed it into another.
 */
export class FolderSecrets {
  readonly #finders = new Map<string, SecretFileFinder>();
  readonly #revealed: Globs;
  /** What each file held when it was last read. */
  readonly #texts = new Map<string, string>();
  readonly #names = new Set<string>();
  readonly #replacements = new Map<string, string>();
  #redact = redactorOf(this.#replacements);
  #isCurrent = false;

  constructor({ path, reveal = [] }: { path?: string; reveal?: string[] }) {
    this.#revealed = new Globs(reveal);
    if (path !== undefined) this.include(path);
  }

  include(folder: string): void {
    if (this.#finders.has(folder)) return;
    this.#finders.set(folder, new SecretFileFinder(folder));
    this.expire();
  }

  /** Call this after a tool or a command has run, so that the folders are read again before the next redaction. */
  expire(): void {
    this.#isCurrent = false;
  }

  redact(text: string): string {
    this.#update();
    return this.#redact(text);
  }

  /** Whether the placeholder with this name stands for one of these secrets. */
  has(name: string): boolean {
    this.#update();
    return this.#names.has(name);
  }

  /** The files that hold secrets, by their absolute paths, each with its text. */
  files(): Map<string, string> {
    this.#update();
    return new Map([...this.#texts].filter(([, text]) => this.#redact(text) !== text));
  }

  #update(): void {
    if (this.#isCurrent) return;
    this.#isCurrent = true;
    const known = this.#replacements.size;
    for (const [folder, finder] of this.#finders) this.#readFolder(folder, finder);
    if (this.#replacements.size > known) this.#redact = redactorOf(this.#replacements);
  }

  #readFolder(folder: string, finder: SecretFileFinder): void {
    for (const path of finder.find()) {
      const file = join(folder, path);
      if (basename(path) === ".git") this.#read(`${path}/config`, gitConfigOf(file), secretsInGitConfig);
      else this.#read(path, file, isEnvFile(path) ? secretsInEnvFile : privateKeysIn);
    }
    for (const above of foldersAbove(folder))
      this.#read(".git/config", gitConfigOf(`${above}/.git`), secretsInGitConfig);
  }

  /** @param path The name by which `reveal` knows the file. */
  #read(path: string, file: string, secretsIn: (text: string) => Secret[]): void {
    if (this.#revealed.covers(path)) return;
    const text = readSmallText(file);
    if (this.#texts.get(file) === text) return;
    this.#texts.set(file, text);
    for (const secret of secretsIn(text)) {
      this.#names.add(secret.name);
      for (const [shown, placeholder] of replacementsFor(secret)) this.#replacements.set(shown, placeholder);
    }
  }
}

/** In a submodule or a linked worktree, `.git` is a file that names the real directory. */
function gitConfigOf(dotGit: string): string {
  const named = /^gitdir: (.+)/.exec(readSmallText(dotGit))?.[1];
  if (!named) return join(dotGit, "config");
  const gitDir = resolve(dirname(dotGit), named);
  return resolve(gitDir, readSmallText(join(gitDir, "commondir")).trim(), "config");
}
