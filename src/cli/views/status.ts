import { oneLine, shellWord } from "../../base/text.js";
import type { Budget } from "../../job/schema.js";
import { formatDuration } from "../../job/units.js";
import { formatCost } from "../../ledger/budget.js";
import type { ThreadStatus } from "../../runtime/status.js";

const compact = new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 3 });
export const short = (count: number): string => compact.format(count);

/** How to name a thread in a command. */
export const handleOf = ({ name, thread }: ThreadStatus): string =>
  name && /^\w[\w.-]*$/.test(name) ? name : shellWord(/^[\da-f-]{36}$/.test(thread) ? thread.slice(0, 8) : thread);

export function describeBudget({ steps, tokens, cost, currency, time, deadline }: Budget): string {
  const money = cost === undefined ? "no cost limit" : formatCost(cost, currency);
  return `${steps} steps, ${short(tokens)} tokens, ${money}, ${time}${deadline ? `, until ${deadline}` : ""}`;
}

export function spendLine({ steps, spent, budget }: ThreadStatus): string {
  const cost = spent.cost === null ? "cost unknown" : formatCost(spent.cost, spent.currency);
  return [
    `${steps}/${budget.steps} steps`,
    `${short(spent.tokens)}/${short(budget.tokens)} tokens`,
    budget.cost === undefined ? cost : `${cost} of ${budget.cost}`,
    `${formatDuration(Math.ceil(spent.time_ms / 1000) * 1000)} of ${budget.time}`,
  ].join(" · ");
}

const MARKS = { done: "✓", active: "▸", pending: "·" };

/** The milestones around the current one. */
export function planLines({ milestones }: ThreadStatus, most: number): string[] {
  const done = milestones.filter(({ status }) => status === "done").length;
  const from = Math.max(0, Math.min(done - 2, milestones.length - most));
  const lines = milestones.slice(from, from + most).map(({ id, title, status, attempts }) => {
    return `${MARKS[status]} ${id}: ${oneLine(title)}${attempts > 1 ? ` (attempt ${attempts})` : ""}`;
  });
  return milestones.length > most ? [...lines, `  ${done} of ${milestones.length} milestones done`] : lines;
}

export function nextCommands(status: ThreadStatus): string[] {
  const thread = handleOf(status);
  const resume = `longhaul resume ${thread}`;
  const [waiting] = status.waiting;
  if (status.status === "complete") return [`longhaul report ${thread}`];
  if (status.status === "running") return [`longhaul status ${thread} --watch`];
  if (!waiting || waiting.kind === "stopped") return [waiting?.raise ? `${resume} --budget ${waiting.raise}` : resume];

  const approve = `longhaul approve ${thread} ${waiting.id} && ${resume}`;
  const answer = (what: string) => `longhaul answer ${thread} "${what}" && ${resume}`;
  if (waiting.kind === "question") return [answer("your answer")];
  if (waiting.kind === "stuck") return [answer("a hint"), approve];
  return [approve, `longhaul reject ${thread} ${waiting.id} -m "why" && ${resume}`];
}

/** Why it stopped, where it stands, and what to type next. */
export function statusText(status: ThreadStatus): string {
  const asked = status.waiting
    .filter(({ kind }) => kind !== "stopped")
    .map(({ text }) => text.replace(status.reason, ""));
  const blocks = [
    `${handleOf(status)}: ${status.status}${status.reason && `. ${status.reason}`}`,
    ...asked.map((text) => text.trim()),
    [...planLines(status, 20), spendLine(status)].join("\n"),
    `Next: ${nextCommands(status).join("\n  or: ")}`,
  ];
  return blocks.filter(Boolean).join("\n\n");
}

export function threadTable(threads: ThreadStatus[]): string {
  if (threads.length === 0) return "There are no threads yet. Try: longhaul demo";
  const rows = [
    ["THREAD", "NAME", "STATUS", "DONE", "STEPS", "TOKENS", "GOAL"],
    ...threads.map(({ thread, name, status, milestones, steps, spent, goal }) => [
      thread.slice(0, 8),
      oneLine(name ?? "-", 30),
      status,
      `${milestones.filter((milestone) => milestone.status === "done").length}/${milestones.length}`,
      String(steps),
      short(spent.tokens),
      oneLine(goal, 50),
    ]),
  ];
  const width = (column: number) => Math.max(...rows.map((row) => row[column]?.length ?? 0));
  return rows
    .map((row) =>
      row
        .map((cell, column) => cell.padEnd(width(column)))
        .join("  ")
        .trimEnd(),
    )
    .join("\n");
}
