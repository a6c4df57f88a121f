import { writeFile } from "node:fs/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { messageOf, UsageError } from "../../base/errors.js";
import type { Logged } from "../../db/entries.js";
import { readLog } from "../../db/log.js";
import { findThread } from "../../db/threads.js";
import type { Status } from "../../state-types.js";
import { openThread, type Reader, statusOf } from "../../status/read.js";
import { listStatuses, statusWithReport } from "../../threads/inspect.js";
import { threadOrLatest, withDatabase } from "../connect.js";
import { type JsonOption, print, printJson, printText, say } from "../output.js";
import { formatLogLine, formatMatch, formatWithOutput } from "../views/log.js";
import { statusText, threadTable } from "../views/status.js";

/* The commands that only read a thread. They need neither a key nor the graph. */

const POLL_MS = 500;
const PAGE = 500;

export async function ls(flags: JsonOption & { limit: number }): Promise<void> {
  const threads = await withDatabase((reader) => listStatuses(reader, flags.limit));
  print(flags, threads, threadTable(threads));
}

export function status(reference: string | undefined, flags: JsonOption & { watch?: boolean }): Promise<void> {
  return withDatabase(async (reader) => {
    const thread = await threadOrLatest(reader, reference);
    let current = await statusOf(reader, thread);
    if (flags.watch && current.status === "running") {
      const { showProgress } = await import("../views/progress.js");
      const progress = showProgress();
      let after = (await readLog(reader.db.query, current.thread, { last: true, limit: 5 }))[0]?.id ?? 0;
      try {
        while (current.status === "running") {
          progress.onStatus(current);
          after = await drain(reader, current.thread, { after }, (line) => {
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

/** `logs --follow` continues through these statuses, because a pause or a sleep needs no attention from the owner. */
const FOLLOWED: Status[] = ["running", "paused", "sleeping"];

/** With `--json`, prints each entry in full as one object per line. */
export function logs(
  thread: string | undefined,
  flags: JsonOption & { follow?: boolean; grep?: string },
): Promise<void> {
  const { grep } = flags;
  const show = (line: Logged) => {
    if (flags.json) return printJson(line);
    const text = grep ? formatMatch(line) : formatWithOutput(line);
    if (text) printText(`${line.at.slice(0, 19)}Z  ${text}`);
  };
  return withDatabase(async (reader) => {
    const { id } = await findThread(reader.db.query, await threadOrLatest(reader, thread));
    let wasPaused = false;
    for (let after = 0; ; await sleep(POLL_MS)) {
      // The status is read before the log, so that the lines written just before the thread stopped are not missed.
      const status = flags.follow && (await statusOf(reader, id)).status;
      after = await drain(reader, id, { after, grep }, show);
      if (!status || !FOLLOWED.includes(status) || process.stdout.destroyed) return;
      if (status === "paused" && !wasPaused) say("The thread is paused. Waiting for it to go on. Ctrl-C leaves.");
      wasPaused = status === "paused";
    }
  });
}

/** Passes every log line after `after` to `onLine`, and returns the last one's id. */
async function drain(
  { db }: Reader,
  thread: string,
  { after, grep }: { after: number; grep?: string },
  onLine: (line: Logged) => void,
) {
  for (let last = after; ; ) {
    const page = await readLog(db.query, thread, { after: last, grep, limit: PAGE });
    for (const line of page) {
      onLine(line);
      last = line.id;
    }
    if (page.length < PAGE) return last;
  }
}

export async function report(
  reference: string | undefined,
  file: string | undefined,
  flags: JsonOption & { html?: boolean; pr?: boolean },
) {
  const result = await withDatabase(async (reader) => {
    const thread = await threadOrLatest(reader, reference);
    if (flags.pr) {
      const [{ readWork }, { describePull }] = await Promise.all([
        import("../../threads/pulls/work.js"),
        import("../../threads/pulls/describe.js"),
      ]);
      const work = await readWork(reader, await openThread(reader, thread));
      return { ...work.status, report: await describePull(reader, work) };
    }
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
