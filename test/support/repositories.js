// Real git repositories of each kind that people work in, and ways to see what became of their files.
import { existsSync, mkdirSync, mkdtempSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";

/** A home folder with an identity for git, and nothing of this machine's configuration. */
export function ownersHome(root) {
  const home = join(root, "owner");
  mkdirSync(join(home, ".config/git"), { recursive: true });
  const config =
    '[user]\nname = Owner\nemail = owner@localhost\n[init]\ndefaultBranch = main\n[protocol "file"]\nallow = always\n' +
    "[maintenance]\nauto = false\n";
  writeFileSync(join(home, ".gitconfig"), config);
  return home;
}

/** Runs scripts as that owner. A failing line fails the script. */
export const shellOf = (home) => async (cwd, script) =>
  (await execa("bash", ["-ec", script], { cwd, extendEnv: false, env: { PATH: process.env.PATH, HOME: home } })).stdout;

const COMMIT = "git add -A && git commit -qm start";

/** For each kind, a script that makes a repository of the files in `work`, and the workspace's place in it. */
export const KINDS = {
  "no repository": { script: "" },
  plain: { script: `git init -q && ${COMMIT}` },
  "no commit yet": { script: "git init -q && git add -A" },
  "detached HEAD": { script: `git init -q && ${COMMIT} && git checkout -q --detach` },
  "linked worktree": {
    script: `git init -q && ${COMMIT} && cd .. && mv work main && git -C main worktree add -q ../work -b side`,
  },
  shallow: {
    script: `git init -q && ${COMMIT} && git commit -q --allow-empty -m later && cd .. && mv work origin
      git clone -q --depth 1 file://$PWD/origin work`,
  },
  sparse: {
    script: `mkdir elsewhere && echo far > elsewhere/file && git init -q && ${COMMIT}
      git sparse-checkout set --sparse-index $(ls -d */ | grep -v elsewhere)`,
  },
  "rebase under way": {
    script: `echo 0 > clash && git init -q && ${COMMIT} && git checkout -qb side && echo 1 > clash && git commit -qam one
      git checkout -q main && echo 2 > clash && git commit -qam two && git checkout -q side
      ! git rebase main > /dev/null 2>&1`,
  },
  monorepo: {
    script: `mkdir -p ../top/packages/lib && echo neighbour > ../top/packages/lib/index.js && cd .. && mv work top/packages/app
      mv top work && cd work && git init -q && ${COMMIT}`,
    workspace: "packages/app",
  },
};

/** Adds the submodule `path` with these files, one line each, to the repository around the current folder. */
export const addSubmodule = (root, path, files) => `
  git init -q ${root}/upstream
  ${Object.entries(files)
    .map(([name, line]) => `echo '${line}' > ${root}/upstream/${name}`)
    .join("\n")}
  git -C ${root}/upstream add -A && git -C ${root}/upstream commit -qm start
  git submodule -q add ${root}/upstream ${path} && git commit -qm submodule`;

/** All that `git status`, the index, the stash and the owner's branches say. */
export const STANDING = `git --no-optional-locks status --porcelain=v2 --branch --show-stash; git ls-files --stage; git stash list
  git for-each-ref | grep -v /longhaul/ || true`;

/** The contents of every object that Postgres holds for a thread, and its transcript, in one text. */
export async function storedFor(query, thread, root) {
  const dir = mkdtempSync(join(root, "stored-"));
  const packs = await query(
    `select string_agg(bytes, '' order by part) as bytes from longhaul.packs where thread_id = $1
     group by pack having bool_or(last) order by max(position) nulls first`,
    [thread],
  );
  for (const [index, { bytes }] of packs.entries()) writeFileSync(join(dir, `${index}.pack`), bytes);
  const unpack = packs.map((_, index) => `git unpack-objects -q < ${index}.pack`);
  const script = ["git init -q --bare --template=", ...unpack, "git cat-file --batch-all-objects --batch"].join("\n");
  const { stdout } = await execa("sh", ["-ec", script], { cwd: dir, env: { GIT_DIR: dir }, encoding: "latin1" });
  const rows = await query("select body from longhaul.transcript where thread_id = $1", [thread]);
  return [stdout, ...rows.map(({ body }) => body)].join("\n");
}

/** The commands in a text that write `rescued.tar`. */
export const rescueCommandsIn = (text) => [...new Set(text.match(/(git --git-dir|tar -cf) [^`\n]*/g) ?? [])];

/** Runs each of these commands, and returns the folder in which all that they gave is unpacked. */
export async function rescue(commands, root) {
  const folder = mkdtempSync(join(root, "rescued-"));
  const lines = commands.flatMap((command, index) => [command, `tar -xf rescued.tar -C ${index}`]);
  for (const index of commands.keys()) mkdirSync(join(folder, String(index)));
  if (lines.length > 0) await execa("sh", ["-ec", [...lines, "rm rescued.tar"].join("\n")], { cwd: folder });
  return folder;
}

/** The lines with this text in the files of these folders, whatever the files' names. */
export async function linesWith(text, ...folders) {
  const args = ["-rhao", "--exclude-dir=.git", `${text}[[:alnum:]-]*`, ...folders.filter(existsSync)];
  return [...new Set((await execa("grep", args, { reject: false })).stdout.split("\n").filter(Boolean))].sort();
}
