import { createLogUpdate } from "log-update";
import picocolors from "picocolors";
import { inert, oneLine } from "../../base/text.js";
import type { Logged } from "../../db/entries.js";
import type { ThreadStatus } from "../../status/describe.js";
import { handleOf } from "../../status/next.js";
import { say } from "../output.js";
import { excerpt, formatLogLine } from "./log.js";
import { childLines, improvementLines, planLines, short, spendLine } from "./status.js";

/** Shows a run on standard error as it goes. */
export interface Progress {
  onLog(line: Logged): void;
  onActivity(text: string): void;
  onStatus(status: ThreadStatus): void;
  say(text: string): void;
  stop(): void;
}

export const showProgress = (): Progress =>
  process.stderr.isTTY && process.env.TERM !== "dumb" ? liveView() : plainLines();

/** Where nothing can be redrawn, the progress of parallel items is printed this often. */
const PROGRESS_EVERY_MS = 15_000;

export function plainLines(): Progress {
  let named = false;
  let shownAt = performance.now();
  return {
    onLog(line) {
      const text = formatLogLine(line);
      if (text) say(text);
    },
    onActivity() {},
    onStatus(status) {
      if (!named) say(`Thread   ${status.thread}`);
      named = true;
      if (!status.children || performance.now() - shownAt < PROGRESS_EVERY_MS) return;
      shownAt = performance.now();
      const current = planLines(status, 1000).filter((line) => line.startsWith("▸"));
      say([...current, ...childLines(status), `    ${spendLine(status)}`].join("\n"));
    },
    say,
    stop() {},
  };
}

const SPINNER = [..."⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"];
const FRAME_MS = 120;
const BAR_CELLS = 20;

/** The log scrolls by above a panel that is redrawn in place. */
function liveView(): Progress {
  const colors = picocolors.createColors(!process.env.NO_COLOR);
  // The cursor stays visible: hiding it installs signal handlers, and a kill would leave it hidden.
  const draw = createLogUpdate(process.stderr, { showCursor: true });
  let status: ThreadStatus | undefined;
  let statusAt = 0;
  let activity = { text: "starting", since: performance.now() };
  let failing: { check: string; why: string } | undefined;

  function panel(): string {
    const now = performance.now();
    const row = (text: string) => inert(text).slice(0, (process.stderr.columns || 80) - 1);
    const spinner = SPINNER[Math.floor(now / FRAME_MS) % SPINNER.length];
    const doing = colors.cyan(
      row(`${spinner} ${Math.floor((now - activity.since) / 1000)}s  ${oneLine(activity.text, 300)}`),
    );
    if (!status) return doing;

    const { tokens, limit } = status.context;
    const filled = limit > 0 ? Math.min(BAR_CELLS, Math.round((tokens / limit) * BAR_CELLS)) : 0;
    const bar = "█".repeat(filled).padEnd(BAR_CELLS, "░");
    const spent = { ...status.spent, time_ms: status.spent.time_ms + now - statusAt };
    return [
      "",
      colors.bold(row(`${handleOf(status)}: ${oneLine(status.goal, 300)}`)),
      ...planLines(status, 8).map((line) => (line.startsWith("✓") ? colors.green(row(line)) : row(line))),
      ...childLines(status).map(row),
      ...improvementLines(status, 6).map(row),
      doing,
      ...(failing ? [colors.red(row(`✗ ${oneLine(`${failing.check}: ${failing.why}`, 300)}`))] : []),
      colors.dim(row(spendLine({ ...status, spent }))),
      ...(status.children
        ? []
        : [colors.dim(row(`context ${bar} ${short(tokens)}${limit > 0 ? `/${short(limit)}` : ""}`))]),
    ].join("\n");
  }

  const timer = setInterval(() => draw(panel()), FRAME_MS).unref();
  const above = (text: string) => {
    draw.clear();
    say(text);
  };
  return {
    onLog(line) {
      if (line.kind === "check_failed") failing = { check: line.text, why: excerpt(line.detail ?? "", 1) };
      if (line.kind === "check_passed" && line.text === failing?.check) failing = undefined;
      const text = formatLogLine(line);
      if (text) above(text);
    },
    onActivity(text) {
      activity = { text, since: performance.now() };
    },
    onStatus(latest) {
      status = latest;
      statusAt = performance.now();
    },
    say: above,
    stop() {
      clearInterval(timer);
      draw.clear();
      draw.done();
    },
  };
}
