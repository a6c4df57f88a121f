import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { listSome, oneLine, plural, shellWord } from "../../base/text.js";
import { findThread } from "../../db/threads.js";
import { lastCopies } from "../../threads/leftovers.js";
import { warnFirst } from "../confirm.js";
import { withDatabase, withLonghaul } from "../connect.js";
import { type JsonOption, print, say } from "../output.js";
import { table } from "../views/status.js";

/* The commands that delete threads, checkpoints and remembered facts, and the one that lists those facts. */

export async function rm(thread: string, flags: JsonOption): Promise<void> {
  const paths = await withDatabase(async (services) => {
    const row = await findThread(services.db.query, thread);
    return row.live ? [] : lastCopies(services, row);
  });
  if (paths.length > 0) {
    await warnFirst(
      `This deletes the last copy of files that a call or a rollback took out of the workspace: ${listSome(paths, 50)}`,
      `\`longhaul logs ${shellWord(thread)}\` has the commands that recover them.`,
    );
  }
  const removed = await withLonghaul((longhaul) => longhaul.remove(thread));
  print(flags, removed, `Deleted ${removed.thread}.`);
}

export async function prune(thread: string | undefined, flags: JsonOption & { keep: number }): Promise<void> {
  const results = await withLonghaul((longhaul) => longhaul.prune(thread, flags));
  for (const { thread, last_copies } of results.filter((result) => result.last_copies.length > 0)) {
    const lines = last_copies.slice(0, 50).map(({ path, copy }) => `  ${path}: ${copy}`);
    say(
      `Kept the last copy of ${plural(last_copies.length, "file")}, which \`longhaul rm ${thread}\` would delete:\n${lines.join("\n")}`,
    );
  }
  const total = (key: "removed" | "kept") => results.reduce((sum, { checkpoints }) => sum + checkpoints[key], 0);
  const busy = results.filter(({ snapshots_thinned }) => !snapshots_thinned).length;
  const left =
    busy > 0 ? ` The snapshots of ${plural(busy, "running or crashed thread")} were left for next time.` : "";
  print(
    flags,
    results,
    `Removed ${plural(total("removed"), "checkpoint")} of ${plural(results.length, "thread")}, and kept ${total("kept")}.${left}`,
  );
}

export async function memories(project: string | undefined, flags: JsonOption & { limit: number }): Promise<void> {
  const facts = await withLonghaul(async (longhaul) => {
    const named = await longhaul.memories({ project, limit: flags.limit });
    return named.length === 0 && project && existsSync(project)
      ? longhaul.memories({ project: resolve(project), limit: flags.limit })
      : named;
  });
  const rows = facts.map(({ id, project, source, fact }) => [
    id,
    String(project),
    source ? `${String(source.thread).slice(0, 8)} step:${source.step}` : "-",
    oneLine(String(fact), 2000),
  ]);
  print(
    flags,
    facts,
    facts.length > 0 ? table([["ID", "PROJECT", "SOURCE", "FACT"], ...rows]) : "Nothing has been remembered.",
  );
}

export async function forget(id: string, flags: JsonOption): Promise<void> {
  await withLonghaul((longhaul) => longhaul.forget(id));
  print(flags, { id }, `Forgot ${id}.`);
}
