import { describeEffect } from "../actions/describe.js";
import { oneLine, plural } from "../base/text.js";
import { cacheShare, formatCost } from "../budget/limits.js";
import { describeTests } from "../checks/test-results.js";
import { bullets, sections } from "../context/prompts/shared.js";
import type { Query } from "../db/database.js";
import { type Effect, recentEffects } from "../db/effects.js";
import { readSpent, spendByRole } from "../db/spend.js";
import { readEvents } from "../db/transcript.js";
import type { EventKind } from "../events/events.js";
import { formatDuration } from "../job/units.js";
import { describeItems } from "../plan/items.js";
import { describeCheck, describePatterns, finalChecks, inReadingOrder } from "../plan/plan.js";
import type { State } from "../state.js";
import { trustLines } from "./trust.js";

const MAX_EVENTS = 20;
const MAX_ACTIONS = 200;

/** A section's parts are shown in this order. In `text` and `items`, backticks mark code. */
export interface Section {
  title?: string;
  text?: string;
  items?: string[];
  checklist?: { done: boolean; text: string }[];
  verbatim?: string;
}

export interface Report {
  title: string;
  sections: Section[];
}

export function asMarkdown(report: Report): string {
  const parts = report.sections.flatMap(({ title, text, items, checklist, verbatim }) => [
    title && `## ${title}`,
    text,
    items && bullets(items),
    checklist && bullets(checklist.map((item) => `[${item.done ? "x" : " "}] ${item.text}`)),
    // The block is indented and not fenced, so that no text in it can close it.
    verbatim?.replace(/^/gm, "    "),
  ]);
  return sections(`# ${report.title}`, ...parts);
}

/** A thread's report. It comes from Longhaul's records: nothing in it rests on the model's word. */
export async function readReport(query: Query, thread: string, state: State, currency: string): Promise<Report> {
  const { job, plan, status, reason } = state;
  const events = (kind: EventKind, limit = MAX_EVENTS) => readEvents(query, thread, kind, limit);
  const lines = async (kind: EventKind) => [...new Set((await events(kind)).map(({ text }) => oneLine(text, 400)))];

  const milestones = inReadingOrder(plan).map(({ id, title, status, attempts, items }) => {
    const tries = attempts > 0 ? ` (${plural(attempts, "attempt")})` : "";
    return { done: status === "done", text: `${id}: ${title}${tries}${items ? `. ${describeItems(items)}` : ""}` };
  });
  const { checks, author } = finalChecks(job, plan);
  const verdict = status === "complete" ? "passed" : "have not passed";
  const protect = describePatterns(job, plan, (pattern) => `\`${pattern}\``);
  const [failure] = status === "complete" ? [] : await events("check_failed", 1);
  const stop = (await events("stop")).findLast(({ detail }) => detail);
  const original = stop?.fields?.type === "stopped" && stop.fields.original;
  const withCommands = async (kind: EventKind, limit?: number) => [
    ...new Set(
      (await events(kind, limit)).map(({ text, detail }) => oneLine(text, 300) + (detail ? `\n  \`${detail}\`` : "")),
    ),
  ];

  const all: (Section | false | undefined | null)[] = [
    { text: reason },
    { title: "Milestones", checklist: milestones },
    checks.length > 0 && {
      title: "Final checks",
      text: `These are the ${author}'s checks, and they ${verdict}.`,
      items: checks.map(describeCheck),
    },
    plan.milestones.length > 0 && {
      text: `Protected files: ${protect.join(", ") || "none"}.`,
    },
    checks.length > 0 && { title: "How far to trust this", items: trustLines(state) },
    {
      title: "Tests",
      items: state.checking.tests.map((summary) => [summary.check, ...describeTests(summary)].join("\n  ")),
    },
    failure && { title: "Last failing check", text: failure.text, verbatim: failure.detail },
    state.delivery && { text: `The work is on the branch \`${state.delivery.branch}\`.` },
    { title: "Actions outside the workspace", items: await actionLines(query, thread) },
    { title: "Opinions, which are not proof", items: await lines("opinion") },
    { title: "Decisions", items: await lines("decision") },
    { title: "Tampering", items: await lines("tampering") },
    { title: "Checks that may prove little", items: await lines("weak_check") },
    { title: "Setbacks", items: await lines("setback") },
    { title: "Changed files", verbatim: stop?.detail },
    { title: "Files put back, and how to recover what they replaced", items: await withCommands("restore", 5) },
    { title: "Ignored and large files, and how to get your versions", items: await withCommands("safety_copy") },
    original ? { text: `To get the files as they were before the work: \`${original}\`` } : undefined,
    { title: "Spend", items: await spendLines(query, thread, currency) },
  ];
  return {
    title: `${status}: ${oneLine(job.goal, 100)}`,
    sections: all.flatMap((part) =>
      part && (part.text || part.items?.length || part.checklist?.length || part.verbatim) ? part : [],
    ),
  };
}

async function spendLines(query: Query, thread: string, currency: string): Promise<string[]> {
  const { steps, timeMs, inputTokens, cachedTokens } = await readSpent(query, thread);
  const byRole = (await spendByRole(query, thread)).map((line) => {
    const { role, model, calls, unsettled, tokens, cost } = line;
    const price = cost === null ? "price unknown" : formatCost(cost, currency);
    const cached = line.cachedTokens > 0 ? `, ${cacheShare(line.cachedTokens, line.inputTokens)}` : "";
    const lost = unsettled > 0 ? ` (${plural(unsettled, "lost call")} charged at the reserved amount)` : "";
    return `${role}, ${model}: ${plural(calls, "call")}, ${plural(tokens, "token")}, ${price}${cached}${lost}`;
  });
  const time = formatDuration(Math.ceil(timeMs / 1000) * 1000);
  return [`${plural(steps, "step")} in ${time}, with ${cacheShare(cachedTokens, inputTokens)}`, ...byRole];
}

const STANDING: Record<Effect["state"], string> = {
  done: "done",
  undone: "undone",
  failed: "failed",
  intent: "outcome unknown",
  doubt: "outcome unknown",
};

async function actionLines(query: Query, thread: string): Promise<string[]> {
  const effects = await recentEffects(query, thread, MAX_ACTIONS);
  const listed = await readEvents(query, thread, "dry_run", MAX_ACTIONS);
  const lines = [
    ...effects.map((effect) => `${STANDING[effect.state]}: ${describeEffect(effect)}`),
    ...listed.map(({ text }) => text),
  ];
  return lines.length < MAX_ACTIONS ? lines : [`These are the newest ${MAX_ACTIONS}. The log has them all.`, ...lines];
}
