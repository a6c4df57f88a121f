import { join } from "node:path";
import { replaceFile } from "../../base/files.js";
import { foldersAbove } from "../../base/paths.js";
import { ruleForFolder } from "../repository/ignore-rules.js";
import { LIST_IGNORED, repositoriesAmong, type Survey, withoutMereParents } from "../repository/survey.js";
import { type Git, nulTerminated } from "./git.js";
import { blobIdOf, NOTES } from "./notes.js";
import { indexInfo } from "./trees.js";

/** Installed or generated files, left out of snapshots even where the project has no `.gitignore`. */
const ALWAYS_IGNORED = ["node_modules/", ".venv/", "__pycache__/", ".pytest_cache/", ".DS_Store"];

/** Each rule is tried on each untracked file, so only this many folders get a rule of their own. */
const MAX_FOLDER_RULES = 200;

const LIST_UNTRACKED = ["ls-files", "-z", "--others", "--exclude-standard"];

const asFile = (rules: string[]) => `${[...rules, ...ALWAYS_IGNORED].join("\n")}\n`;

/** The repositories that are nested in a folder, except in what these rules ignore. */
export async function findNested(git: Git, rules: string[], hidden: string[]): Promise<string[]> {
  const file = join(git.dir, "info", "exclude-for-survey");
  replaceFile(file, asFile([...rules, ...hidden.map(ruleForFolder)]));
  // This git's index is never written, so all of the folder is untracked.
  const listing = ["ls-files", "-z", "--others", `--exclude-from=${file}`, "--exclude-per-directory=.gitignore"];
  return repositoriesAmong(await git.records(listing));
}

/** Which of a folder's files belong in its snapshots. */
export class Coverage {
  /** The paths that stay out of snapshots even if the ignore rules change. A folder ends in a slash. */
  readonly #barred: Set<string>;

  /**
   * @param hidden Longhaul's own folders.
   * @param ignoredBefore What was ignored when earlier runs began. Deleting a `.gitignore` must not expose a `.env`.
   */
  constructor(
    private readonly git: Git,
    readonly survey: Survey,
    hidden: string[],
    ignoredBefore: string[],
  ) {
    this.#barred = new Set([...[...hidden, NOTES].map((path) => `${path}/`), ...survey.ignored, ...ignoredBefore]);
  }

  /** Gives git the ignore rules from outside the folder. Rules for barred folders only save git from walking them. */
  writeRules(): void {
    const folders = [...this.#barred].filter((path) => path.endsWith("/")).slice(0, MAX_FOLDER_RULES);
    const rules = [...this.survey.rules, ...folders.map((path) => ruleForFolder(path.slice(0, -1)))];
    replaceFile(join(this.git.dir, "info", "exclude"), asFile(rules));
  }

  /** The same rules, over another folder or index. */
  over(git: Git): Coverage {
    return new Coverage(git, this.survey, [], [...this.#barred]);
  }

  bars(path: string): boolean {
    return this.#barred.has(path) || foldersAbove(path).some((folder) => this.#barred.has(`${folder}/`));
  }

  bar(ignored: string[]): void {
    for (const path of ignored) this.#barred.add(path);
  }

  /** The files that are not in the index and not ignored, also in nested repositories. */
  async untracked(): Promise<string[]> {
    const files: string[][] = [];
    const entered: string[] = [];
    for (let listed = await this.git.records(LIST_UNTRACKED); ; ) {
      const allowed = listed.filter((path) => !this.bars(path));
      files.push(allowed.filter((path) => !path.endsWith("/")));
      const repositories = repositoriesAmong(allowed);
      if (repositories.length === 0) return files.flat();
      entered.push(...repositories);
      listed = await this.#listInside(repositories, entered);
    }
  }

  /** What is not in the index and is ignored. A folder ends in a slash. */
  async ignored(): Promise<string[]> {
    return withoutMereParents(await this.git.records(LIST_IGNORED));
  }

  /** Returns the paths, among these, that the current rules ignore, whether or not they exist. */
  async ignoredAmong(paths: string[]): Promise<string[]> {
    if (paths.length === 0) return [];
    const input = nulTerminated(paths.map((path) => `./${path}`));
    const found = await this.git.records(["check-ignore", "-z", "--stdin", "--no-index"], {
      input,
      mayFindNothing: true,
    });
    return [...new Set([...found.map((path) => path.slice(2)), ...paths.filter((path) => this.bars(path))])];
  }

  /** Git looks into a nested repository only if its index has a file there, so a spare index is given one. */
  async #listInside(repositories: string[], entered: string[]): Promise<string[]> {
    const probes = entered.map((folder) => ({ mode: "100644", blob: blobIdOf(""), path: `${folder}/${NOTES}` }));
    await this.git.emptyScratch();
    await this.git.run(["update-index", "-z", "--index-info"], { scratch: true, input: indexInfo(probes) });
    return this.git.records(["--literal-pathspecs", ...LIST_UNTRACKED, "--", ...repositories], { scratch: true });
  }
}
