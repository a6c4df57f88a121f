import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { UsageError } from "../../base/errors.js";
import { isWithin } from "../../base/paths.js";
import { listSome, oneLine, plural, shellWord } from "../../base/text.js";
import { predatesChangeRecords } from "../../db/branches.js";
import { CHANGERS } from "../../db/changes.js";
import { findThread } from "../../db/threads.js";
import { openThread } from "../../status/read.js";
import { diffSnapshots, historyOfFile, snapshotsAround } from "../../threads/differences.js";
import { listHistory } from "../../threads/history.js";
import { threadOrLatest, withDatabase } from "../connect.js";
import { type JsonOption, print, printText, say } from "../output.js";
import { table } from "../views/status.js";

/* The commands with which the owner reviews and commits the work. They need neither a key nor the graph. */

export async function diff(
  [reference, from, to]: (string | undefined)[],
  flags: JsonOption & { stat?: boolean },
): Promise<void> {
  const difference = await withDatabase(async (reader) => {
    const thread = await openThread(reader, await threadOrLatest(reader, reference));
    const snapshots = await snapshotsAround(reader, thread, from, to);
    return diffSnapshots(reader, thread.row.id, snapshots, flags.stat ? "stat" : "patch");
  });
  if (flags.json) print(flags, difference, "");
  else if (difference.patch) printText(difference.patch.replace(/\n$/, ""));
}

export async function history(
  thread: string | undefined,
  flags: JsonOption & { limit: number; before?: string },
): Promise<void> {
  const page = await withDatabase(async (reader) => {
    const { id } = await findThread(reader.db.query, await threadOrLatest(reader, thread));
    return listHistory(reader, id, flags.limit, flags.before);
  });
  const rows = page.map(({ checkpoint, at, point, next, summary }) => [
    checkpoint,
    `${at.slice(0, 19)}Z`,
    point ?? "",
    next ?? "",
    summary,
  ]);
  const more = page.length === flags.limit ? `\nOlder: add --before ${page.at(-1)?.checkpoint}` : "";
  print(flags, page, table([["CHECKPOINT", "AT", "POINT", "NEXT NODE", "SUMMARY"], ...rows]) + more);
}

export function fileHistory(
  reference: string | undefined,
  path: string,
  flags: JsonOption & { limit: number; before?: string },
) {
  if (flags.before !== undefined) throw new UsageError("--before does not go with --file. Give a higher --limit.");
  return withDatabase(async (reader) => {
    const thread = await openThread(reader, await threadOrLatest(reader, reference));
    // Inside the workspace, a path is relative to the current folder, unless it exists only relative to the root.
    const { path: folder } = thread.state.job.workspace;
    const fromHere =
      folder && isWithin(folder, process.cwd()) && (existsSync(path) || !existsSync(resolve(folder, path)));
    const changes = await historyOfFile(reader, thread, fromHere ? resolve(path) : path, flags.limit);
    if (await predatesChangeRecords(reader.db.query, thread.row.id))
      say("An older Longhaul began this thread, and did not record which files its steps changed.");
    const rows = changes.map((change) => [
      change.by === "step" ? `step:${change.step}` : "",
      `${change.at.slice(0, 19)}Z`,
      change.milestone ?? "",
      change.by === "step" ? oneLine(change.call) : CHANGERS[change.by],
    ]);
    const more = changes.length === flags.limit ? "\nThere may be older ones: give a higher --limit." : "";
    print(
      flags,
      changes,
      rows.length > 0
        ? table([["POINT", "AT", "MILESTONE", "BY"], ...rows]) + more
        : `No change to the file ${path} is on record.`,
    );
  });
}

export async function commit(thread: string, flags: JsonOption & { branch?: string }): Promise<void> {
  const threads = await import("../../threads/commit/commit.js");
  const made = await withDatabase((services) => threads.commit(services, thread, flags.branch));
  const { branch, repository, base, commits, left_out, submodules, in_folder } = made;
  const blocks = [
    `The branch ${branch} in ${repository} has ${plural(commits.length, "commit")}:`,
    table(commits.map(({ commit, subject }) => [commit.slice(0, 8), subject])),
    left_out.length > 0 &&
      `Left out, as git does not track them: ${listSome(left_out, 30)}\nThe checks ran with these files, and may need them.`,
    submodules.length > 0 && `Push the branch of the same name in each changed submodule too: ${listSome(submodules)}`,
    `Next: git log --patch ${base ? `${base.slice(0, 12)}..` : ""}${shellWord(branch)}`,
    in_folder
      ? howToSwitchInPlace(shellWord(branch), shellWord(`refs/heads/${branch}`))
      : `To switch to it: git switch ${shellWord(branch)}`,
  ];
  print(flags, made, blocks.filter(Boolean).join("\n\n"));
}

/** `git switch` refuses while the folder holds the same changes uncommitted. */
const howToSwitchInPlace = (branch: string, ref: string) =>
  `If the work is still uncommitted in your folder, this switches to the branch and changes no file. It unstages whatever you have staged:\n  git merge-base --is-ancestor HEAD ${branch} && git symbolic-ref HEAD ${ref} && git reset --quiet`;
