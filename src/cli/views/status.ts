import { listSome, oneLine } from "../../base/text.js";
import { cacheShare, describeReserved, formatCost } from "../../budget/limits.js";
import { describeTests } from "../../check-results/test-results.js";
import type { Budget } from "../../job/schema.js";
import { formatDuration } from "../../job/units.js";
import type { ChildStatus } from "../../run/child-runs.js";
import type { ThreadStatus } from "../../status/describe.js";
import { plotRounds, summarizeImprovement } from "../../status/improvements.js";
import { handleOf, nextText } from "../../status/next.js";

const compact = new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 3 });
export const short = (count: number): string => compact.format(count);

export function describeBudget({ steps, tokens, cost, currency, time, deadline }: Budget): string {
  const money = cost === undefined ? "no cost limit" : formatCost(cost, currency);
  return `${steps} steps, ${short(tokens)} tokens, ${money}, ${time}${deadline ? `, until ${deadline}` : ""}`;
}

export function spendLine({ steps, spent, reserved, budget }: ThreadStatus): string {
  const cost = spent.cost === null ? "cost unknown" : formatCost(spent.cost, spent.currency);
  return [
    `${steps}/${budget.steps} steps`,
    `${short(spent.tokens)}/${short(budget.tokens)} tokens`,
    budget.cost === undefined ? cost : `${cost}${spent.cost === null ? ", with a limit" : ""} of ${budget.cost}`,
    `${formatDuration(Math.ceil(spent.time_ms / 1000) * 1000)} of ${budget.time}`,
    ...(spent.input_tokens > 0 ? [cacheShare(spent.cached_tokens, spent.input_tokens)] : []),
    ...(reserved ? [describeReserved(reserved, spent.currency)] : []),
  ].join(" · ");
}

const MARKS = { done: "✓", active: "▸", pending: "·" };

/** The milestones around the current one. */
export function planLines({ milestones }: ThreadStatus, most: number): string[] {
  const done = milestones.filter(({ status }) => status === "done").length;
  const indent = (parent?: string, depth = 0): string =>
    parent === undefined || depth > 5
      ? ""
      : `  ${indent(milestones.find(({ id }) => id === parent)?.parent, depth + 1)}`;
  const from = Math.max(0, Math.min(done - 2, milestones.length - most));
  const lines = milestones.slice(from, from + most).map(({ id, title, status, attempts, parent, items }) => {
    const failed = items && items.failed > 0 ? `, ${items.failed} failed` : "";
    const left = items?.time_left_ms ? `, about ${roughly(items.time_left_ms)} left` : "";
    const count = items ? ` (${items.done} of ${items.total} done${failed}${left})` : "";
    return `${MARKS[status]} ${indent(parent)}${id}: ${oneLine(title)}${count}${attempts > 1 ? ` (attempt ${attempts})` : ""}`;
  });
  return milestones.length > most ? [...lines, `  ${done} of ${milestones.length} milestones done`] : lines;
}

const roughly = (ms: number) => {
  const unit = ms < 90_000 ? 1000 : 60_000;
  return formatDuration(Math.ceil(ms / unit) * unit);
};

const CHILD_STATES: Record<ChildStatus["status"], string> = {
  running: "at work",
  merging: "to be merged",
  needs_human: "waiting for you",
  stopped: "stopped",
  sleeping: "asleep",
  queued: "not running",
};

/** A line for each state that some of the children are in, with their items. */
export function childLines({ children = [] }: ThreadStatus): string[] {
  return Object.entries(CHILD_STATES).flatMap(([state, words]) => {
    const items = children.filter(({ status }) => status === state).map(({ item }) => oneLine(item, 40));
    return items.length > 0 ? `    ${items.length} ${words}: ${listSome(items, 8)}` : [];
  });
}

export const improvementLines = ({ improvements = [] }: ThreadStatus, rounds: number): string[] =>
  improvements.flatMap((each) => [summarizeImprovement(each), ...plotRounds(each, rounds)]);

/** What a person must see to decide. Arguments are shown whole, as JSON, since they are what is approved. */
export function waitingText({ waiting, reason }: ThreadStatus): string {
  const others = waiting.filter(({ kind }) => kind !== "action" && kind !== "stopped");
  const texts = others.map(({ id, item, text }) =>
    item ? `${id} (${item}): ${text}` : text.replace(reason, "").trim(),
  );
  const actions = waiting.filter(({ kind }) => kind === "action");
  return [actions.length > 0 && actionTable(actions), ...texts].filter(Boolean).join("\n\n");
}

function actionTable(actions: ThreadStatus["waiting"]): string {
  const columns = [...new Set(actions.flatMap(({ args }) => Object.keys(args ?? {})))];
  const cell = (args: Record<string, unknown> = {}, key: string) => (key in args ? JSON.stringify(args[key]) : "");
  const head = ["ID", ...(actions[0]?.item ? ["ITEM"] : []), "TOOL", ...columns.map((key) => oneLine(key, 1000))];
  const rows = actions.map(({ id, item, tool = "", args }) => [
    ...[id, ...(item ? [oneLine(item, 40)] : []), tool],
    ...columns.map((key) => cell(args, key)),
  ]);
  const warnings = new Set(actions.flatMap(({ warning }) => warning ?? []));
  const skipped = actions.flatMap((entry) => entry.skipped ?? []).map((line) => `Skipped: ${line}`);
  return [table([head, ...rows]), ...warnings, ...skipped].join("\n");
}

/** Why a thread stopped, where it stands, and what to type next. */
export function statusText(status: ThreadStatus): string {
  const until = status.wake_at ? ` until ${status.wake_at}` : "";
  const blocks = [
    `${handleOf(status)}: ${status.status}${until}${status.reason && `. ${status.reason}`}`,
    status.summary && `The model's closing words, which nothing has checked:\n${status.summary.replace(/^/gm, "> ")}`,
    waitingText(status),
    [...planLines(status, 20), ...childLines(status), spendLine(status)].join("\n"),
    improvementLines(status, 20).join("\n"),
    status.tests?.flatMap((summary) => describeTests(summary)).join("\n"),
    status.checkout !== status.workspace && whereTheWorkIs(status),
    status.pull_request && `Pull request: ${status.pull_request}`,
    status.branch && !status.pull_request && `Branch: ${status.branch}`,
    status.follows && `Follows: ${status.follows}`,
    status.parent && `An item of: ${status.parent}`,
    nextText(status),
  ];
  return blocks.filter(Boolean).join("\n\n");
}

function whereTheWorkIs(status: ThreadStatus): string | undefined {
  const apply = `longhaul apply ${handleOf(status)} [--unverified]`;
  if (status.checkout && status.improvements) return `The thread's files are in ${status.checkout}`;
  if (status.checkout)
    return `The work is in ${status.checkout}\nIt lands in your folder when it is complete, or with: ${apply}`;
  return status.status === "cancelled" ? `To take its work into your folder: ${apply}` : undefined;
}

export function table(rows: string[][]): string {
  const widths = rows[0]?.map((_, column) => Math.max(...rows.map((row) => row[column]?.length ?? 0))) ?? [];
  const line = (row: string[]) => row.map((cell, column) => cell.padEnd(widths[column] ?? 0)).join("  ");
  return rows.map((row) => line(row).trimEnd()).join("\n");
}

/** Shows progress in items while a milestone with items is active, and otherwise in milestones. */
function progressOf(milestones: ThreadStatus["milestones"]): string {
  const { items } = milestones.find(({ items, status }) => items && status === "active") ?? {};
  if (items) return `${items.done}/${items.total} items`;
  return `${milestones.filter(({ status }) => status === "done").length}/${milestones.length}`;
}

export function threadTable(threads: ThreadStatus[]): string {
  if (threads.length === 0) return "There are no threads yet. Try: longhaul demo";
  const rows = [
    ["THREAD", "NAME", "STATUS", "DONE", "STEPS", "TOKENS", "GOAL"],
    ...threads.map(({ thread, name, status, milestones, steps, spent, goal }) => [
      thread.slice(0, 8),
      oneLine(name ?? "-", 30),
      status,
      progressOf(milestones),
      String(steps),
      short(spent.tokens),
      oneLine(goal, 50),
    ]),
  ];
  return table(rows);
}
