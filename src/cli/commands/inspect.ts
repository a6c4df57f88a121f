import { writeFile } from "node:fs/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { messageOf, UsageError } from "../../base/errors.js";
import type { Logged } from "../../db/entries.js";
import { findThread } from "../../db/threads.js";
import { readLog } from "../../db/transcript.js";
import { openThread, type Reader, statusOf } from "../../status/read.js";
import { listStatuses, statusWithReport } from "../../threads/inspect.js";
import { withDatabase } from "../connect.js";
import { type JsonOption, print, printJson, printText } from "../output.js";
import { formatLogLine } from "../views/log.js";
import { statusText, threadTable } from "../views/status.js";

/* The commands that only read a thread. They need neither a key nor the graph. */

const POLL_MS = 500;

export async function ls(flags: JsonOption & { limit: number }): Promise<void> {
  const threads = await withDatabase((reader) => listStatuses(reader, flags.limit));
  print(flags, threads, threadTable(threads));
}

export function status(thread: string, flags: JsonOption & { watch?: boolean }): Promise<void> {
  return withDatabase(async (reader) => {
    let current = await statusOf(reader, thread);
    if (flags.watch && current.status === "running") {
      const { showProgress } = await import("../views/progress.js");
      const progress = showProgress();
      let after = (await readLog(reader.db.query, current.thread, { last: true, limit: 5 }))[0]?.id ?? 0;
      try {
        while (current.status === "running") {
          progress.onStatus(current);
          after = await drain(reader, current.thread, after, (line) => {
            progress.onLog(line);
            if (line.kind === "reply") progress.onActivity(formatLogLine(line) ?? "");
          });
          await sleep(POLL_MS);
          current = await statusOf(reader, thread);
        }
      } finally {
        progress.stop();
      }
    }
    print(flags, current, statusText(current));
  });
}

/** With `--json`, one object per line, whole. */
export function logs(thread: string, flags: JsonOption & { follow?: boolean }): Promise<void> {
  const show = (line: Logged) => {
    const text = formatLogLine(line);
    if (flags.json) printJson(line);
    else if (text) printText(`${line.at.slice(0, 19)}Z  ${text}`);
  };
  return withDatabase(async (reader) => {
    const { id } = await findThread(reader.db.query, thread);
    for (let after = 0; ; await sleep(POLL_MS)) {
      // The status is read before the log, so that the lines written just before the thread stopped are not missed.
      const more = flags.follow && (await statusOf(reader, thread)).status === "running";
      after = await drain(reader, id, after, show);
      if (!more || process.stdout.destroyed) return;
    }
  });
}

/** Passes every log line after `after` to `onLine`, and returns the last one's id. */
async function drain({ db }: Reader, thread: string, after: number, onLine: (line: Logged) => void) {
  for (let last = after; ; ) {
    const page = await readLog(db.query, thread, { after: last });
    if (page.length === 0) return last;
    for (const line of page) {
      onLine(line);
      last = line.id;
    }
  }
}

export async function report(thread: string, file: string | undefined, flags: JsonOption & { html?: boolean }) {
  const result = await withDatabase(async (reader) => {
    if (!flags.html) return statusWithReport(reader, thread);
    const { reportAsHtml } = await import("../../threads/views/report.js");
    return {
      ...(await statusOf(reader, thread)),
      report: await reportAsHtml(reader, await openThread(reader, thread)),
    };
  });
  // HTML is of no use on a terminal, so there it goes to a file.
  const path =
    file ??
    (flags.html && !flags.json && process.stdout.isTTY ? `longhaul-${result.thread.slice(0, 8)}.html` : undefined);
  if (path === undefined)
    return flags.html && !flags.json ? void process.stdout.write(result.report) : print(flags, result, result.report);
  await writeFile(path, result.report).catch((error) => {
    throw new UsageError(`${path}: ${messageOf(error)}`);
  });
  print(flags, { ...result, file: path }, `Wrote ${path}`);
}
