import { writeFile } from "node:fs/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { messageOf, UsageError } from "../../base/errors.js";
import type { Logged } from "../../db/entries.js";
import { type Longhaul, servicesOf } from "../../threads/longhaul.js";
import { openThread } from "../../threads/services.js";
import { reportAsHtml } from "../../threads/views/report.js";
import { withLonghaul } from "../connect.js";
import { EXIT_CODES, type JsonOption, print, printJson, printText } from "../output.js";
import { formatLogLine } from "../views/log.js";
import { showProgress } from "../views/progress.js";
import { statusText, threadTable } from "../views/status.js";

/* The commands that only look. They need no key. */

const POLL_MS = 500;

export async function ls(flags: JsonOption & { limit: number }): Promise<void> {
  const threads = await withLonghaul((longhaul) => longhaul.list(flags));
  print(flags, threads, threadTable(threads));
}

export function status(thread: string, flags: JsonOption & { watch?: boolean }): Promise<void> {
  return withLonghaul(async (longhaul) => {
    let current = await longhaul.status(thread);
    if (flags.watch && current.status === "running") {
      const progress = showProgress();
      let after = (await longhaul.logs(thread, { last: true, limit: 5 }))[0]?.id ?? 0;
      try {
        while (current.status === "running") {
          progress.onStatus(current);
          after = await drain(longhaul, thread, after, (line) => {
            progress.onLog(line);
            if (line.kind === "reply") progress.onActivity(formatLogLine(line) ?? "");
          });
          await sleep(POLL_MS);
          current = await longhaul.status(thread);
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
  return withLonghaul(async (longhaul) => {
    for (let after = 0; ; await sleep(POLL_MS)) {
      // Asked first, so that the lines written just before the thread stopped are not missed.
      const more = flags.follow && (await longhaul.status(thread)).status === "running";
      after = await drain(longhaul, thread, after, show);
      if (!more || process.stdout.destroyed) return;
    }
  });
}

/** Hands over every line after `after`, and returns the last one's id. */
async function drain(longhaul: Longhaul, thread: string, after: number, onLine: (line: Logged) => void) {
  for (let last = after; ; ) {
    const page = await longhaul.logs(thread, { after: last });
    if (page.length === 0) return last;
    for (const line of page) {
      onLine(line);
      last = line.id;
    }
  }
}

export async function report(thread: string, file: string | undefined, flags: JsonOption & { html?: boolean }) {
  const result = await withLonghaul(async (longhaul) => {
    if (!flags.html) return longhaul.report(thread);
    const context = servicesOf(longhaul);
    return {
      ...(await longhaul.status(thread)),
      report: await reportAsHtml(context, await openThread(context, thread)),
    };
  });
  // A page is of no use on a terminal.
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

export async function verify(thread: string, flags: JsonOption): Promise<void> {
  const verdict = await withLonghaul((longhaul) => longhaul.verify(thread));
  const lines = verdict.checks.map(({ check, pass, evidence }) =>
    pass ? `passed: ${check}` : `FAILED: ${check}\n${evidence.replace(/^/gm, "    ")}`,
  );
  print(flags, verdict, lines.join("\n"));
  process.exitCode = verdict.pass ? EXIT_CODES.complete : EXIT_CODES.failed;
}
