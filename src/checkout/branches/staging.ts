import { mkdir, readFile, readlink, rm, writeFile } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { copyExactly } from "../../base/files.js";
import { foldersAbove } from "../../base/paths.js";
import { shellWord } from "../../base/text.js";
import type { OwnersGit } from "../repository/owners-git.js";
import { nulTerminated } from "../snapshots/git.js";

const ATTRIBUTES = ".gitattributes";

/** A change to one file of a repository. */
export interface Edit {
  /** Relative to the repository's top. */
  path: string;
  /** The file that holds the new contents. If this is unset, the edit deletes `path`. */
  source?: string;
  /** The ignore rules cover the file, so it is committed only if it is tracked already. */
  ignored?: boolean;
  /** The work has chosen the file's mode, so the mode counts even if `core.fileMode` is false. */
  setsMode?: boolean;
}

/**
 * Stages edits as `git add` would in the owner's checkout, with the owner's filters and line endings. The files are
 * laid out in a scratch folder, beside the owner's attributes and never the model's. So the model can neither remove a
 * file's filter nor add one. A filter runs in the owner's checkout, so its script is the owner's too.
 *
 * @param git Runs at the top of the checkout, on the index that is to be changed.
 * @param base The commit that the work began from. Its attributes count too, as the checkout may have moved on.
 */
export async function stage(git: OwnersGit, edits: Edit[], base: string | null, scratch: string): Promise<void> {
  await rm(scratch, { recursive: true, force: true });
  await mkdir(scratch, { recursive: true });
  const gitDir = await git.run(["rev-parse", "--absolute-git-dir"]);
  const inScratch = git.with({
    env: { GIT_DIR: gitDir, GIT_WORK_TREE: scratch },
    config: { ...(await filtersOf(git)), "core.safecrlf": "false" },
  });
  const update = async (flags: string[], some: Edit[], using = inScratch) => {
    if (some.length > 0)
      await using.run(["update-index", "-z", ...flags, "--stdin"], nulTerminated(some.map(({ path }) => path)));
  };

  await update(
    ["--force-remove"],
    edits.filter(({ source }) => !source),
  );
  const tracked = new Set(edits.some(({ ignored }) => ignored) ? await git.records(["ls-files", "-z"]) : []);
  const written = edits.flatMap(({ path, source, ignored, setsMode }) =>
    source && (!ignored || tracked.has(path)) ? { path, source, setsMode } : [],
  );
  const setsAttributes = ({ path }: Edit) => basename(path) === ATTRIBUTES;
  const ordinary = written.filter((edit) => !setsAttributes(edit));
  await layOutAttributes(git, ordinary, base, scratch);
  for (const { path, source } of ordinary) await copyExactly(source, join(scratch, path));
  const withModes = inScratch.with({ config: { "core.fileMode": "true" } });
  const add = ["--add", "--replace"];
  await update(
    add,
    ordinary.filter(({ setsMode }) => !setsMode),
  );
  await update(
    add,
    ordinary.filter(({ setsMode }) => setsMode),
    withModes,
  );

  // A `.gitattributes` would apply to itself if it were laid out, so it is staged directly from its contents.
  for (const { path, source } of written.filter(setsAttributes)) {
    const link = await readlink(source).catch(() => undefined);
    const blob = await git.run(["hash-object", "-w", ...(link ? ["--stdin"] : [`--path=${path}`, source])], link);
    await git.run(["update-index", "--add", "--replace", "--cacheinfo", link ? "120000" : "100644", blob, path]);
  }
  await rm(scratch, { recursive: true });
}

/** Writes a `.gitattributes` in every folder, even an empty one, or git would read the model's from the index. */
async function layOutAttributes(git: OwnersGit, edits: Edit[], base: string | null, scratch: string): Promise<void> {
  const files = new Set(edits.flatMap(({ path }) => foldersAbove(path).map((folder) => join(folder, ATTRIBUTES))));
  const committed = new Set(base ? await git.records(["ls-tree", "-r", "-z", "--name-only", base]) : []);
  for (const file of [ATTRIBUTES, ...files]) {
    const atBase = committed.has(file) ? await git.run(["cat-file", "blob", `${base}:${file}`]) : "";
    const inCheckout = await readFile(join(git.folder, file), "utf8").catch(() => "");
    await mkdir(dirname(join(scratch, file)), { recursive: true });
    await writeFile(join(scratch, file), `${atBase}\n${inCheckout}`);
  }
}

/**
 * Returns config that runs each of the owner's filters in their checkout, and marks it as required. When an optional
 * filter fails, git stores the file unfiltered, which for an encrypting filter means in plain text.
 */
async function filtersOf(git: OwnersGit): Promise<Record<string, string>> {
  const listed = await git.ask(["config", "-z", "--get-regexp", "^filter\\..*\\.(clean|process)$"]);
  const enter = `unset GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE; cd ${shellWord(git.folder)} || exit`;
  const config: Record<string, string> = {};
  for (const [key, command] of new Map(listed.split("\0").map((record) => splitOnce(record, "\n")))) {
    if (!command) continue;
    // In a `clean` command, git expands what follows a percent sign.
    config[key] = `${key.endsWith(".clean") ? enter.replaceAll("%", "%%") : enter}; ${command}`;
    config[key.replace(/\w+$/, "required")] = "true";
  }
  return config;
}

function splitOnce(text: string, separator: string): [string, string] {
  const [first = "", ...rest] = text.split(separator);
  return [first, rest.join(separator)];
}
